"""Predictive checks: do tables simulated from a model look like the real one?"""

from clustervet.checks.predictive.core import FEWEST_ROWS, check_model
from clustervet.checks.predictive.records import Finding, PredictiveCheck

__all__ = ["FEWEST_ROWS", "Finding", "PredictiveCheck", "check_model"]
