"""The search over mixtures: K grows while it pays, and then components are joined and split."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from clustervet.mixture.fit import fit_mixture, search_mixtures
from clustervet.mixture.model import Mixture
from clustervet.mixture.posterior import Priors
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.starts import Start, pool_components, split_component, widest_components
from clustervet.mixture.table import FitTable
from clustervet.mixture.variational import fit_variational

FITTED_ROWS = 2000
TOLERANCE = 1e-3
MOST_STEPS = 60
FEWEST_MEMBERS = 4  # fewer rows are outliers, not a group
_GRIDS = (range(1, 5), range(5, 7), range(7, 9))
_ROWS_A_COMPONENT = 8  # on average, at the least
_MOST_COMPONENTS = 64
_MOST_MOVES = 5
_WIDEST_FULL = 10  # columns; in more, Student-t components stand in for full Gaussian ones


def best_of(fits: Iterable[Mixture]) -> Mixture:
    return min(fits, key=lambda fit: fit.bic)


def first_fits(table: FitTable) -> list[Mixture]:
    """A few unlike shapes. The others add little to the pool, and take longer."""
    if table.n_columns == 1:
        return search_grid(table, ["EII", "VII"])
    full = ["VVV"] * (table.n_rows >= table.n_columns**2)
    gaussian = ["VVI", "VEE", *full[: table.n_columns <= _WIDEST_FULL]]
    return search_grid(table, gaussian) + search_grid(table, ["EEE", *full], student=True)


def has_many_components(fits: Sequence[Mixture]) -> bool:
    return best_of(fits).k >= _GRIDS[-1][0]


def extended(table: FitTable, fits: list[Mixture], starts: Sequence[np.ndarray]) -> list[Mixture]:
    """`fits`, with larger and noisy ones. `starts` are labels with many groups, by ascending K."""
    fits = fits + _search_beyond(table, best_of(fits), starts if has_many_components(fits) else [])
    if not (best := best_of(fits)).failure:
        fits.append(refit(table, replace(best.spec, student=False, noise=True), best))
    return list({fit.spec: fit for fit in sorted(fits, key=lambda fit: -fit.bic)}.values())


def search_grid(table: FitTable, shapes: Sequence[str], student: bool = False) -> list[Mixture]:
    """Each shape at K = 1, 2, ..., for as long as one of the two largest K is its best."""
    fits: list[Mixture] = []
    for grid in _GRIDS:
        sizes = [k for k in grid if k <= max(2, table.n_rows // _ROWS_A_COMPONENT)]
        fits += search_mixtures(
            table,
            sizes,
            shapes,
            student=student,
            known=fits,
            n_starts=2,
            tol=TOLERANCE,
            max_iter=MOST_STEPS,
        )
        best = {shape: best_of(f for f in fits if f.spec.shape == shape) for shape in shapes}
        shapes = [shape for shape in shapes if best[shape].k >= grid[-1] - 1]
    return fits


def _search_beyond(table: FitTable, best: Mixture, starts: Sequence[np.ndarray]) -> list[Mixture]:
    """Fits of `best`'s kind from labels with many groups, which defeat any random start."""
    most = min(_MOST_COMPONENTS, table.n_rows // _ROWS_A_COMPONENT)
    fits = [best]
    for labels in starts:
        if best_of(fits).k < fits[-1].k / 2:
            break
        if _GRIDS[-1][-1] < (k := int(labels.max()) + 1) <= most:
            fits.append(refit(table, replace(best.spec, k=k), labels))
    for _ in range(_MOST_MOVES):
        best = best_of(fits)
        if best.failure or best.k < _GRIDS[0][-1]:
            break
        widest = widest_components(best, table.variances)[0]
        moves = [_joined(best), split_component(best, widest, table.variances)]
        fits += [refit(table, replace(best.spec, k=len(move.weights)), move) for move in moves]
        if best_of(fits) is best:
            break
    return fits[1:]


def refit(table: FitTable, spec: MixtureSpec, start: object) -> Mixture:
    return fit_mixture(table, spec, start=start, tol=TOLERANCE, max_iter=MOST_STEPS)


def prune(table: FitTable, Z: np.ndarray, offered: int) -> tuple[Mixture, list[float]]:
    """What a variational fit leaves of `offered` components, and all their weights."""
    # The usual prior expects each group to be as wide as the table, which prunes real ones.
    width = np.atleast_2d(np.cov(Z.T)) / offered ** (2 / Z.shape[1]) + 1e-6 * np.eye(Z.shape[1])
    priors = Priors(mean_precision=0.01, covariance=width)
    posterior = fit_variational(table, offered, priors=priors, tol=TOLERANCE, max_iter=MOST_STEPS)
    return posterior.as_mixture(), sorted(posterior.weights.tolist(), reverse=True)


def _joined(fit: Mixture) -> Start:
    """`fit` with the two components pooled that lose least by it."""
    first, second = np.triu_indices(fit.k, 1)
    pooled = weights, _, covariances = pool_components(fit, first, second)
    costs = fit.weights * (np.linalg.slogdet(fit.covariances)[1] / 2 - np.log(fit.weights))
    joint = weights * (np.linalg.slogdet(covariances)[1] / 2 - np.log(weights))
    pair = np.argmin(joint - costs[first] - costs[second])
    weights, means, covariances = (
        np.concatenate([np.delete(old, [first[pair], second[pair]], axis=0), new[[pair]]])
        for old, new in zip((fit.weights, fit.means, fit.covariances), pooled, strict=True)
    )
    return Start(weights, means, covariances, fit.dof, fit.noise_weight)
