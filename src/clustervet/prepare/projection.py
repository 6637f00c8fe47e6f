"""Principal components for wide tables, as many as rise above the noise."""

from dataclasses import dataclass, replace

import numpy as np

MOST_AXES = 50
_EXACT_WIDTH = 300  # past this many rows and columns, subspace iteration is quicker
_POWER_STEPS = 3


@dataclass(frozen=True)
class Projection:
    """Probabilistic PCA of standardised columns. What it leaves out is taken as round noise."""

    axes: np.ndarray  # (d, r), orthonormal
    variances: np.ndarray  # (r,)
    residual_variance: float
    scales: np.ndarray  # (r,) what each score is divided by

    def leading(self, rank: int) -> "Projection":
        left_out = len(self.axes) - len(self.variances)
        rest = self.variances[rank:].sum() + left_out * self.residual_variance
        return replace(
            self,
            axes=self.axes[:, :rank],
            variances=self.variances[:rank],
            residual_variance=max(float(rest) / max(len(self.axes) - rank, 1), 1e-9),
            scales=self.scales[:rank],
        )

    def apply(self, Z: np.ndarray) -> np.ndarray:
        return self.fill(Z) @ (self.axes / self.scales)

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
        return (scores * self.scales - noise @ self.axes) @ self.axes.T + noise


def fit_projection(Z: np.ndarray, fewest: int = 2) -> Projection:
    """The axes of the centred rows `Z` (n, d) that stand out of the noise, and some to spare.

    Scores are divided by the root of their deviation. That is halfway to whitening: the first axis
    no longer drowns the rest, and the last do not yet drown the first.
    """
    n, d = Z.shape
    axes, variances = _principal_axes(Z, max(1, min(MOST_AXES, d, n // 3)))
    ranks = np.arange(len(variances))
    left = np.einsum("ij,ij->", Z, Z) / n - variances.cumsum() + variances
    # What the largest variance would be if all that is left were noise (Marchenko and Pastur).
    edges = left / (d - ranks) * (1 + np.sqrt((d - ranks) / (n - ranks))) ** 2
    signal = int(np.argmin([*(variances > 1.05 * edges), False]))
    rank = min(max(fewest, signal + signal // 3 + 1), int((variances > 1e-8).sum()) or 1)
    rest = max(float(left[-1] - variances[-1]) / max(d - len(variances), 1), 1e-9)
    scales = (variances * variances[0]) ** 0.25
    return Projection(axes, variances, rest, scales).leading(rank)


def _principal_axes(Z: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    n, d = Z.shape
    if d <= max(_EXACT_WIDTH, n // 4):
        variances, axes = np.linalg.eigh(Z.T @ Z / n)
    else:
        span = Z[: 2 * rank + 10 if n > _EXACT_WIDTH else n].T
        for _ in range(_POWER_STEPS if n > _EXACT_WIDTH else 0):
            span = Z.T @ (Z @ _orthonormal(span))
        span = _orthonormal(span)
        scores = Z @ span
        variances, turn = np.linalg.eigh(scores.T @ scores / n)
        axes = span @ turn
    axes, variances = axes[:, ::-1][:, :rank], np.maximum(variances[::-1][:rank], 1e-9)
    scores = Z @ axes
    return axes * np.where((scores * scores * scores).sum(axis=0) < 0, -1, 1), variances


def _orthonormal(span: np.ndarray) -> np.ndarray:
    """A basis of the columns of `span`, by products alone: several times quicker than QR."""
    squares, turn = np.linalg.eigh(span.T @ span)
    kept = squares > 1e-13 * squares[-1]
    return span @ (turn[:, kept] / np.sqrt(squares[kept]))
