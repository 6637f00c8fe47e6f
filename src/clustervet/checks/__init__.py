"""Held-out scores, stability, the one-group model and predictive checks."""
