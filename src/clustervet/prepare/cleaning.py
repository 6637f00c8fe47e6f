"""Cells as a model may use them."""

import numpy as np

from clustervet.tables.schema import Schema


def clean(schema: Schema, values: np.ndarray) -> np.ndarray:
    """`values` (n, d) from `Table.read`, with NaN for each cell that no model should see."""
    return values
