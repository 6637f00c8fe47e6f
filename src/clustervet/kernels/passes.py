"""The one pass over rows: an E-step on each tile, and then its moments or its scores."""

import math

import numpy as np

from clustervet.kernels.algebra import inner, square_root_product
from clustervet.kernels.gaps import (
    LOG_DENSITY,
    LOG_SCALE,
    OBSERVED,
    PULL,
    SHARE,
    SLOPE,
    SMEAR,
    SPARE,
    SUM,
    fill,
)
from clustervet.kernels.jit import lean_kernel, routine
from clustervet.kernels.lanes import (
    WIDTH,
    exp,
    if_less,
    if_missing,
    load,
    log,
    spread,
    store,
    total,
)
from clustervet.kernels.linking import part
from clustervet.kernels.products import add_outer, pack_rows, whiten
from clustervet.kernels.records import (
    ABSENT,
    DOUBT,
    ENTROPY,
    FACTORED,
    FULL,
    LOG_LIKELIHOOD,
    TAILS,
    TIED,
    Components,
    Moments,
    Scratch,
    Tiles,
)

_NEGLIGIBLE = 1e-18  # a share of a tile's weight too small to change any sum


@part
def accumulate(tiles: Tiles, components: Components, scratch: Scratch, moments: Moments) -> None:
    """Write the moments of `tiles` under `components`."""
    for i in range(len(moments.flat)):
        moments.flat[i] = 0.0
    n_components = len(components.means)
    layout = _begin_pass(tiles, components, scratch)
    strips, deviations, totals = scratch.strips, scratch.deviations, moments.totals
    student = components.dofs[0] < math.inf
    d, packed, n_packed = len(deviations), scratch.packed, scratch.n_packed
    for k in range(len(packed)):
        n_packed[k] = 0
        for j in range(d + 1):
            store(packed[k], j, 0.0)
    for t in range(len(tiles.values)):
        tile = tiles.values[t]
        gapped = _expect(tiles, t, layout, components, scratch)
        weights = load(tiles.weights, t)
        totals[LOG_LIKELIHOOD] += total(weights * load(strips, LOG_DENSITY))
        totals[DOUBT] += total(weights * load(strips, SUM))
        totals[ENTROPY] += total(weights * load(strips, SPARE))
        if components.offsets[n_components] > ABSENT:
            moments.counts[n_components] += total(weights * load(scratch.shares, n_components))
        negligible = _NEGLIGIBLE * total(weights)
        store(strips, SUM, 0.0)
        for k in range(n_components):
            pull = load(tiles.weights, t) * load(scratch.shares, k)
            count = total(pull)
            if count <= negligible:
                continue
            moments.counts[k] += count
            store(strips, SHARE, pull)
            if student:
                totals[TAILS] += total(pull * load(scratch.tails, k))
                pull *= load(scratch.pulls, k)
                count = total(pull)
            moments.pulls[k] += count
            store(strips, PULL, pull)
            first, second = moments.first[k], moments.second[k]
            if layout == TIED:
                store(strips, SUM, load(strips, SUM) + pull)
            if gapped:
                fill(tiles, t, k, components, scratch, second)
            pull = load(strips, PULL)
            for i in range(len(tile)):
                deviation = (
                    load(deviations, i) if gapped else load(tile, i) - components.means[k, i]
                )
                pulled = pull * deviation
                first[i] += total(pulled)
                if layout == FULL:
                    store(deviations, i, deviation)
                elif layout != TIED:
                    second[0, i] += total(pulled * deviation)
            if layout != FULL:
                continue
            # Where groups lie apart, few of a tile's rows have any share in this component.
            n_own = total(if_less(negligible, pull, 1.0, 0.0)) if len(packed) else math.inf
            if n_own > min(d, WIDTH / 2):
                add_outer(deviations, strips[PULL:], second)
                continue
            if n_packed[k] + n_own > WIDTH:
                add_outer(packed[k][:d], packed[k][d:], second)
                store(packed[k], d, 0.0)
                n_packed[k] = 0
            n_packed[k] = pack_rows(deviations, strips[PULL], negligible, packed[k], n_packed[k])
        if layout == TIED:
            add_outer(tile, strips[SUM:], moments.second[0])
    for k in range(len(packed)):
        if n_packed[k]:
            add_outer(packed[k][:d], packed[k][d:], moments.second[k])
    if layout == TIED:
        _share_pooled(components.means, moments)


@lean_kernel
def score(
    tiles: Tiles,
    components: Components,
    scratch: Scratch,
    log_densities: np.ndarray,
    labels: np.ndarray,
    shares: np.ndarray,
    filled: np.ndarray,
) -> None:
    """Write each row's log-density and likeliest component, shape (tiles, WIDTH).

    Unless they are empty, also write responsibilities to `shares` (tiles × WIDTH, K or K + 1), and
    add the rows' expected values to `filled` (tiles, d, WIDTH).
    """
    layout = _begin_pass(tiles, components, scratch)
    n_components = len(components.means)
    for t in range(len(tiles.values)):
        tile = tiles.values[t]
        gapped = _expect(tiles, t, layout, components, scratch)
        store(log_densities, t, load(scratch.strips, LOG_DENSITY))
        largest, label = load(scratch.shares, 0), spread(0.0)
        for k in range(1, n_components + (components.offsets[n_components] > ABSENT)):
            share = load(scratch.shares, k)
            label = if_less(largest, share, float(k) if k < n_components else -1.0, label)
            largest = if_less(largest, share, share, largest)
        store(labels, t, label)
        for lane in range(WIDTH if len(shares) else 0):
            for k in range(shares.shape[1]):
                shares[t * WIDTH + lane, k] = scratch.shares[k, lane]
        for k in range(n_components if gapped and len(filled) else 0):
            fill(tiles, t, k, components, scratch, tile[:0])
            for j in range(len(tile)):
                expected = load(scratch.deviations, j) + components.means[k, j]
                store(filled[t], j, load(filled[t], j) + load(scratch.shares, k) * expected)


@routine
def _begin_pass(tiles: Tiles, components: Components, scratch: Scratch) -> int:
    """Fill `scratch.matrices` with what the layout needs, and return the layout to use."""
    n_components, d = components.means.shape
    if components.layout >= TIED and len(tiles.patterns):
        for k in range(n_components):
            square_root_product(components.factors[k], d, scratch.matrices[k])
        return FULL
    if components.layout == TIED:
        for k in range(n_components):
            for i in range(d):
                scratch.matrices[k, 0, i] = inner(components.factors[0, i], components.means[k])
    return components.layout


@routine
def _expect(tiles: Tiles, t: int, layout: int, components: Components, scratch: Scratch) -> bool:
    """The E-step on tile t. Returns whether it has missing cells.

    Writes responsibilities to `scratch.shares`, and to the strips each row's LOG_DENSITY, its
    entropy (SPARE) and minus the log of its largest responsibility (SUM).
    """
    tile = tiles.values[t]
    n_components, d = components.means.shape
    strips, deviations, shares = scratch.strips, scratch.deviations, scratch.shares
    gapped = len(tiles.patterns) > 0 and tiles.patterns[t, WIDTH - 1] != 0
    store(strips, OBSERVED, float(d))
    for j in range(d if gapped else 0):
        store(strips, OBSERVED, load(strips, OBSERVED) - if_missing(load(tile, j), 1.0, 0.0))
    store(strips, SLOPE, components.slopes[d])
    for lane in range(WIDTH if gapped else 0):
        strips[SLOPE, lane] = components.slopes[int(strips[OBSERVED, lane])]
    if layout == TIED:
        for j in range(d):
            store(deviations, j, load(tile, j))
        whiten(deviations, components.factors[0])

    for k in range(n_components):
        factor, dof = components.factors[k], components.dofs[k]
        offset = components.offsets[k] + components.log_scales[k]
        store(strips, SMEAR, components.smears[k])
        if gapped:
            for lane in range(WIDTH):
                strips[LOG_SCALE, lane] = components.constants[k, int(strips[OBSERVED, lane])]
            fill(tiles, t, k, components, scratch, tile[:0])
        if layout == FULL:
            for j in range(0 if gapped else d):
                store(deviations, j, load(tile, j) - components.means[k, j])
            whiten(deviations, factor)
        distance = load(strips, SMEAR)
        for i in range(d):
            if layout == FULL:
                whitened = load(deviations, i)
            elif layout == TIED:
                whitened = load(deviations, i) - scratch.matrices[k, 0, i]
            elif gapped:
                whitened = load(deviations, i) * factor[0, i]
            else:
                whitened = (load(tile, i) - components.means[k, i]) * factor[0, i]
            if layout == FACTORED:
                distance += log(1.0 + whitened * whitened * (1.0 / dof)) * (dof + 1.0)
            else:
                distance += whitened * whitened
        if dof < math.inf and layout != FACTORED:
            stretch = 1.0 + distance * (1.0 / dof)
            log_stretch = log(stretch)
            power = load(strips, OBSERVED) + dof
            pull = power / (stretch * dof)
            store(scratch.pulls, k, pull)
            store(scratch.tails, k, load(strips, SLOPE) - pull - log_stretch)
            distance = power * log_stretch
        constant = load(strips, LOG_SCALE) if gapped else spread(components.constants[k, d])
        store(shares, k, constant + offset - distance * 0.5)

    n_shares = n_components
    if components.offsets[n_components] > ABSENT:
        store(shares, n_components, load(tiles.noise, t) + components.offsets[n_components])
        n_shares += 1
    _normalise(shares[:n_shares], strips)
    return gapped


@routine
def _normalise(shares: np.ndarray, strips: np.ndarray) -> None:
    """Turn log-odds into responsibilities."""
    largest = load(shares, 0)
    for k in range(1, len(shares)):
        odds = load(shares, k)
        largest = if_less(largest, odds, odds, largest)
    store(strips, LOG_DENSITY, largest)
    store(strips, SUM, 0.0)
    store(strips, SPARE, 0.0)
    for k in range(len(shares)):
        store(strips, PULL, load(shares, k) - load(strips, LOG_DENSITY))
        odds = exp(load(strips, PULL))
        store(shares, k, odds)
        store(strips, SUM, load(strips, SUM) + odds)
        store(strips, SPARE, load(strips, SPARE) + odds * load(strips, PULL))
    scale = 1.0 / load(strips, SUM)
    for k in range(len(shares)):
        store(shares, k, load(shares, k) * scale)
    store(strips, SPARE, load(strips, SPARE) * scale)
    log_sum = log(load(strips, SUM))
    store(strips, SUM, log_sum)
    store(strips, SPARE, log_sum - load(strips, SPARE))
    store(strips, LOG_DENSITY, load(strips, LOG_DENSITY) + log_sum)


@routine
def _share_pooled(means: np.ndarray, moments: Moments) -> None:
    """Move the one scatter of a tied pass from the centre to the means, and deal it out."""
    first, second, pulls = moments.first, moments.second, moments.pulls
    whole = 1e-300
    for k in range(len(means)):
        whole += pulls[k]
    for i in range(means.shape[1]):
        for j in range(i + 1):
            pooled = second[0, i, j]
            for k in range(len(means)):
                pooled -= means[k, i] * (pulls[k] * means[k, j] + first[k, j])
                pooled -= first[k, i] * means[k, j]
            for k in range(len(means)):
                second[k, i, j] = pooled * (pulls[k] / whole)
