"""Scaling, and a shifted logarithm for skewed columns. Neither depends on units or offsets."""

from dataclasses import dataclass, replace

import numpy as np

# From barely bent to a logarithm whose pole almost touches the most extreme row.
CURVATURES = 2.0 ** np.arange(-3, 14)
SMALLEST_GAIN = 0.02  # nats a row, below which a transform is not worth explaining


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
        u, bent = (X - self.edge) / self.unit, self.curvature > 0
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


def straightened(X: np.ndarray) -> Transform:
    """Standardising alone."""
    return _standardising(X, X.mean(axis=0), X.std(axis=0), np.zeros(X.shape[1]))


def unskewing(X: np.ndarray, labels: np.ndarray, free: np.ndarray) -> Transform:
    """Bend each `free` column to be as normal as it can within the groups in `labels`.

    Skew that comes from the groups themselves is thereby left alone. Rows labelled -1 are ignored.
    """
    kept = labels >= 0
    members = (labels[kept] == np.unique(labels[kept])[:, None]).astype(float)
    sizes, n = members.sum(axis=1, keepdims=True), kept.sum()

    def merit(values: np.ndarray) -> np.ndarray:
        squares = members @ values**2 - (members @ values) ** 2 / sizes
        # Each group borrows a few rows' worth of the pooled variance, lest a tiny one collapse.
        variances = (squares + 5 * squares.sum(axis=0) / n) / (sizes + 5)
        return -0.5 * (sizes * np.log(np.maximum(variances, 1e-14))).sum(axis=0)

    edge, unit, curvature = X.mean(axis=0), X.std(axis=0), np.zeros(X.shape[1])
    best = merit((X[kept] - edge) / unit) + max(np.log(n), SMALLEST_GAIN * n)
    for end, step in ((X.min(axis=0), unit), (X.max(axis=0), -unit)):
        u = (X[kept] - end) / step
        for bend in CURVATURES:
            logs = np.log1p(bend * u)
            value = merit(logs) + n * np.log(bend) - logs.sum(axis=0)
            wins = (value > best) & free
            best, curvature = np.where(wins, value, best), np.where(wins, bend, curvature)
            edge, unit = np.where(wins, end, edge), np.where(wins, step, unit)
    return _standardising(X, edge, unit, curvature)


def _standardising(
    X: np.ndarray, edge: np.ndarray, unit: np.ndarray, curvature: np.ndarray
) -> Transform:
    bare = Transform(edge, unit, curvature, np.zeros_like(edge), np.ones_like(edge))
    values = bare.apply(X)
    # One wild cell must not shrink its whole column to a point.
    values = np.clip(values, *np.quantile(values, [0.005, 0.995], axis=0, method="nearest"))
    return replace(bare, centre=values.mean(axis=0), scale=values.std(axis=0) * np.sign(unit))
