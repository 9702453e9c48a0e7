"""One reader for each kind of file. Each gives named columns that are not yet typed."""
