"""Cells such as <0.5, >2400 and <LOD, which say only on which side of a limit a value lies."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clustervet.phrasing import counted, listed
from clustervet.tables.text.cells import Style, as_numbers, as_text, spell, tidy
from clustervet.tables.text.census import Bound, Column, quoted


class Tally(NamedTuple):
    """The bounds in some cells of one column. Tallies add up."""

    counts: Counter[tuple[str, float | None]]  # by side and limit, which is None for <LOD
    lowest: float = np.inf
    highest: float = -np.inf

    def plus(self, other: "Tally") -> "Tally":
        lowest, highest = min(self.lowest, other.lowest), max(self.highest, other.highest)
        return Tally(self.counts + other.counts, lowest, highest)


def tally_bounds(cells: pa.Array, style: Style) -> Tally:
    values = as_numbers(cells, style)
    spellings, shape_of_cell = spell(tidy(as_text(cells)))
    counts: Counter[tuple[str, float | None]] = Counter()
    for shape, (form, *_) in enumerate(spellings):
        if form.kind == "bound" and form.label in ("", style.unit):
            limits, sizes = np.unique(values[shape_of_cell == shape], return_counts=True)
            for limit, size in zip(limits.tolist(), sizes.tolist(), strict=True):
                counts[form.side, limit if np.isfinite(limit) else None] += size
    values = values[np.isfinite(values)]
    return Tally(counts, float(values.min(initial=np.inf)), float(values.max(initial=-np.inf)))


def with_bounds(column: Column, tally: Tally) -> Column:
    """A bound that names no number stands at the column's lowest or highest."""
    ends, counts = {"<": tally.lowest, ">": tally.highest}, Counter[tuple[str, float]]()
    for (side, limit), count in tally.counts.items():
        counts[side, ends[side] if limit is None else limit] += count
    bounds = tuple(Bound(side, limit, count) for (side, limit), count in sorted(counts.items()))
    style = column.style._replace(lowest=tally.lowest, highest=tally.highest)
    return column._replace(style=style, bounds=bounds)


def bounds_note(name: str, column: Column) -> str:
    limits = [f"{'below' if b.side == '<' else 'above'} {b.limit:.15g}" for b in column.bounds]
    count = sum(bound.n_cells for bound in column.bounds)
    shown = listed(limits[:3] + ["others"] * (len(limits) > 3))
    verb = "gives only a limit, and counts" if count == 1 else "give only a limit, and count"
    return f"{counted(count, 'cell')} of {quoted(name)} {verb} as that limit: {shown}."
