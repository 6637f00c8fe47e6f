"""A chosen model in use: assigning rows, familiarity and drift, and its file."""
