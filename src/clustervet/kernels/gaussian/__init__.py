"""Kernels of the Gaussian and Student-t family."""
