"""Fits the scores by which `select` decides. Run `python -m training --help`."""
