"""The small summaries that the plots of a predictive check draw."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from clustervet.checks.predictive.result import Finding, Margin, Plane

_MOST_BINS = 30
_MOST_POINTS = 600
_MAP_CELLS = 28
_MAP_BLUR = 1.0  # cells
_CANDIDATE_COLUMNS = 6
_MOST_JITTERED_VALUES = 15
_JITTER = 0.25  # steps
_OUTLYING = 0.005  # at each end, this share of values may fall outside a picture


def margin_of(name: str, real: np.ndarray, simulated: np.ndarray) -> Margin:
    """One column's real histogram, and the band of replicate tables of the same size."""
    real, simulated = real[~np.isnan(real)], simulated[~np.isnan(simulated)]
    low, high = _span(real, simulated)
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
    replicates = np.random.default_rng(0).binomial(len(real), shares, (199, len(shares)))
    replicates.sort(axis=0)
    counts = np.histogram(real, edges)[0]
    band = replicates[4].tolist(), replicates[-5].tolist()
    return Margin(name, _brief(edges, high - low), counts.tolist(), *band)


def plane_of(
    names: Sequence[str],
    real: np.ndarray,
    simulated: np.ndarray,
    worst_first: np.ndarray,
    findings: list[Finding],
    rng: np.random.Generator,
) -> Plane | None:
    """The pair of columns that shows the mismatch best, if any pair has rows to show."""
    suspects = [
        names.index(name)
        for finding in findings
        if len(finding.columns) > 1
        for name in finding.columns
    ]
    candidates = list(dict.fromkeys([*suspects[:3], *worst_first]))[:_CANDIDATE_COLUMNS]
    spans = {j: _span(real[:, j], simulated[:, j]) for j in candidates}
    cells = {j: [_cells(part[:, j], *spans[j]) for part in (real, simulated)] for j in candidates}
    maps = {
        (x, y): _mismatch(cells[x], cells[y])
        for x, y in combinations(sorted(candidates), 2)
        if not np.isnan(real[:, x] + real[:, y]).all()
    }
    if not maps:
        return None
    x, y = max(maps, key=lambda pair: np.square(maps[pair]).sum())
    complete = [part[:, [x, y]][~np.isnan(part[:, x] + part[:, y])] for part in (real, simulated)]
    size = min(_MOST_POINTS, *map(len, complete))
    widths = [np.ptp(spans[j]) for j in (x, y)]
    shown = [rng.choice(part, size, replace=False).T for part in complete]
    steps = np.array([_coarse_step(real[:, j]) for j in (x, y)])[:, None]
    shown = [part + steps * rng.uniform(-_JITTER, _JITTER, part.shape) for part in shown]
    points = [[_brief(*pair) for pair in zip(part, widths, strict=True)] for part in shown]
    extent = _brief(np.array(spans[x]), widths[0]) + _brief(np.array(spans[y]), widths[1])
    return Plane([names[x], names[y]], points[0], points[1], extent, maps[x, y].round(1).tolist())


def _coarse_step(values: np.ndarray) -> float:
    """The step of a column with so few values that its points would hide each other, else 0."""
    distinct = np.unique(values[~np.isnan(values)])
    few = 1 < len(distinct) <= min(_MOST_JITTERED_VALUES, len(values) / 4)
    return float(np.diff(distinct).min()) if few else 0.0


def _span(real: np.ndarray, simulated: np.ndarray) -> tuple[float, float]:
    ends = [np.nanquantile(part, [_OUTLYING, 1 - _OUTLYING]) for part in (real, simulated)]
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
    offsets = np.subtract.outer(np.arange(_MAP_CELLS), np.arange(_MAP_CELLS))
    blur = np.exp(-0.5 * (offsets / _MAP_BLUR) ** 2)
    ratio = totals[0] / totals[1]
    # Twice a blurred count varies as a Poisson count does, and the root makes that variance one.
    real, model = (2 * blur @ part @ blur for part in (counts[0], ratio * counts[1]))
    return 2 * (np.sqrt(real + 1) - np.sqrt(model + 1)) / np.sqrt(1 + ratio)


def _brief(values: np.ndarray, width: float) -> list[float]:
    """`values` to the digits that a picture of this `width` can show."""
    return [round(value, 3 - int(np.floor(np.log10(width)))) for value in values.tolist()]
