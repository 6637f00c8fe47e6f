"""Indices of a clustering's quality."""
