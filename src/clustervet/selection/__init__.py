"""The decision, its result and saving it."""
