"""From a table and a spec to the arrays that every method works on."""
