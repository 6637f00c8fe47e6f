"""Blocks of rows rearranged into the tiles that kernels read."""

import numpy as np

from clustervet.errors import InputError
from clustervet.kernels.lanes import WIDTH, empty_strips
from clustervet.kernels.records import NO_NOISE, NO_PATTERNS, Tiles
from clustervet.mixture.noise import noise_log_density
from clustervet.rows.base import Block

LARGEST_VALUE = 1e60  # beyond this, and below its inverse, products of variances leave float64


def refuse_infinite(values: np.ndarray) -> None:
    extremes = (np.fmax.reduce(values, None, initial=0), -np.fmin.reduce(values, None, initial=0))
    if float(max(extremes)) > LARGEST_VALUE:
        column = np.nonzero(np.abs(values, dtype=np.float64) > LARGEST_VALUE)[1][0]
        raise InputError(
            f"Column {column} holds infinity, or a value beyond {LARGEST_VALUE:g}. "
            "Use NaN for a missing cell."
        )


def tile_block(block: Block, centre: np.ndarray) -> tuple[Tiles, np.ndarray | None]:
    """The block's tiles and, if missing cells made it regroup the rows, their new order."""
    values, weights = block.values, block.weights
    n_rows, d = values.shape
    n_tiles, whole = -(-n_rows // WIDTH), n_rows // WIDTH
    order, patterns = None, NO_PATTERNS
    if n_rows and np.isnan(values.min()):
        order, codes = _group_by_pattern(np.isnan(values))
        values, weights = values[order], None if weights is None else weights[order]
        patterns = np.pad(codes, (0, -n_rows % WIDTH), mode="edge").reshape(n_tiles, WIDTH)

    tiles = empty_strips(n_tiles, d)
    tiles[:whole] = values[: whole * WIDTH].reshape(whole, WIDTH, d).transpose(0, 2, 1)
    if whole < n_tiles:
        tiles[whole] = values[-1, :, None]  # padding repeats the last row, pattern and all
        tiles[whole, :, : n_rows % WIDTH] = values[whole * WIDTH :].T
    tiles -= centre[:, None]
    padded = np.zeros(n_tiles * WIDTH)
    padded[:n_rows] = 1.0 if weights is None else weights
    return Tiles(tiles, padded.reshape(n_tiles, WIDTH), patterns, NO_NOISE), order


def with_noise(tiles: Tiles, centred_box: np.ndarray) -> Tiles:
    """The tiles, ready for a model that has a noise component."""
    log_density = noise_log_density(tiles.values.transpose(0, 2, 1), centred_box)
    return tiles._replace(noise=np.ascontiguousarray(log_density))


def _group_by_pattern(missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order that puts like patterns together, complete rows first, and each row's code in it."""
    packed = np.packbits(missing, axis=1)
    order = np.lexsort(packed.T)
    changes = np.diff(packed[order], axis=0, prepend=np.uint8(0)).any(axis=1)
    return order, np.cumsum(changes)
