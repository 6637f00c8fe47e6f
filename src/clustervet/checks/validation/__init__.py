"""Held-out curves over any parameter of any scikit-learn clusterer."""

from clustervet.checks.validation.result import Validation
from clustervet.checks.validation.run import validate

__all__ = ["Validation", "validate"]
