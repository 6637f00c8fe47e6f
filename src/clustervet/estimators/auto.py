"""`select` as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from clustervet.api.select import select
from clustervet.tables.opening import is_stored


class AutoCluster(ClusterMixin, BaseEstimator):
    """Clusters with no settings to tune. The number of groups is found, and may be one.

    Parameters
    ----------
    k, columns, exclude, scale
        As for `select`.
    random_state
        The seed. It is fixed by default, so that a fit can be repeated.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's group, or -1 for noise.
    n_clusters_ : int
    structure_ : {"separated", "overlapping", "none"}
    confidence_ : {"high", "medium", "low"}
    selection_ : Selection
        The whole result, with its evidence, its alternatives and its report.
    """

    def __init__(
        self,
        k: Any = None,
        *,
        columns: Any = None,
        exclude: Any = None,
        scale: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.k = k
        self.columns = columns
        self.exclude = exclude
        self.scale = scale
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the groups in `X`: any table that `select` takes."""
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        X = self._checked(X, reset=True)
        found = select(
            X, columns=self.columns, exclude=self.exclude, k=self.k, scale=self.scale, seed=seed
        )
        self.selection_, self.labels_ = found, found.labels
        self.n_clusters_, self.structure_ = found.k, found.structure
        self.confidence_ = found.confidence
        self.n_features_in_ = len(found.table_columns)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each new row's group, or -1. It warns if the rows have drifted."""
        check_is_fitted(self)
        return self.selection_.predict(self._checked(X, reset=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked(self, X: Any, reset: bool) -> Any:
        """Arrays by scikit-learn's rules. Files and dataframes may hold text, so they are ours."""
        if is_stored(X) or np.ma.isMaskedArray(X):
            return X
        if hasattr(X, "columns"):
            return validate_data(self, X, skip_check_array=True) if reset else X
        fewest = 2 if reset else 1
        return validate_data(
            self, X, reset=reset, ensure_all_finite="allow-nan", ensure_min_samples=fewest
        )
