"""The small summaries that the plots of a predictive check draw."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrik

from clustervet.checks.predictive.records import Margin, Plane

_MOST_BINS = 30
_MOST_POINTS = 600
_MAP_CELLS = 28
_BLUR = np.exp(-0.5 * np.subtract.outer(np.arange(_MAP_CELLS), np.arange(_MAP_CELLS)) ** 2).round(9)
_MOST_JITTERED_VALUES = 15
_JITTER = 0.25  # steps
_OUTLYING = 0.005  # at each end, this share of values may fall outside a picture


class Compared(NamedTuple):
    """One column's real and simulated values, and the span that its pictures show."""

    name: str
    real: np.ndarray
    simulated: np.ndarray
    span: tuple[float, float]

    @classmethod
    def of(cls, name: str, real: np.ndarray, simulated: np.ndarray) -> "Compared":
        return cls(name, real, simulated, _span(real, simulated))


def margin_of(column: Compared) -> Margin:
    """One column's real histogram, and the band of replicate tables of the same size."""
    name, real, simulated, (low, high) = column
    real, simulated = real[~np.isnan(real)], simulated[~np.isnan(simulated)]
    width = (high - low) / min(_MOST_BINS, max(8, 1.5 * np.sqrt(len(real))))
    # Bins hold whole numbers of rounding steps, or they would show a comb that is not there.
    step = np.diff(np.unique(real)).min(initial=np.inf)
    if width / 50 < step < high - low:
        width = step * np.ceil(width / step)
    else:
        step = 0.0
    origin = real.min() - step / 2
    first, last = np.floor((low - origin) / width), np.ceil((high - origin) / width)
    edges = origin + width * np.arange(first, last + 1)
    shares = np.histogram(simulated, edges)[0] / max(len(simulated), 1)
    counts = np.histogram(real, edges)[0]
    # The least count whose binomial distribution function reaches each level.
    ends = np.ceil(bdtrik([[0.025], [0.975]], len(real), shares.clip(1e-9, 1 - 1e-9)))
    band = np.nan_to_num(ends).astype(np.int64).tolist()
    return Margin(name, _brief(edges, high - low), counts.tolist(), *band)


def plane_of(columns: list[Compared], rng: np.random.Generator) -> Plane | None:
    """The pair of `columns` that shows the mismatch best, if any pair has rows to show."""
    cells = [[_cells(part, *each.span) for part in (each.real, each.simulated)] for each in columns]
    maps = {
        (x, y): _mismatch(cells[x], cells[y])
        for x, y in combinations(range(len(columns)), 2)
        if not np.isnan(columns[x].real + columns[y].real).all()
    }
    if not maps:
        return None
    worst = max(maps, key=lambda pair: np.square(maps[pair]).sum())
    names, real, simulated, spans = zip(*(columns[j] for j in worst), strict=True)
    complete = [np.column_stack(part)[~np.isnan(sum(part))] for part in (real, simulated)]
    size, widths = min(_MOST_POINTS, *map(len, complete)), np.ptp(spans, axis=1)
    shown = [rng.choice(part, size, replace=False).T for part in complete]
    steps = np.array([_coarse_step(part) for part in real])[:, None]
    shown = [part + steps * rng.uniform(-_JITTER, _JITTER, part.shape) for part in shown]
    points = [[_brief(*pair) for pair in zip(part, widths, strict=True)] for part in shown]
    extent = _brief(np.array(spans[0]), widths[0]) + _brief(np.array(spans[1]), widths[1])
    return Plane(list(names), points[0], points[1], extent, maps[worst].round(1).tolist())


def _coarse_step(values: np.ndarray) -> float:
    """The step of a column with so few values that its points would hide each other, else 0."""
    distinct = np.unique(values[~np.isnan(values)])
    few = 1 < len(distinct) <= min(_MOST_JITTERED_VALUES, len(values) / 4)
    return float(np.diff(distinct).min()) if few else 0.0


def _span(real: np.ndarray, simulated: np.ndarray) -> tuple[float, float]:
    known = [np.sort(part[~np.isnan(part)]) for part in (real, simulated)]
    shares = np.array([_OUTLYING, 1 - _OUTLYING])
    ends = [part[np.rint(shares * (len(part) - 1)).astype(int)] for part in known if len(part)]
    low, high = np.min(ends), np.max(ends)
    margin = 0.08 * (high - low) or 0.5 * max(abs(low), 1.0)
    return low - margin, high + margin


def _cells(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Each value's cell along a side of the map: −1 if missing, and one past the end if off it."""
    cells = np.floor((values - low) / (high - low) * _MAP_CELLS)
    cells[(cells < 0) | (cells > _MAP_CELLS)] = _MAP_CELLS
    return np.where(np.isnan(cells), -1, cells).astype(np.int64)


def _mismatch(x_cells: list[np.ndarray], y_cells: list[np.ndarray]) -> np.ndarray:
    """Blurred counts of real less simulated rows, in standard errors, shape (cells, cells)."""
    side, counts, totals = _MAP_CELLS + 1, [], []
    for x, y in zip(x_cells, y_cells, strict=True):
        flat = (y * side + x)[(x >= 0) & (y >= 0)]
        counts.append(np.bincount(flat, minlength=side * side).reshape(side, side)[:-1, :-1])
        totals.append(max(len(flat), 1))
    ratio = totals[0] / totals[1]
    # Twice a blurred count varies as a Poisson count does, and the root makes that variance one.
    real, model = (2 * _BLUR @ part @ _BLUR for part in (counts[0], ratio * counts[1]))
    return 2 * (np.sqrt(real + 1) - np.sqrt(model + 1)) / np.sqrt(1 + ratio)


def _brief(values: np.ndarray, width: float) -> list[float]:
    """`values` to the digits that a picture of this `width` can show."""
    return values.round(3 - int(np.floor(np.log10(width)))).tolist()
