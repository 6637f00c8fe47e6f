"""Whether a candidate's groups come back when its own method is run on resampled rows."""

from functools import partial

import numpy as np

from clustervet.checks.stability import Assign, bootstrap_jaccard
from clustervet.decision import mixtures
from clustervet.decision.candidates import Candidate, Search, components_of, cut_by
from clustervet.graph.dbscan import nearest_label
from clustervet.graph.partitions import Partitions
from clustervet.mixture.fit import fit_mixture
from clustervet.mixture.model import Mixture
from clustervet.mixture.table import FitTable

RESAMPLES = 10
RESAMPLED_ROWS = 2000


def stability(search: Search, candidate: Candidate, seed: int) -> np.ndarray:
    """(K,) each group's bootstrap Jaccard."""
    # A thin curve or a narrow gap needs all its rows.
    count = RESAMPLED_ROWS * (
        3 if candidate.family in ("density", "graph") and search.graph.n_columns < 4 else 1
    )
    rows = Partitions.of([candidate.labels]).some_rows(count, fewest=20)
    Z = search.space_of(candidate).Z[rows]
    if candidate.mixture:
        method = partial(_refitted, search.table_of(candidate), candidate, seed)
    else:
        method = partial(_cut_again, candidate)
    return bootstrap_jaccard(method, Z, candidate.labels[rows], n_resamples=RESAMPLES, seed=seed)


def baseline_stability(search: Search, k: int, seed: int) -> float:
    """The mean Jaccard of K-Means, on a table that holds one group."""
    Z = search.simulate_one_group(min(len(search.view.Z), RESAMPLED_ROWS // 4), [seed, 0])
    slices = Candidate(np.arange(min(k, len(Z) // 2)), "k-means", "k-means")
    method = partial(_cut_again, slices)
    return float(
        bootstrap_jaccard(method, Z, method(Z)(Z), n_resamples=RESAMPLES // 2, seed=seed).mean()
    )


def _cut_again(candidate: Candidate, Z: np.ndarray) -> Assign:
    return partial(nearest_label, Z, cut_by(candidate, Z))


def _refitted(table: FitTable, candidate: Candidate, seed: int, Z: np.ndarray) -> Assign:
    """The better of a fit from where the mixture stands and, for plain groups, a fresh one."""
    assert candidate.mixture and candidate.clusters is not None
    table, spec = table.with_rows(Z), candidate.mixture.spec
    fits = [mixtures.refit(table, spec, candidate.mixture)]
    if spec.k == candidate.k < len(Z):
        fits.append(fit_mixture(table, spec, n_starts=1, tol=mixtures.TOLERANCE, seed=seed))
    return partial(_assign, mixtures.best_of(fits), candidate.clusters)


def _assign(fit: Mixture, clusters: np.ndarray, Z: np.ndarray) -> np.ndarray:
    return np.full(len(Z), -1) if fit.failure else clusters[components_of(fit, Z)]
