"""The M-step for covariances: all 14 shapes of Celeux and Govaert (1995).

A covariance is a volume, a shape and an orientation, each Equal among components, Varying, or the
Identity. Where no closed form exists, the parts take turns, starting from their last values, so
the likelihood cannot fall.
"""

import math
from typing import Any

import numpy as np

from clustervet.kernels.algebra import change_axes, inner, invert_root, square_root_product, sweep
from clustervet.kernels.gaussian.records import (
    EQUAL,
    VARYING,
    Geometry,
    components_in,
    geometry_in,
    moments_in,
)
from clustervet.kernels.jit import routine
from clustervet.kernels.linking import FLOATS, INTEGER, INTEGERS, part

_MOST_SWEEPS = 30

# Each writes the covariances that best fit the summary's scatters. NaN marks a failure.
_shape_part = part(INTEGERS, FLOATS, FLOATS, INTEGER)


@_shape_part
def fit_diagonal(block: Any, parameters: Any, statistics: Any, rounds: int) -> float:
    """The six shapes whose axes are the columns."""
    geometry, summary = geometry_in(block, parameters), moments_in(block, statistics)
    out = components_in(block, parameters).covariances
    n_components, _, d = out.shape
    for k in range(n_components):
        for j in range(d):
            geometry.spreads[k, j] = summary.second[k, 0, j]
    _fit_variances(geometry, summary.counts, rounds)
    for k in range(n_components):
        for j in range(d):
            out[k, 0, j] = geometry.spreads[k, j]
    return 0.0


@_shape_part
def fit_with_axes(block: Any, parameters: Any, statistics: Any, rounds: int) -> float:
    """EVE, VVE, EEV and VEV, where only one of shape and orientation varies."""
    geometry, summary = geometry_in(block, parameters), moments_in(block, statistics)
    counts, scatters = summary.counts, summary.second
    out = components_in(block, parameters).covariances
    n_components, _, d = scatters.shape
    spreads, turned, axes = geometry.spreads, geometry.turned, geometry.axes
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
    return 0.0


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


@_shape_part
def fit_without_axes(block: Any, parameters: Any, statistics: Any, rounds: int) -> float:
    """EEE, VEE, EVV and VVV, where shape and orientation go together as one matrix."""
    geometry, summary = geometry_in(block, parameters), moments_in(block, statistics)
    counts, scatters = summary.counts, summary.second
    out = components_in(block, parameters).covariances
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
    return 0.0


@routine
def _average(values: np.ndarray, counts: np.ndarray) -> float:
    weighted = count = 0.0
    for k in range(len(values)):
        weighted += counts[k] * values[k]
        count += counts[k]
    return weighted / count
