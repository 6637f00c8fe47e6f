"""Blocks of rows rearranged into the tiles that kernels read."""

import numpy as np

from clustervet.errors import InputError
from clustervet.kernels.lanes import WIDTH, empty_strips
from clustervet.kernels.layout import lay_out
from clustervet.kernels.records import NO_NOISE, NO_PATTERNS, Tiles
from clustervet.mixture.noise import noise_log_density
from clustervet.rows.base import Block

LARGEST_VALUE = 1e60  # beyond this, and below its inverse, products of variances leave float64
_AS_THEY_STAND = np.empty(0, np.int64)


def refuse_infinite(values: np.ndarray) -> None:
    extremes = (np.fmax.reduce(values, None, initial=0), -np.fmin.reduce(values, None, initial=0))
    if float(max(extremes)) > LARGEST_VALUE:
        column = np.nonzero(np.abs(values, dtype=np.float64) > LARGEST_VALUE)[1][0]
        raise InputError(
            f"Column {column} holds infinity, or a value beyond {LARGEST_VALUE:g}. "
            "Use NaN for a missing cell."
        )


def tile_block(
    block: Block, centre: np.ndarray, order: np.ndarray | None = None
) -> tuple[Tiles, np.ndarray | None]:
    """The tiles of a block's rows, and their order: the one given, or that of their gaps."""
    values = np.ascontiguousarray(block.values, np.float64).view()
    values.flags.writeable = False  # so that one compiled kernel serves every array
    n_rows, d = values.shape
    n_tiles, patterns = -(-n_rows // WIDTH), NO_PATTERNS
    tiles = empty_strips(n_tiles, d)
    squares = lay_out(values, _AS_THEY_STAND if order is None else order, centre, tiles)
    if not squares < LARGEST_VALUE:
        refuse_infinite(values)
    if np.isnan(squares):
        order, codes = _group_by_pattern(np.isnan(values))
        lay_out(values, order, centre, tiles)
        patterns = np.append(codes, codes[-1:].repeat(-n_rows % WIDTH)).reshape(n_tiles, WIDTH)
    weights = np.zeros(n_tiles * WIDTH)
    if block.weights is None:
        weights[:n_rows] = 1.0
    else:
        weights[:n_rows] = block.weights if order is None else block.weights[order]
    return Tiles(tiles, weights.reshape(n_tiles, WIDTH), patterns, NO_NOISE), order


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
