"""The record of a comparison of mixtures, and its sentences, figures and files."""
