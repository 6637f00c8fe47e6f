"""Mixtures side by side: information criteria, held-out likelihood and bootstrap tests."""
