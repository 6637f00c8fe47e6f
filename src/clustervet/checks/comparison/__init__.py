"""Mixtures side by side: information criteria, held-out likelihood and bootstrap tests."""

from clustervet.checks.comparison.table import Comparison, compare_mixtures

__all__ = ["Comparison", "compare_mixtures"]
