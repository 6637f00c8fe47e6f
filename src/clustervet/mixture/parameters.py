"""Parameters as plain arrays, and the priors on them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from clustervet.mixture.columns import ColumnTypes, measurements


class Start(NamedTuple):
    """Groups for a first M-step to fit. A start serves any shape with the same K.

    `means` and `covariances` cover the d measurements. `discrete` has a matrix (K, any) for each
    other type of column: the probabilities of the levels, column after column, or the mean counts.
    Where one is absent, every group starts as the whole table.
    """

    weights: np.ndarray  # (K,)
    means: np.ndarray  # (K, d)
    covariances: np.ndarray  # (K, d, d), or diagonals (K, 1, d)
    dof: float = math.inf
    noise_weight: float = 0.0
    includes_rounding: bool = True  # whether the covariances already have the rounding variance
    discrete: Mapping[str, np.ndarray] = {}
    columns: ColumnTypes | None = None  # None if all are measurements

    @property
    def column_types(self) -> ColumnTypes:
        return self.columns or measurements(self.means.shape[1])

    def take(self, components: np.ndarray | list[int]) -> "Start":
        """A copy that has these components, in this order."""
        return self._replace(
            weights=self.weights.take(components),
            means=self.means.take(components, 0),
            covariances=self.covariances.take(components, 0),
            discrete={name: part.take(components, 0) for name, part in self.discrete.items()},
        )


def bare_start(weights: np.ndarray, columns: ColumnTypes, noise_weight: float = 0.0) -> Start:
    """Weights alone, for the families to add to."""
    k, typed = len(weights), columns if columns.has_discrete else None
    return Start(
        weights, np.empty((k, 0)), np.empty((k, 0, 0)), math.inf, noise_weight, columns=typed
    )


class Priors(NamedTuple):
    """The priors of a variational fit. What is None is taken from the data."""

    process: bool = True  # a Dirichlet process; otherwise a finite Dirichlet
    concentration: float | None = None  # α₀; by default 1/K
    full: bool = True  # priors on the components too; otherwise they are point estimates
    mean_precision: float | None = None  # κ₀; by default 1
    mean: np.ndarray | None = None  # (d,); by default the measurements' mean
    dof: float | None = None  # ν₀; by default d
    covariance: np.ndarray | None = None  # S₀ (d, d), the inverse scale; by default the table's
    level_concentration: float = 1.0  # the Dirichlet's parameter for each level of a category
    rate_shape: float = 1.0  # of the Gamma on each mean count, whose own mean is the column's
