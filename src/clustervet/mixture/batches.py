"""Blocks of rows rearranged into the batches that kernels read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clustervet.errors import InputError
from clustervet.kernels.lanes import WIDTH
from clustervet.kernels.records import MOST_FAMILIES, NO_CELLS, NO_NOISE, Batches
from clustervet.mixture.noise import noise_log_density
from clustervet.rows.base import Block

LARGEST_VALUE = 1e60  # beyond this, and below its inverse, products of variances leave float64
AS_THEY_STAND = np.empty(0, np.int64)


def refuse_infinite(values: np.ndarray) -> None:
    extremes = (np.fmax.reduce(values, None, initial=0), -np.fmin.reduce(values, None, initial=0))
    if float(max(extremes)) > LARGEST_VALUE:
        column = np.nonzero(np.abs(values, dtype=np.float64) > LARGEST_VALUE)[1][0]
        raise InputError(
            f"Column {column} holds infinity, or a value beyond {LARGEST_VALUE:g}. "
            "Use NaN for a missing cell."
        )


def as_input(values: np.ndarray) -> np.ndarray:
    """C-ordered, float64 and read-only, so that one compiled kernel serves every array."""
    values = np.ascontiguousarray(values, np.float64).view()
    values.flags.writeable = False
    return values


def to_batches(
    families: Sequence[Any], block: Block, centre: np.ndarray, order: np.ndarray | None = None
) -> tuple[Batches, np.ndarray | None]:
    """The batches of a block's rows, and their order: the one given, or one that a family chose."""
    cells, given = [NO_CELLS] * MOST_FAMILIES, order
    for position, family in enumerate(families):
        cells[position], order = family.to_batches(block.values, centre, order)
    weights, n_rows = np.zeros((len(cells[0]), WIDTH)), len(block.values)
    if block.weights is None:
        weights.ravel()[:n_rows] = 1.0
    else:
        weights.ravel()[:n_rows] = block.weights if order is None else block.weights[order]
    return Batches(tuple(cells), weights, NO_NOISE, order is not given), order


def with_noise(batches: Batches, centred_box: np.ndarray) -> Batches:
    """Batches of measurements, ready for a model that has a noise component."""
    values = batches.cells[0][:, : centred_box.shape[1]].transpose(0, 2, 1)
    return batches._replace(noise=np.ascontiguousarray(noise_log_density(values, centred_box)))
