"""The readers: one for each kind of file or object that can hold a table."""
