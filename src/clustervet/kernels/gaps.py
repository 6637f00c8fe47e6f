"""Missing cells in a tile: what each component expects of them, given the rest of the row.

With a row's gaps filled by their conditional means, its distance under the whole covariance equals
that of its observed cells under their own. So the ordinary pass serves, after a few corrections.
"""

import math

import numpy as np

from clustervet.kernels.algebra import invert_root, square_root_product
from clustervet.kernels.jit import routine
from clustervet.kernels.lanes import WIDTH, if_missing, load, spread, store, total
from clustervet.kernels.records import TIED, Components, Scratch, Tiles

# The rows of Scratch.strips.
OBSERVED, SLOPE, SMEAR, LOG_SCALE, SHARE, PULL, SPARE, LOG_DENSITY, SUM = range(9)


@routine
def fill(
    tiles: Tiles, t: int, k: int, components: Components, scratch: Scratch, second: np.ndarray
) -> None:
    """Write tile t's deviations from component k, with gaps at their conditional means.

    If `second` is empty, correct the strips SMEAR and LOG_SCALE for the gaps. Otherwise add to it
    the gaps' conditional covariance, weighted by the strips SHARE and PULL.
    """
    tile, patterns, blur = tiles.values[t], tiles.patterns[t], components.blur
    deviations, strips, gaps = scratch.deviations, scratch.strips, scratch.gaps
    d = len(tile)
    for j in range(d):
        cells = load(tile, j)
        store(deviations, j, if_missing(cells, 0.0, cells - components.means[k, j]))
    if components.layout < TIED:  # without correlations, a gap is expected at the mean
        for j in range(d):
            gone, factor = if_missing(load(tile, j), 1.0, 0.0), components.factors[k, 0, j]
            if len(second):
                second[0, j] += total(gone * load(strips, SHARE)) / (factor * factor)
                second[0, j] -= total(gone * load(strips, PULL)) * blur[j]
            else:
                store(strips, SMEAR, load(strips, SMEAR) - gone * (blur[j] * factor * factor))
                store(strips, LOG_SCALE, load(strips, LOG_SCALE) - gone * math.log(factor))
        return
    precision, slopes, covariance = scratch.matrices[k], scratch.matrices[-2], scratch.matrices[-1]
    end = 0
    while end < WIDTH:
        begin = end
        share = pull = 0.0
        while end < WIDTH and patterns[end] == patterns[begin]:
            share += strips[SHARE, end]
            pull += strips[PULL, end]
            end += 1
        if patterns[begin] == 0:
            continue
        n_gaps = 0
        for j in range(d):
            gaps[n_gaps] = j
            n_gaps += math.isnan(tile[j, begin])
        log_scale = _regress(precision, gaps[:n_gaps], covariance, slopes)
        smear = 0.0
        for a in range(n_gaps):
            gap = gaps[a]
            expected = spread(0.0)
            smear -= blur[gap] * precision[gap, gap]
            for j in range(d):
                expected += load(deviations, j) * slopes[a, j]
                smear += blur[j] * precision[gap, j] * slopes[a, j]
            store(strips, SPARE, expected)
            for lane in range(begin, end):
                deviations[gap, lane] = strips[SPARE, lane]
        if len(second):
            _add_unseen(gaps[:n_gaps], covariance, slopes, blur, share, pull, second)
        else:
            for lane in range(begin, end):
                strips[SMEAR, lane] += smear
                strips[LOG_SCALE, lane] += log_scale


@routine
def _regress(
    precision: np.ndarray, gaps: np.ndarray, covariance: np.ndarray, slopes: np.ndarray
) -> float:
    """Write the gaps' conditional covariance and their slopes on the observed cells.

    Returns half the log-determinant of that covariance.
    """
    for a in range(len(gaps)):
        for b in range(a + 1):
            covariance[a, b] = precision[gaps[a], gaps[b]]
    log_scale = invert_root(covariance, len(gaps), slopes)
    square_root_product(slopes, len(gaps), covariance)
    for a in range(len(gaps)):
        for j in range(len(precision)):
            value = 0.0
            for b in range(len(gaps)):
                value -= covariance[a, b] * precision[gaps[b], j]
            slopes[a, j] = value
        for b in range(len(gaps)):
            slopes[a, gaps[b]] = 0.0
    return log_scale


@routine
def _add_unseen(
    gaps: np.ndarray,
    covariance: np.ndarray,
    slopes: np.ndarray,
    blur: np.ndarray,
    share: float,
    pull: float,
    second: np.ndarray,
) -> None:
    """A gap has no blur of its own, but inherits that of the cells which predict it."""
    for a in range(len(gaps)):
        gap = gaps[a]
        second[gap, gap] -= pull * blur[gap]
        for j in range(len(blur)):
            second[max(gap, j), min(gap, j)] += pull * blur[j] * slopes[a, j]
        for b in range(a + 1):
            inherited = 0.0
            for j in range(len(blur)):
                inherited += blur[j] * slopes[a, j] * slopes[b, j]
            second[gap, gaps[b]] += share * covariance[a, b] + pull * inherited
