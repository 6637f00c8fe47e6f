"""Rows that repeat others. Copies are evidence only once, but a block of them apart is a group."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clustervet.prepare.heaps import FEWEST_HEAPED, HEAP_SHARE
from clustervet.prepare.rounding import Resolution
from clustervet.rows.distances import nearest_neighbours
from clustervet.tables.inference.measuring import standardised

_RATING_LEVELS = 11
_SUSPECTS = 500
_FEW_ROWS = 8  # a table of no more distinct rows than this is made of blocks
_BLOCK_TIMES = 8  # as common as the typical row
_PROBES = 48
_NEIGHBOUR_ROWS = 10_000
_MOST_NEAR_COPIES = 40  # of one row
# How many times as far as the last near copy the next row lies, by the number of those copies.
_NEAR_RATIOS = np.r_[3.0, 3.0, np.full(_MOST_NEAR_COPIES - 2, 2.0)]
_COPIED_SHARE = 0.4  # of rows; by chance, at most 15% have such a gap at any one distance
# How many clumps it takes, and how tight they must be in deviations of a column. Fewer or looser
# ones are groups.
_CLUMPS = ((26, 0.07), (16, 0.005))
_BULK = 0.7  # at most, that deviation times the copies of a row: a large clump must be tighter


@dataclass(frozen=True)
class Repeats:
    """What was done about repeated rows, as plain data."""

    copies: int = 0  # rows that were left out of the search, for each reason
    near_copies: int = 0
    of_people: int = 0
    people_column: str | None = None
    block_sizes: tuple[int, ...] = ()  # of blocks of identical rows, which were kept as groups

    @property
    def left_out(self) -> int:
        return self.copies + self.near_copies + self.of_people


class Block(NamedTuple):
    """Identical rows that stand apart."""

    values: np.ndarray  # (d,)
    deviations: np.ndarray  # (d,) of a blob that stays clear of the other rows
    size: int

    def holds(self, X: np.ndarray) -> np.ndarray:
        return ((self.values == X) | (np.isnan(X) & np.isnan(self.values))).all(axis=1)


def find_copies(
    X: np.ndarray, is_same: np.ndarray, is_equal: np.ndarray, resolution: Resolution
) -> tuple[np.ndarray, list[Block]]:
    """Whether each row is a copy of the one before, and the blocks, whose rows are no copies.

    `X` holds the numbers, with equal rows together. `is_same` marks a row whose numbers are those
    of the row before, and `is_equal` one whose categories are too.
    """
    n_equal = np.count_nonzero(is_equal)
    most_levels = resolution.n_levels.max(initial=0)
    # Ratings and categories combine freely, so that many rows are equal by chance.
    are_ratings = most_levels <= _RATING_LEVELS and len(X) - n_equal > 1.5 * most_levels
    if are_ratings or not is_same.any():
        return np.zeros(len(X), bool), []
    distinct, which = X[~is_same], np.cumsum(~is_same) - 1
    counts = np.bincount(which)
    is_heavy = counts >= max(FEWEST_HEAPED, HEAP_SHARE * len(X), _BLOCK_TIMES * np.median(counts))
    blocks = {
        row: _block(distinct, counts, row, is_heavy, resolution.steps)
        for row in np.flatnonzero(is_heavy).tolist()
    }
    # The corner of several floors holds many equal rows, each a different person's.
    is_kept = is_heavy & (_are_at_ends(distinct) | np.isnan(distinct)).all(axis=1)
    is_kept[[row for row, block in blocks.items() if block]] = True
    copied = is_equal & ~is_kept[which]
    if copied.any() and not _are_isolated(
        X[~is_equal], (np.cumsum(~is_equal) - 1)[copied], resolution.steps
    ):
        copied[:] = False
    elif copied.any() and 1 < len(distinct) <= _FEW_ROWS and np.median(counts) >= FEWEST_HEAPED:
        return np.zeros(len(X), bool), _all_blocks(distinct, counts)
    return copied, [block for block in blocks.values() if block]


def outside_blocks(X: np.ndarray, blocks: list[Block]) -> np.ndarray:
    """Whether each row is in none of the blocks."""
    return ~np.any([np.zeros(len(X), bool), *(block.holds(X) for block in blocks)], axis=0)


def find_later_rows(owners: np.ndarray) -> np.ndarray:
    """Whether each row has the owner of an earlier one; -1 is no owner."""
    is_later = owners >= 0
    is_later[np.unique(owners, return_index=True)[1]] = False
    return is_later


def find_near_copies(X: np.ndarray, steps: np.ndarray, blocks: list[Block]) -> np.ndarray:
    """Whether each row is all but equal to an earlier one. Rows must be in random order.

    Near copies show as a gap in scale: most rows have a few neighbours that are many times nearer
    than the next. Groups are fewer, larger or looser than such clumps.
    """
    n, found = len(X), np.zeros(len(X), bool)
    if blocks:
        is_free = outside_blocks(X, blocks)
        found[is_free] = find_near_copies(X[is_free], steps, [])
    if blocks or n <= _PROBES:
        return found
    Z = standardised(X)
    spans = np.maximum(np.fmax.reduce(X) - np.fmin.reduce(X), 1e-300)
    # Rounding hides how near two rows are, so it must not make them seem nearer.
    rounding = np.sum((steps / spans * np.ptp(Z, axis=0)) ** 2) / 6 + 1e-12
    lengths = np.einsum("ij,ij->i", Z, Z)
    squares = (-2 * Z[:_PROBES]) @ Z.T
    squares += lengths
    squares.partition(_MOST_NEAR_COPIES + 1)
    nearest = np.sort(squares[:, : _MOST_NEAR_COPIES + 2])[:, 1:] + lengths[:_PROBES, None]
    nearest = np.sqrt(np.maximum(nearest, 0) + rounding)
    inner, outer = nearest[:, :-1], nearest[:, 1:]
    is_gap = outer > _NEAR_RATIOS * inner
    if is_gap.any(axis=1).mean() < _COPIED_SHARE:
        return found
    radii = np.sqrt(inner * outer)[is_gap]
    margins = np.broadcast_to(np.sqrt(_NEAR_RATIOS), is_gap.shape)[is_gap]
    lowest, highest = inner[is_gap] * margins, outer[is_gap] / margins
    support = ((lowest <= radii[:, None]) & (radii[:, None] <= highest)).sum(axis=1)
    if support.max() < _COPIED_SHARE * _PROBES:
        return found
    distances, neighbours = nearest_neighbours(Z, _MOST_NEAR_COPIES + 1)
    is_near = distances <= radii[support.argmax()]
    # A row with more close neighbours than that lies in a tight group.
    copied = (is_near & (neighbours < np.arange(n)[:, None])).any(axis=1) & ~is_near[:, -1]
    originals = np.count_nonzero(is_near[:, 0] & ~is_near[:, -1] & ~copied)
    deviation = np.sqrt((np.median(distances[is_near]) ** 2 + rounding) / (2 * X.shape[1]))
    are_copies = any(originals >= fewest and deviation <= widest for fewest, widest in _CLUMPS)
    return copied if are_copies and deviation * copied.sum() <= _BULK * originals else found


def _are_at_ends(X: np.ndarray) -> np.ndarray:
    return (np.fmin.reduce(X) == X) | (np.fmax.reduce(X) == X)


def _are_isolated(distinct: np.ndarray, repeated: np.ndarray, steps: np.ndarray) -> bool:
    """Rounding also makes equal rows, but then it fills the cells next door too."""
    from scipy.spatial import KDTree

    cells = (distinct - np.fmin.reduce(distinct)) / np.where(steps > 0, steps, 1)
    cells = np.nan_to_num(cells, nan=-9)
    suspects = cells[np.unique(repeated)[:_SUSPECTS]]
    neighbour = KDTree(cells).query(suspects, k=[2], p=np.inf, distance_upper_bound=1.5)[0]
    # Rows are copied, or rounded together, by whatever made the table: one ruling serves all.
    return bool(np.isinf(neighbour).mean() > 0.5)


def _block(
    distinct: np.ndarray, counts: np.ndarray, row: int, is_heavy: np.ndarray, steps: np.ndarray
) -> Block | None:
    """A common row as a block, if empty space surrounds it or no other row is like it in part."""
    values, others = distinct[row], distinct[~is_heavy]
    if np.isnan(values).all():
        return None
    offsets = np.nan_to_num(others[:: 1 + len(others) // _NEIGHBOUR_ROWS] - values)
    units = np.maximum(offsets.std(axis=0), steps)
    Z = offsets / np.where(units > 0, units, 1)
    lengths = np.einsum("ij,ij->i", Z, Z)
    rank = min(len(Z) // 50, len(Z) - 2)  # a few stragglers close no gap
    clearance = np.sqrt(np.partition(lengths, rank)[rank])
    probes = np.linspace(0, len(Z) - 1, _PROBES).astype(int)
    squares = lengths[probes, None] + lengths - 2 * Z[probes] @ Z.T
    usual = np.sqrt(np.abs(np.quantile(np.partition(squares, rank + 1)[:, rank + 1], 0.9)))
    is_next_door = np.sort((np.abs(offsets) - 1.5 * steps).max(axis=1))[rank] <= 0
    sharing = counts[~is_heavy] @ (others == values)
    is_own = _are_at_ends(distinct)[row] & (sharing <= counts[row] / 20)
    if is_own.sum() < 2 and (is_next_door or clearance < max(2 * usual, 0.3)):
        return None
    width = min(0.25, clearance / (4 + 2 * np.sqrt(len(values))))
    return Block(values, width * units, int(counts[row]))


def _all_blocks(distinct: np.ndarray, counts: np.ndarray) -> list[Block]:
    spans = np.nan_to_num(np.fmax.reduce(distinct) - np.fmin.reduce(distinct))
    return [Block(row, spans / 200, int(n)) for row, n in zip(distinct, counts, strict=True)]
