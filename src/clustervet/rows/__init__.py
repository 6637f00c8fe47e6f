"""Blocks of rows, wherever they live, and the threads that visit them."""
