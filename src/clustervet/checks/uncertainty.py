"""Means and differences with their standard errors, and how to print them."""

import math
from typing import NamedTuple

import numpy as np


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


def with_error(value: float, error: float | None) -> str:
    """ "0.71 ± 0.05": the error to one digit (two if the first is 1), and the value to match."""
    if error is None or not (math.isfinite(value) and 0 < error < math.inf):
        return plain_number(value)
    leading, exponent = f"{error:.1e}".split("e")
    places = -int(exponent) + (float(leading) < 2)
    if not -7 < places < 7:
        return f"{value:.3g} ± {error:.1g}".replace("-", "−")
    rounded = (f"{round(part, places) + 0.0:,.{max(places, 0)}f}" for part in (value, error))
    return " ± ".join(rounded).replace("-", "−")


def plain_number(value: float, digits: int = 3) -> str:
    """`value` to at least `digits` significant digits, with an exponent only at the extremes."""
    if math.isnan(value):
        return "–"
    whole = 10 ** (digits - 1) <= abs(value) < 1e15
    return (f"{value:,.0f}" if whole else f"{value + 0.0:.{digits}g}").replace("-", "−")
