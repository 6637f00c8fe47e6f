"""Principal components for wide tables, as many as held-out rows support."""

from dataclasses import dataclass

import numpy as np

FOLDS = 3


@dataclass(frozen=True)
class Projection:
    """Probabilistic PCA of standardised columns. What it leaves out is taken as round noise."""

    axes: np.ndarray  # (d, r), orthonormal
    variances: np.ndarray  # (r,)
    residual_variance: float

    def apply(self, Z: np.ndarray) -> np.ndarray:
        return self.fill(Z) @ self.axes

    def fill(self, Z: np.ndarray) -> np.ndarray:
        """`Z` with each missing cell at its expectation given the rest of its row."""
        holed = np.flatnonzero(np.isnan(Z).any(axis=1))
        if not len(holed):
            return Z
        loadings = self.axes * np.sqrt(np.maximum(self.variances - self.residual_variance, 1e-9))
        filled, prior = Z.copy(), self.residual_variance * np.eye(len(self.variances))
        for rows in np.array_split(holed, len(holed) // 256 + 1):
            known = ~np.isnan(Z[rows])
            precision = (loadings.T * known[:, None]) @ loadings + prior
            factors = np.linalg.solve(precision, (np.nan_to_num(Z[rows]) @ loadings)[..., None])
            filled[rows] = np.where(known, Z[rows], factors[..., 0] @ loadings.T)
        return filled

    def residual_log_density(self, Z: np.ndarray) -> np.ndarray:
        """Log density of the part of each complete row that lies off the axes."""
        squares = (Z**2).sum(axis=1) - ((Z @ self.axes) ** 2).sum(axis=1)
        left_out = len(self.axes) - len(self.variances)
        variance = self.residual_variance
        return -0.5 * (squares / variance + left_out * np.log(2 * np.pi * variance))

    def invert(self, scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        noise = rng.normal(0, np.sqrt(self.residual_variance), (len(scores), len(self.axes)))
        return (scores - noise @ self.axes) @ self.axes.T + noise


def fit_projection(Z: np.ndarray, most: int) -> Projection:
    """Keep 2 to `most` axes: the fewest within a standard error of the best held-out likelihood.

    An axis must also hold more variance than an average column does.
    `Z` is (n, d), centred and in random order, with d greater than `most`.
    """
    n, d = Z.shape
    most = max(1, min(most, n // 4))
    ranks, scores = np.arange(1, most + 1), []
    for fold in range(FOLDS):
        held = np.arange(n) % FOLDS == fold
        axes, variances, residuals = _principal_axes(Z[~held], most)
        squares = (Z[held] @ axes) ** 2
        left_over = (Z[held] ** 2).sum(axis=1, keepdims=True) - squares.cumsum(axis=1)
        along = (squares / variances + np.log(variances)).cumsum(axis=1)
        scores.append(-0.5 * (along + left_over / residuals + (d - ranks) * np.log(residuals)))
    by_row = np.vstack(scores)
    shortfall = by_row[:, [by_row.mean(axis=0).argmax()]] - by_row
    enough = shortfall.mean(axis=0) <= shortfall.std(axis=0) / np.sqrt(n)
    axes, variances, residuals = _principal_axes(Z, most)
    strong = np.count_nonzero(variances > (Z**2).mean())
    rank = min(most, max(2, min(strong, ranks[enough][0])))
    return Projection(axes[:, :rank], variances[:rank], float(residuals[rank - 1]))


def _principal_axes(Z: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The leading axes, their variances, and the mean variance left after each."""
    n, d = Z.shape
    variances, axes = np.linalg.eigh(Z.T @ Z / n if d <= n else Z @ Z.T / n)
    total, variances = variances.sum(), np.maximum(variances[::-1][:rank], 1e-9)
    axes = axes[:, ::-1][:, :rank]
    if d > n:
        axes = Z.T @ axes / np.sqrt(n * variances)
    axes = axes * np.where(((Z @ axes) ** 3).sum(axis=0) < 0, -1, 1)  # a sign that the data fix
    return (
        axes,
        variances,
        np.maximum((total - variances.cumsum()) / (d - np.arange(1, rank + 1)), 1e-9),
    )
