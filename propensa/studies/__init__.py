"""One folder for each kind of question."""
