"""A table under a metric: the source of the silhouette's tiles of distances."""

from typing import Any, NamedTuple

import numpy as np

from clustervet.errors import InputError
from clustervet.metrics.inputs import Clusters, as_matrix, finite_rows
from clustervet.rows.distances import TILE_OTHERS, Tile, manhattan_tiles, squared_tiles
from clustervet.rows.folds import content_keys

_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
_BORROWED_TILE_OTHERS = 16384  # wide enough to repay scikit-learn's checks on each call


class Distances(NamedTuple):
    tile: Tile
    squared: bool = False  # the tiles hold squares, whose roots are still to be taken
    tile_width: int = TILE_OTHERS


class Space:
    """Distances among the rows of `X`, up to one positive factor."""

    def __init__(self, X: Any, metric: Any, options: dict[str, Any]) -> None:
        self._sparse = hasattr(type(X), "tocsr")
        self._values = X.tocsr() if self._sparse else as_matrix(X)
        self._metric, self._options = _ALIASES.get(metric, metric), options
        self.n_rows = self._values.shape[0]
        self.symmetric = isinstance(metric, str) and metric != "precomputed"
        if metric == "precomputed":
            _require_distance_matrix(self._values)

    def between(self, rows: np.ndarray, others: np.ndarray) -> Distances:
        """The distances from the rows at one array of positions to those at another."""
        if self._metric == "precomputed":
            return Distances(self._looked_up(rows, others))
        if (
            self._sparse
            or self._options
            or self._metric not in ("euclidean", "manhattan", "cosine")
        ):
            return Distances(self._borrowed(rows, others), tile_width=_BORROWED_TILE_OTHERS)
        points = finite_rows(self._values, rows if rows is others else np.r_[rows, others])
        if self._metric == "cosine":  # half the squared distance between unit vectors
            lengths = np.linalg.norm(points, axis=1, keepdims=True)
            if not lengths.all():  # a row of zeros has no direction: follow scikit-learn's rule
                return Distances(self._borrowed(rows, others), tile_width=_BORROWED_TILE_OTHERS)
            points /= lengths
        pair = (points, points) if rows is others else np.split(points, [len(rows)])
        if self._metric == "manhattan":
            return Distances(manhattan_tiles(*pair))
        return Distances(squared_tiles(*pair), squared=self._metric == "euclidean")

    def row_keys(self, clusters: Clusters) -> np.ndarray:
        """A distinct uint64 for each row of `clusters.order`, that follows what the row holds."""
        if self._sparse or self._metric == "precomputed":  # columns may move with the rows
            content = np.asarray(abs(self._values).sum(axis=1), dtype=np.float32).reshape(-1, 1)
        else:
            content = self._values
        keys = content_keys(content)[clusters.order]
        # Number the copies of a row, so that a sample takes them one by one.
        for own in np.split(keys, clusters.bounds[1:-1]):
            ranked = np.sort(own)
            if (ranked[1:] == ranked[:-1]).any():
                own[np.argsort(own)] += np.arange(len(own), dtype=np.uint64)
        return keys

    def _looked_up(self, rows: np.ndarray, others: np.ndarray) -> Tile:
        def tile(these: slice, those: slice) -> np.ndarray:
            return np.ascontiguousarray(self._values[rows[these, None], others[those]], np.float64)

        return tile

    def _borrowed(self, rows: np.ndarray, others: np.ndarray) -> Tile:
        from sklearn.metrics import pairwise_distances

        left, right, options = self._values[rows], self._values[others], dict(self._options)
        # These two scale by the whole table, which no single tile sees.
        if self._metric == "seuclidean" and "V" not in options:
            options["V"] = np.var(right, axis=0, ddof=1)
        if self._metric == "mahalanobis" and "VI" not in options:
            options["VI"] = np.linalg.inv(np.atleast_2d(np.cov(right.T)))

        def tile(these: slice, those: slice) -> np.ndarray:
            try:
                found = pairwise_distances(left[these], right[those], self._metric, **options)
            except ValueError as error:
                raise InputError(f"The distances cannot be computed: {error}") from error
            found[rows[these, None] == others[those]] = 0
            if not np.isfinite(found).all():
                raise InputError(f"The metric {self._metric!r} is undefined for some rows.")
            return np.ascontiguousarray(found, np.float64)

        return tile


def _require_distance_matrix(matrix: Any) -> None:
    if not isinstance(matrix, np.ndarray) or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"Precomputed distances must be dense and square, not {matrix.shape}.")
    least, largest = matrix.min(initial=0), matrix.max(initial=0)
    if not (least >= 0 and np.isfinite(largest)):
        raise InputError("Precomputed distances must be finite and not negative.")
    if np.diagonal(matrix).max(initial=0) > 1e-6 * largest:
        raise InputError("Precomputed distances must be zero on the diagonal.")
