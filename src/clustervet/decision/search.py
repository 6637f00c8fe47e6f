"""Searching the mixtures: a grid, a range of K that grows while its end wins, then local moves."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from clustervet.mixture.fit import fit_mixture, search_mixtures
from clustervet.mixture.model import Mixture
from clustervet.mixture.spec import SHAPES, MixtureSpec
from clustervet.mixture.starts import Start, pool_components, split_component, widest_components
from clustervet.mixture.table import FitTable
from clustervet.rows.pool import thread_map

GRID_TOP = 9
MOST_COMPONENTS = 80
ROWS_A_COMPONENT = 6  # on average, at the least
GROWTH = 1.35
TOLERANCE = 1e-4
MOVES_TRIED = 2


def best_of(fits: Iterable[Mixture]) -> Mixture:
    return min(fits, key=lambda fit: fit.bic)


def search(
    Z: np.ndarray, islands: np.ndarray, seed: int, needed: Sequence[int] = ()
) -> list[Mixture]:
    """The best fit of each model tried on `Z` (n, d). `islands` are labels to start from.

    Sizes in `needed` are always tried.
    """
    table = FitTable(Z)
    most = max(2, min(MOST_COMPONENTS, len(Z) // ROWS_A_COMPONENT))
    shapes = SHAPES if Z.shape[1] > 1 else SHAPES[:2]
    fits: list[Mixture] = []

    def add(sizes: Iterable[int], shapes: Iterable[str], **family: bool) -> None:
        fits.extend(
            search_mixtures(table, sizes, shapes, tol=TOLERANCE, known=fits, seed=seed, **family)
        )

    top = min(GRID_TOP, most)
    add(range(1, top + 1), shapes)
    if 0 < islands.max() < most:
        specs = [MixtureSpec(islands.max() + 1, shape) for shape in _leading_shapes(fits, shapes)]
        fits += thread_map(
            lambda spec: fit_mixture(table, spec, start=islands, tol=TOLERANCE), specs
        )
    while best_of(fits).k >= top - 1 and top < most:
        top = min(most, round(top * GROWTH))
        add([top], _leading_shapes(fits, shapes))
    if missing := set(needed) - {fit.k for fit in fits}:
        add(missing, _leading_shapes(fits, shapes))
    best_k = best_of(fits).k
    sizes = {fit.k for fit in fits if fit.k <= best_k} | set(needed)
    sizes = {k for k in sizes if k <= GRID_TOP or k >= max(sizes) / GROWTH**3 or k in needed}
    leading = _leading_shapes(fits, shapes)
    add(sizes, leading, student=True)
    add(sizes, leading, noise=True)
    fits += _walk(table, best_of(fits), most)
    ranked = sorted(fits, key=lambda fit: fit.bic, reverse=True)
    return list({fit.spec: fit for fit in ranked}.values())[::-1]


def _leading_shapes(fits: list[Mixture], shapes: tuple[str, ...]) -> list[str]:
    """The best two so far, with the plainest and the richest, which later fits may prefer."""
    ranked = dict.fromkeys(fit.spec.shape for fit in sorted(fits, key=lambda fit: fit.bic))
    wanted = {*list(ranked)[:2], "EEI", "EEE", "VVV"}
    return [shape for shape in shapes if shape in wanted]


def _walk(table: FitTable, fit: Mixture, most: int) -> list[Mixture]:
    """Join or split components while BIC improves. Many groups defeat any fixed set of starts."""
    tried: list[Mixture] = []

    def climb(start: Start) -> Mixture:
        return fit_mixture(
            table, replace(fit.spec, k=len(start.weights)), start=start, tol=TOLERANCE
        )

    for _ in range(most):
        starts = [_joined(fit, *pair) for pair in _closest_pairs(fit)[:MOVES_TRIED]]
        if fit.k < most:
            widest = widest_components(fit, table.variances)[:MOVES_TRIED]
            starts += [split_component(fit, index, table.variances) for index in widest]
        tried += thread_map(climb, starts)
        if not tried or best_of(tried).bic >= fit.bic:
            break
        fit = best_of(tried)
    return tried


def _closest_pairs(fit: Mixture) -> list[tuple[int, int]]:
    """Pairs of components, from the one that loses least by becoming a single Gaussian."""
    first, second = np.triu_indices(fit.k, 1)
    weights, _, covariances = pool_components(fit, first, second)
    costs = fit.weights * (np.linalg.slogdet(fit.covariances)[1] / 2 - np.log(fit.weights))
    joint = weights * (np.linalg.slogdet(covariances)[1] / 2 - np.log(weights))
    return [(first[i], second[i]) for i in np.argsort(joint - costs[first] - costs[second])]


def _joined(fit: Mixture, first: int, second: int) -> Start:
    pooled = pool_components(fit, np.array([first]), np.array([second]))
    parts = zip((fit.weights, fit.means, fit.covariances), pooled, strict=True)
    weights, means, covariances = (
        np.concatenate([np.delete(old, [first, second], axis=0), new]) for old, new in parts
    )
    return Start(weights, means, covariances, fit.dof, fit.noise_weight)
