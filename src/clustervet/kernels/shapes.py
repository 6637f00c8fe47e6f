"""The M-step for covariances: all 14 shapes of Celeux and Govaert (1995).

A covariance is a volume, a shape and an orientation, each Equal among components, Varying, or the
Identity. Where no closed form exists, the parts take turns, starting from their last values, so
the likelihood cannot fall.
"""

import math
from typing import NamedTuple

import numpy as np

from clustervet.kernels.algebra import change_axes, inner, invert_root, square_root_product, sweep
from clustervet.kernels.jit import routine

IDENTITY, EQUAL, VARYING = range(3)

_MOST_SWEEPS = 30


class Geometry(NamedTuple):
    """A shape's three letters, and what its M-step keeps from one call to the next."""

    volume: int
    shape: int
    orientation: int
    memory: np.ndarray  # the buffer behind `volumes` and `axes`
    volumes: np.ndarray  # (K,)
    axes: np.ndarray  # (K or 1 or 0, d, d), one axis a row
    spreads: np.ndarray  # (K + 1, d) working space
    turned: np.ndarray  # (K + 2, r, d) working space


@routine
def fit_covariances(
    geometry: Geometry, counts: np.ndarray, scatters: np.ndarray, rounds: int, out: np.ndarray
) -> None:
    """Write the covariances that best fit `scatters` (K, r, d). NaN marks a failure."""
    n_components, _, d = scatters.shape
    spreads, turned, axes = geometry.spreads, geometry.turned, geometry.axes
    if geometry.orientation == IDENTITY:
        for k in range(n_components):
            for j in range(d):
                spreads[k, j] = scatters[k, 0, j]
        _fit_variances(geometry, counts, rounds)
        for k in range(n_components):
            for j in range(d):
                out[k, 0, j] = spreads[k, j]
        return
    if len(axes) == 0:
        _fit_without_axes(geometry, counts, scatters, rounds, out)
        return

    shared = geometry.orientation == EQUAL
    for k in range(n_components):
        change_axes(scatters[k], axes[0 if shared else k], spreads[k], turned[k])
        for j in range(d):
            spreads[k, j] = j
        for _ in range(0 if shared else _MOST_SWEEPS):
            if not sweep(turned[k : k + 1], spreads[k : k + 1], axes[k]):
                break
    for remaining in range(rounds if shared else 0, -1, -1):
        for k in range(n_components):
            for j in range(d):
                spreads[k, j] = turned[k, j, j]
        _fit_variances(geometry, counts, rounds)
        if remaining:
            for k in range(n_components):
                for j in range(d):
                    spreads[k, j] = counts[k] / spreads[k, j]
            sweep(turned[:n_components], spreads, axes[0])
    for k in range(n_components):
        own = axes[0 if shared else k]
        for i in range(d):
            for j in range(i + 1):
                value = 0.0
                for m in range(d):
                    value += own[m, i] * spreads[k, m] * own[m, j]
                out[k, i, j] = out[k, j, i] = value


@routine
def _fit_variances(geometry: Geometry, counts: np.ndarray, rounds: int) -> None:
    """Replace `geometry.spreads`, the scatters along fixed axes, by the best variances."""
    volumes, spreads = geometry.volumes, geometry.spreads
    n_components, d = len(volumes), spreads.shape[1]
    if geometry.shape == VARYING:
        if geometry.volume == EQUAL:
            for k in range(n_components):
                log_volume = 0.0
                for j in range(d):
                    log_volume += math.log(spreads[k, j])
                volumes[k] = math.exp(log_volume / d)
            common = _average(volumes, counts)
            for k in range(n_components):
                for j in range(d):
                    spreads[k, j] *= common / volumes[k]
        return
    inverse_shape = spreads[n_components]
    for _ in range(rounds if geometry.volume == VARYING else 1):
        for j in range(d):
            pooled = count = 0.0
            for k in range(n_components):
                pooled += counts[k] * spreads[k, j] / volumes[k]
                count += counts[k]
            inverse_shape[j] = count / pooled if geometry.shape == EQUAL else 1.0
        for k in range(n_components):
            volumes[k] = inner(spreads[k], inverse_shape) / d
    common = _average(volumes, counts)
    for k in range(n_components):
        if geometry.volume == EQUAL:
            volumes[k] = common
        for j in range(d):
            spreads[k, j] = volumes[k] / inverse_shape[j]


@routine
def _fit_without_axes(
    geometry: Geometry, counts: np.ndarray, scatters: np.ndarray, rounds: int, out: np.ndarray
) -> None:
    """EEE, VEE, EVV and VVV, where shape and orientation go together as one matrix."""
    n_components, d, _ = scatters.shape
    volumes = geometry.volumes
    pooled, factor, precision = geometry.turned[0], geometry.turned[1], geometry.turned[2]
    common = 1.0
    if geometry.shape == EQUAL:
        count = 0.0
        for k in range(n_components):
            count += counts[k]
        for _ in range(rounds if geometry.volume == VARYING else 1):
            for i in range(d):
                for j in range(d):
                    pooled[i, j] = 0.0
                for k in range(n_components):
                    weight = counts[k] / (count * volumes[k])
                    for j in range(d):
                        pooled[i, j] += weight * scatters[k, i, j]
            if geometry.volume == VARYING:
                definite = not math.isnan(invert_root(pooled, d, factor))
                square_root_product(factor, d, precision)
                for k in range(n_components):
                    trace = 0.0 if definite else math.nan
                    for i in range(d):
                        trace += inner(precision[i], scatters[k, i])
                    volumes[k] = trace / d
    elif geometry.volume == EQUAL:
        for k in range(n_components):
            volumes[k] = math.exp(-2.0 * invert_root(scatters[k], d, factor) / d)
        common = _average(volumes, counts)
    for k in range(n_components):
        source = pooled if geometry.shape == EQUAL else scatters[k]
        scale = volumes[k] if geometry.shape == EQUAL else common / volumes[k]
        for i in range(d):
            for j in range(d):
                out[k, i, j] = scale * source[i, j]


@routine
def _average(values: np.ndarray, counts: np.ndarray) -> float:
    weighted = count = 0.0
    for k in range(len(values)):
        weighted += counts[k] * values[k]
        count += counts[k]
    return weighted / count
