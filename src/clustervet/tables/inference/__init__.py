"""What columns are, inferred from their values and, as a hint only, from their names."""
