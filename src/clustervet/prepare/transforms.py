"""Scaling, and a shifted logarithm for skewed columns."""

from dataclasses import dataclass, replace

import numpy as np

# From barely bent to a logarithm whose pole almost touches the most extreme row.
CURVATURES = 2.0 ** np.arange(-2, 14, 1.5)
SMALLEST_GAIN = 0.02  # log-likelihood per row, below which a transform is not worth explaining
_JUDGED_CELLS, _FEWEST_JUDGED_ROWS = 30_000, 200


@dataclass(frozen=True)
class Transform:
    """Per column: `u = (x - edge) / unit`, then `log(1 + curvature * u)`, then standardising.

    A negative unit mirrors a column that leans left. Curvature 0 leaves the column straight.
    Beyond the edge the curve goes on as a line, so that every new value has an image.
    """

    edge: np.ndarray
    unit: np.ndarray
    curvature: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    def apply(self, X: np.ndarray) -> np.ndarray:
        u, bent = X - self.edge, self.curvature > 0
        u /= self.unit
        v = u[:, bent] * self.curvature[bent]
        u[:, bent] = np.log1p(np.maximum(v, 0)) + np.minimum(v, 0)
        u -= self.centre
        u /= self.scale
        return u

    def invert(self, Z: np.ndarray) -> np.ndarray:
        u, bent = Z * self.scale + self.centre, self.curvature > 0
        u[:, bent] = np.expm1(np.minimum(u[:, bent], 50)) / self.curvature[bent]
        return u * self.unit + self.edge

    def log_slopes(self, X: np.ndarray) -> np.ndarray:
        """Each row's log Jacobian, which makes likelihoods under two transforms comparable."""
        bends = np.where(self.curvature > 0, self.curvature, 1)
        flattening = np.log1p(np.maximum((X - self.edge) / self.unit * self.curvature, 0))
        return np.log(np.abs(bends / self.unit / self.scale)).sum() - flattening.sum(axis=1)

    def stretched(self, steps: np.ndarray) -> np.ndarray:
        """The length that each column's step has once transformed, at the column's centre."""
        middle = self.invert(np.zeros((1, len(steps))))
        return np.abs(self.apply(middle + steps / 2) - self.apply(middle - steps / 2))[0]

    def take(self, columns: np.ndarray) -> "Transform":
        return Transform(*(part[columns] for part in vars(self).values()))


def standardising(X: np.ndarray) -> Transform:
    return _with_unit_variance(X, X.mean(axis=0), _deviations(X), np.zeros(X.shape[1]))


def centring(X: np.ndarray) -> Transform:
    """One scale for all the columns, so that their relative sizes stay."""
    zeros, unit = np.zeros(X.shape[1]), np.sqrt(X.var(axis=0).mean())
    return Transform(X.mean(axis=0), zeros + unit, zeros, zeros, zeros + 1)


def unskewing(X: np.ndarray, free: np.ndarray) -> Transform:
    """Bend each `free` column of the shuffled rows `X` to be as normal as it can."""
    edge, unit, curvature = X.mean(axis=0), _deviations(X), np.zeros(X.shape[1])
    judged = X[: max(_FEWEST_JUDGED_ROWS, _JUDGED_CELLS // max(X.shape[1], 1))]
    Z, least_gain = (judged - edge) / unit, max(np.log(len(X)) / len(judged), SMALLEST_GAIN)
    skew = (Z * Z * Z).mean(axis=0)
    columns = np.flatnonzero(free & (skew**2 > 6 * least_gain))  # it gains about skew² / 12
    lean = np.sign(skew[columns])
    ends = lean * (X[:, columns] * lean).min(axis=0)
    u = (judged[:, columns] - ends) / (lean * unit[columns])
    best = least_gain - 0.5 * np.log(u.var(axis=0) + 1e-300)
    for bend in CURVATURES:
        logs = np.log1p(bend * u)
        value = np.log(bend) - logs.mean(axis=0) - 0.5 * np.log(logs.var(axis=0) + 1e-14)
        curvature[columns[value > best]] = bend
        best = np.maximum(value, best)
    bent = curvature[columns] > 0
    edge[columns[bent]] = ends[bent]
    unit[columns[bent]] *= lean[bent]
    return _with_unit_variance(X, edge, unit, curvature)


def _deviations(X: np.ndarray) -> np.ndarray:
    deviations = X.std(axis=0)
    return np.where(deviations > 0, deviations, 1.0)


def _with_unit_variance(
    X: np.ndarray, edge: np.ndarray, unit: np.ndarray, curvature: np.ndarray
) -> Transform:
    bare = Transform(edge, unit, curvature, np.zeros_like(edge), np.ones_like(edge))
    values = bare.apply(X)
    # A few far cells must not shrink the rest of their column to a point.
    tail = len(X) // 200
    ordered = np.sort(values, axis=0)
    low, high = ordered[tail], ordered[-1 - tail]
    is_dead = low == high
    values = np.clip(values, np.where(is_dead, -np.inf, low), np.where(is_dead, np.inf, high))
    # A column that hardly ever varies would be all outliers at unit variance.
    scale = _deviations(values) * np.where(is_dead, np.sqrt(len(X)), 1)
    return replace(bare, centre=values.mean(axis=0), scale=scale * np.sign(unit))
