"""Means and differences with their standard errors."""

import math
from typing import NamedTuple

import numpy as np

from clustervet.phrasing import with_error


class Estimate(NamedTuple):
    """A value and its standard error. As text, it is rounded to that error."""

    value: float
    error: float

    def __str__(self) -> str:
        return with_error(self.value, self.error)


def mean_with_error(values: np.ndarray) -> Estimate:
    """The mean of independent `values`, such as one score a row."""
    with np.errstate(invalid="ignore"):  # an infinite score has a mean, but no error
        error = values.std(ddof=1) / math.sqrt(len(values)) if len(values) > 1 else math.nan
        return Estimate(float(values.mean()), float(error))


def paired_difference(first: np.ndarray, second: np.ndarray) -> Estimate:
    """The mean of `first − second`, two models' scores on the same rows.

    Pairing cancels what makes a row easy or hard for both, which is most of each score's error.
    """
    with np.errstate(invalid="ignore"):
        return mean_with_error(first - second)
