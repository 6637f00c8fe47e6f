"""Columns that tell which rows are repeated measurements of one person, animal or thing."""

import numpy as np

from clustervet.tables.inference.hints import hint_of
from clustervet.tables.inference.levels import Levels
from clustervet.tables.inference.numbers import MOST_CODE_LEVELS

_FEWEST_NAMED = 5  # people, in a column whose name says that they are people
_FEWEST_UNNAMED = 20  # fewer levels are sites or species as likely as people
_LEAST_RESEMBLANCE = 0.4  # the mean intraclass correlation
# Rows of K real groups have a neighbour of the same person K times as often as by chance, even
# if people do not differ at all within those groups.
_TIMES_CHANCE = 5
_PROBES = 200
_SPARE_HITS = 4  # for the luck of the probes
_PROBED_CELLS = 2_000_000


def may_be_people(name: str, n_levels: int, n_rows: int) -> bool:
    """Whether a column that is no amount has about as many levels as people would make."""
    if not _FEWEST_NAMED <= n_levels <= n_rows / 1.5:
        return False
    hint = hint_of(name)
    if hint in ("person", "label", "category", "calendar", "date"):
        return hint == "person"
    fewest = MOST_CODE_LEVELS + 1 if hint == "identifier" else _FEWEST_UNNAMED
    return n_levels >= fewest and n_rows <= 3 * n_levels**2


def are_people(owners: np.ndarray, Z: np.ndarray) -> bool:
    """Whether the rows of each owner (-1 for none) are alike, beyond what a few groups explain."""
    known = owners >= 0
    owners, Z = owners[known], Z[known]
    sizes = np.bincount(owners)
    is_even = len(sizes) <= len(Z) / 1.5 and sizes.max() <= max(len(Z) / 5, 3 * sizes.mean())
    if 2 * len(Z) < len(known) or not is_even or _resemblance(owners, Z)[0] < _LEAST_RESEMBLANCE:
        return False
    # Rows in an order that their values fix; of a large table, those of some of the owners.
    rows = np.argsort(np.einsum("ij,ij->i", Z, Z), kind="stable")
    n_kept = _PROBED_CELLS // _PROBES
    if len(rows) > n_kept:
        rows = rows[owners[rows] < len(sizes) * n_kept / len(rows)]
    owners, Z = owners[rows], Z[rows]
    probes = np.unique(np.linspace(0, len(Z) - 1, _PROBES).astype(int))
    distances = np.einsum("ij,ij->i", Z, Z) - 2 * Z[probes] @ Z.T
    distances[np.arange(len(probes)), probes] = np.inf
    own = np.mean(owners[distances.argmin(axis=1)] == owners[probes])
    chance = np.mean(sizes[owners] - 1) / (len(Z) - 1)
    return bool(own >= min(_TIMES_CHANCE * chance + _SPARE_HITS / _PROBES, (1 + chance) / 2))


def may_number_people(levels: Levels) -> bool:
    """Whether whole numbers run on without a break, each on several rows, and then just stop."""
    values, counts = levels
    if not MOST_CODE_LEVELS < len(values) <= counts.sum() / 2:
        return False
    fill = len(values) / (values[-1] - values[0] + 1)
    return fill >= (0.9 if values[0] in (0, 1) else 0.97) and not levels.n_tails


def numbers_people(cells: np.ndarray, Z: np.ndarray) -> bool:
    """Whether rows with the same number are alike in `Z`, and rows with the next number are not."""
    known = ~np.isnan(cells)
    alike, means = _resemblance(np.unique(cells[known], return_inverse=True)[1], Z[known])
    # Von Neumann's ratio is 2 for numbers that mean nothing, and near 0 along a trend.
    jumps = np.mean(np.diff(means, axis=0) ** 2)
    return alike >= _LEAST_RESEMBLANCE and bool(jumps > means.var(axis=0).mean())


def _resemblance(owners: np.ndarray, Z: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean intraclass correlation of standardised columns, and each owner's mean row."""
    sizes = np.bincount(owners)
    sums = np.add.reduceat(Z[np.argsort(owners, kind="stable")], sizes.cumsum() - sizes)
    total = np.einsum("ij,ij->", Z, Z)
    within = (total - np.sum(sums**2 / sizes[:, None])) / (len(Z) - len(sizes))
    return float(1 - within * (len(Z) - 1) / max(total, 1e-300)), sums / sizes[:, None]
