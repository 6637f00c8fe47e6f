"""What every index does first: check the table, and sort the rows into clusters."""

from typing import Any, NamedTuple

import numpy as np

from clustervet.errors import InputError
from clustervet.rows.memory import ArrayRows, as_rows

_SAFE_EXPONENT = 100  # squares and sums of numbers within 2^±100 stay far inside float64


class UndefinedIndexError(InputError):
    """The labels admit no value of this index. The message gives the reason."""


class Clusters(NamedTuple):
    """Rows grouped by cluster: cluster c is `order[bounds[c]:bounds[c + 1]]`."""

    order: np.ndarray  # (clustered rows,) positions in the table
    bounds: np.ndarray  # (clusters + 1,)

    @classmethod
    def of(cls, codes: np.ndarray) -> "Clusters":
        """From codes 0…K−1, with −1 for noise."""
        small = codes.astype(np.min_scalar_type(-1 - int(codes.max(initial=0))))  # radix sorts
        order = np.argsort(small, kind="stable")[np.count_nonzero(codes < 0) :]
        return cls(order, np.r_[0, np.cumsum(np.bincount(codes + 1)[1:])])

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.bounds)

    @property
    def codes(self) -> np.ndarray:
        """The cluster of each row of `order`."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def members(self) -> list[np.ndarray]:
        return np.split(self.order, self.bounds[1:-1])


def encode_labels(labels: Any) -> tuple[np.ndarray, list[Any]]:
    """Codes 0…K−1 for labels of any kind, and the sorted label that each code stands for.

    Noise gets −1: that is the label −1, as a number or as text, or a missing label.
    """
    if isinstance(labels, np.ma.MaskedArray):
        labels = np.where(np.ma.getmaskarray(labels), np.array(None), labels.data)
    array = np.asarray(labels)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"Expected one label a row, but the labels have shape {array.shape}.")
    if array.dtype.kind == "i" and len(array) and -1 <= array.min() <= array.max() < len(array):
        codes = array.astype(np.int64) + 1  # the usual labels need no sorting
        found = np.arange(-1, codes.max())
        real = (np.bincount(codes) > 0) & (found != -1)
    else:
        import pandas as pd

        if array.dtype.kind in "US":  # in a list of text, NumPy has spelt NaN out
            array = np.asarray(labels, dtype=object).ravel()
        codes, found = pd.factorize(array, sort=True)
        real = np.array([name not in (-1, "-1") for name in found.tolist()], dtype=bool)
    renumbered = np.r_[np.where(real, np.cumsum(real) - 1, -1), -1]
    return renumbered[codes], found[real].tolist()


def as_clusters(labels: Any, n_rows: int, index: str) -> Clusters:
    """The clusters of `labels`, if `index` is defined for them."""
    codes, names = encode_labels(labels)
    if len(codes) != n_rows:
        raise InputError(f"There are {len(codes)} labels for {n_rows} rows.")
    if len(names) < 2:
        raise UndefinedIndexError(
            f"{index} is undefined: it compares clusters, and the labels hold {len(names)} "
            "(noise is not a cluster)."
        )
    clusters = Clusters.of(codes)
    if len(clusters.order) == len(names):
        raise UndefinedIndexError(f"{index} is undefined: every row is a cluster of its own.")
    return clusters


def as_matrix(data: Any) -> np.ndarray:
    """`data` as a 2D array of numbers, not copied where it is one already."""
    rows = as_rows(data)
    if not rows.n_columns:
        raise InputError("The data has no columns.")
    return rows.values if isinstance(rows, ArrayRows) else rows.sample(rows.n_rows).values


def finite_rows(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """A float64 copy of those rows. Extreme units are rescaled exactly, which no index sees."""
    points = values.take(positions, axis=0).astype(np.float64, copy=False)
    largest = max(points.max(), -points.min())
    if not np.isfinite(largest):
        row = positions[~np.isfinite(points).all(axis=1)].min()
        raise InputError(
            f"Row {row} has a missing or infinite value, so it has no distances. "
            "Fill it in, or label the row -1 to leave it out."
        )
    exponent = int(np.frexp(largest)[1])
    return np.ldexp(points, -exponent) if abs(exponent) > _SAFE_EXPONENT else points
