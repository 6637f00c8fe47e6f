"""How the groups line up with the categories that played no part in finding them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clustervet.phrasing import natural_key
from clustervet.tables.roles import ColumnRole
from clustervet.tables.table import Table

_MOST_COLUMNS = 40
_MOST_LEVELS = 8
_WEAKEST_LINK = 0.2


@dataclass(frozen=True)
class CrossTab:
    column: str
    levels: list[str]
    counts: np.ndarray  # (groups, levels)
    association: float  # Cramér's V: 0 for none, 1 when one determines the other
    # For each group, its commonest levels and their shares. Only if there are too many to tabulate.
    commonest: list[list[tuple[str, float]]]

    @property
    def rates(self) -> np.ndarray:
        """(groups, levels) each level's share of each group."""
        return self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)

    @property
    def is_linked(self) -> bool:
        return self.association >= _WEAKEST_LINK


def cross_tabulate(
    rows: Table, labels: np.ndarray, k: int, roles: Sequence[ColumnRole]
) -> list[CrossTab]:
    """A table for each unused category among `rows`, the most closely linked first."""
    names = [role.name for role in roles if role.kind == "category" and not role.used]
    grouped = labels >= 0
    tabs = [
        _tabulate(name, rows.text(name)[grouped].tolist(), labels[grouped], k)
        for name in names[:_MOST_COLUMNS]
    ]
    return sorted(tabs, key=lambda tab: -tab.association)


def _tabulate(name: str, cells: list[str], labels: np.ndarray, k: int) -> CrossTab:
    by_count = [level for level, _ in Counter(cells).most_common() if level]
    levels = sorted(by_count[:_MOST_LEVELS], key=natural_key)
    places = {level: place for place, level in enumerate([*levels, *by_count[_MOST_LEVELS:], ""])}
    counts = np.zeros((k, len(places)), np.int64)
    np.add.at(counts, (labels, np.array([places[cell] for cell in cells], np.int64)), 1)
    shown = dict(enumerate(counts[:, : len(levels)].T))
    for title, rest in [("(other)", counts[:, len(levels) : -1]), ("(missing)", counts[:, -1:])]:
        if rest.any():
            shown[len(levels)] = rest.sum(axis=1)
            levels.append(title)
    table = np.array(list(shown.values()), np.int64).reshape(len(levels), k).T
    commonest = [_commonest([*places], row) for row in counts if len(by_count) > _MOST_LEVELS]
    return CrossTab(name, levels, table, _cramers_v(counts[:, :-1]), commonest)


def _commonest(levels: list[str], counts: np.ndarray) -> list[tuple[str, float]]:
    leading = np.argsort(-counts, kind="stable")[:3]
    return [(levels[i] or "(missing)", counts[i] / counts.sum()) for i in leading if counts[i]]


def _cramers_v(counts: np.ndarray) -> float:
    """With what chance alone would give taken off, so that many levels earn nothing."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return 0.0
    total = counts.sum()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / total
    chi_square = ((counts - expected) ** 2 / expected).sum()
    chance = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    most = total * (min(counts.shape) - 1)
    return float(np.sqrt(max(chi_square - chance, 0) / max(most - chance, 1)))
