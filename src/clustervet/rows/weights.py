"""What row weights mean: copies of a row, or its share of a population."""

from typing import Literal

import numpy as np

from clustervet.errors import InputError
from clustervet.rows.base import Rows
from clustervet.rows.memory import ArrayRows

WeightType = Literal["auto", "frequency", "sampling"]


def read_weights(rows: Rows, weight_type: WeightType = "auto") -> Rows:
    """`rows`, with their weights scaled by `scaled_weights`."""
    if weight_type not in ("auto", "frequency", "sampling"):
        raise InputError(f'weight_type is "auto", "frequency" or "sampling", not {weight_type!r}.')
    if not isinstance(rows, ArrayRows) or rows.weights is None:
        return rows
    return ArrayRows(rows.values, scaled_weights(rows.weights, weight_type), rows.block_rows)


def scaled_weights(weights: np.ndarray, weight_type: WeightType) -> np.ndarray:
    """Weights that sum to the number of rows' worth of evidence that they hold.

    Frequency weights already do. Sampling weights are scaled to Kish's effective sample size, so
    their own scale changes no criterion. With "auto", whole numbers are frequencies.
    """
    if weight_type == "frequency" or (
        weight_type == "auto" and (weights == np.rint(weights)).all()
    ):
        return weights
    relative = weights / weights.max()
    return relative * (relative.sum() / (relative @ relative))
