"""Table + spec -> result. `check` and `cost` are light enough for the API process."""
