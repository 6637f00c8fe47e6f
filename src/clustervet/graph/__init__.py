"""Nearest neighbours, and the communities and cluster trees that they form."""
