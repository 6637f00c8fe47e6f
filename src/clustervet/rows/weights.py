"""What row weights mean: copies of a row, or its share of a population."""

from typing import Literal

import numpy as np

from clustervet.errors import InputError
from clustervet.rows.base import Rows
from clustervet.rows.memory import ArrayRows

WeightType = Literal["auto", "frequency", "sampling"]


def read_weights(rows: Rows, weight_type: WeightType = "auto") -> Rows:
    """`rows`, with weights that sum to the number of rows' worth of evidence that they hold.

    Frequency weights already do. Sampling weights are scaled to Kish's effective sample size, so
    their own scale changes no criterion. With "auto", whole numbers are frequencies.
    """
    if weight_type not in ("auto", "frequency", "sampling"):
        raise InputError(f'weight_type is "auto", "frequency" or "sampling", not {weight_type!r}.')
    if not isinstance(rows, ArrayRows) or rows.weights is None or weight_type == "frequency":
        return rows
    if weight_type == "auto" and (rows.weights == np.rint(rows.weights)).all():
        return rows
    relative = rows.weights / rows.weights.max()
    scaled = relative * (relative.sum() / (relative @ relative))
    return ArrayRows(rows.values, scaled, rows.block_rows)
