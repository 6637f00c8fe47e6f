"""The silhouette (Rousseeuw, 1987): how much nearer a row is to its cluster than to the next."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from clustervet.errors import InputError
from clustervet.kernels.distances import add_cluster_sums
from clustervet.metrics.inputs import Clusters, as_clusters
from clustervet.metrics.spaces import Distances, Space
from clustervet.rows.distances import TILE_ROWS, spans
from clustervet.rows.folds import scramble
from clustervet.rows.pool import thread_map

_STRIPES_IN_FLIGHT = 32  # each holds one sum a row
_FEWEST_SAMPLED = 5  # from each cluster, so that its spread is measured too
# Sampled rows are measured against this many times as many rows, whose own error is then small.
_REFERENCE_RATIO = 4


class SilhouetteEstimate(NamedTuple):
    """The mean silhouette from a sample. `error` is its standard error about the exact score."""

    value: float
    error: float
    rows: int


def silhouette_samples(
    X: Any, labels: Any, *, metric: Any = "euclidean", **kwds: Any
) -> np.ndarray:
    """Each row's silhouette, shape (n,): NaN for noise, and 0 for a row alone in its cluster.

    `metric` is "euclidean", "manhattan", "cosine", "precomputed", or anything else that
    scikit-learn's `pairwise_distances` takes, with its `kwds`.
    """
    space = Space(X, metric, kwds)
    clusters = as_clusters(labels, space.n_rows, "The silhouette")
    scores = np.full(space.n_rows, np.nan)
    scores[clusters.order] = _exact_scores(space, clusters)
    return scores


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    **kwds: Any,
) -> float:
    """The mean silhouette of the rows that are not noise, from −1 to 1. Higher is better.

    With `sample_size`, it is the value of `silhouette_estimate`.
    """
    if sample_size is None:
        return float(np.nanmean(silhouette_samples(X, labels, metric=metric, **kwds)))
    return silhouette_estimate(
        X, labels, metric=metric, sample_size=sample_size, random_state=random_state, **kwds
    ).value


def silhouette_estimate(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int = 2000,
    random_state: Any = 0,
    **kwds: Any,
) -> SilhouetteEstimate:
    """The mean silhouette from about `sample_size` rows, drawn within clusters so none is lost."""
    if not isinstance(sample_size, int | np.integer) or sample_size < 1:
        raise InputError(f"sample_size must be a whole number above zero, not {sample_size!r}.")
    space = Space(X, metric, kwds)
    clusters = as_clusters(labels, space.n_rows, "The silhouette")
    n = len(clusters.order)
    if sample_size >= n:
        return SilhouetteEstimate(float(_exact_scores(space, clusters).mean()), 0.0, n)
    seed = int(np.random.default_rng(random_state).integers(2**62))
    keys = space.row_keys(clusters)
    sample = _draw(clusters, scramble(keys, seed), sample_size, 1)
    reference = _draw(clusters, scramble(keys, seed + 1), sample_size, _REFERENCE_RATIO)
    scores = np.split(_scores_against(space, sample, reference), sample.bounds[1:-1])
    shares = clusters.sizes / n
    # A reference row sways the others' scores about as much as it would sway the mean as a score.
    unseen = 1 - sample.sizes / clusters.sizes
    unseen += (1 - reference.sizes / clusters.sizes) / _REFERENCE_RATIO
    means = np.array([part.mean() for part in scores])
    variances = np.array([part.var() / max(len(part) - 1, 1) for part in scores])
    error = np.sqrt(np.sum(shares**2 * unseen * variances))
    return SilhouetteEstimate(float(shares @ means), float(error), len(sample.order))


def _draw(clusters: Clusters, keys: np.ndarray, size: int, ratio: int) -> Clusters:
    """The rows of each cluster with the least keys: `ratio` times its share of `size`."""
    shares = np.rint(clusters.sizes * size / len(keys)).astype(np.int64)
    counts = np.minimum(ratio * np.maximum(shares, _FEWEST_SAMPLED), clusters.sizes)
    parts = zip(clusters.members(), np.split(keys, clusters.bounds[1:-1]), counts, strict=True)
    chosen = [members[np.argpartition(own, count - 1)[:count]] for members, own, count in parts]
    return Clusters(np.concatenate(chosen), np.r_[0, np.cumsum(counts)])


def _exact_scores(space: Space, clusters: Clusters) -> np.ndarray:
    """The scores in the order of `clusters`. A symmetric distance is computed once a pair."""
    if not space.symmetric:
        return _scores_against(space, clusters, clusters)
    distances = space.between(clusters.order, clusters.order)
    bounds, sizes, codes = clusters.bounds, clusters.sizes, clusters.codes
    own, nearest, carried = np.zeros(len(codes)), np.full(len(codes), np.inf), np.zeros(len(codes))

    def against_later_rows(span: slice) -> tuple[np.ndarray, np.ndarray]:
        sums, other_sums = _stripe(distances, span, span.start, bounds)
        later = codes[span.start] + 1
        own[span] = sums[:, later - 1]
        return (sums[:, later:] / sizes[later:]).min(axis=1, initial=np.inf), other_sums

    stripes = [span for start, stop in pairwise(bounds) for span in spans(start, stop, TILE_ROWS)]
    for wave in spans(0, len(stripes), _STRIPES_IN_FLIGHT):
        results = thread_map(against_later_rows, stripes[wave])
        # `carried` holds each later row's sum over the current cluster's earlier stripes.
        for span, (nearest_later, other_sums) in zip(stripes[wave], results, strict=True):
            cluster, rest = codes[span.start], slice(span.stop, None)
            own[span] += carried[span]
            nearest[span] = np.minimum(nearest[span], nearest_later)
            carried[rest] += other_sums[rest]
            if span.stop == bounds[cluster + 1]:
                nearest[rest] = np.minimum(nearest[rest], carried[rest] / sizes[cluster])
                carried[rest] = 0.0
    return _widths(own, sizes[codes] - 1, nearest)


def _scores_against(space: Space, rows: Clusters, reference: Clusters) -> np.ndarray:
    """The scores of `rows`, from their distances to the `reference` rows of the same clusters."""
    distances, codes, sizes = (
        space.between(rows.order, reference.order),
        rows.codes,
        reference.sizes,
    )
    own, nearest = np.empty(len(codes)), np.empty(len(codes))

    def score(span: slice) -> None:
        sums, _ = _stripe(distances, span, 0, reference.bounds)
        own_cells = np.arange(len(sums)), codes[span]
        own[span] = sums[own_cells]
        sums[own_cells] = np.inf
        nearest[span] = (sums / sizes).min(axis=1)

    thread_map(score, spans(0, len(codes), TILE_ROWS))
    return _widths(own, sizes[codes] - np.isin(rows.order, reference.order), nearest)


def _stripe(
    distances: Distances, span: slice, first: int, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Distances from `span` to the others from `first` on, summed by cluster and by other."""
    sums, other_sums = np.zeros((span.stop - span.start, len(bounds) - 1)), np.zeros(bounds[-1])
    for others in spans(first, bounds[-1], distances.tile_width):
        tile = distances.tile(span, others)
        add_cluster_sums(tile, distances.squared, others.start, bounds, sums, other_sums)
    return sums, other_sums


def _widths(own_sums: np.ndarray, companions: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    own = own_sums / np.maximum(companions, 1)
    larger = np.maximum(own, nearest)
    defined = (companions > 0) & (larger > 0)
    return np.divide(nearest - own, larger, out=np.zeros_like(own), where=defined)
