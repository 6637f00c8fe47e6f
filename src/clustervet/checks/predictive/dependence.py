"""Tests of each pair of columns: do they move together as they do in the model?"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from clustervet.checks.predictive.halves import Half
from clustervet.checks.predictive.records import Finding

_MOST_PAIRS = 3  # reported; a wrong covariance shape spoils them by the hundred


class DependenceTests:
    """Compares correlations between bounded scores. `p_values` has one entry a pair."""

    def __init__(self, halves: list[Half], names: Sequence[str]) -> None:
        self._names = names
        self._pairs = np.triu_indices(len(names), 1)
        real = [_correlations(half.real) for half in halves]
        model = [_correlations(half.simulated) for half in halves]
        self._real = np.mean([part[0] for part in real], axis=0)[self._pairs]
        self._model = np.mean([part[0] for part in model], axis=0)[self._pairs]
        variance = np.sum([part[1] for part in real + model], axis=0)[self._pairs] / 4
        self.p_values = 2 * ndtr(-np.abs(self._real - self._model) / np.sqrt(variance))

    def findings(self, adjusted: np.ndarray, level: float) -> list[Finding]:
        failed = np.flatnonzero(adjusted < level)
        # Two scores with correlation r fall on the same side of their medians in this share.
        sizes = np.abs(np.arcsin(self._real[failed]) - np.arcsin(self._model[failed])) / np.pi
        found = []
        for place in np.argsort(-sizes)[:_MOST_PAIRS]:
            pair = failed[place]
            names = [self._names[side[pair]] for side in self._pairs]
            figures = {"real": float(self._real[pair]), "model": float(self._model[pair])}
            size, p_value = float(sizes[place]), float(adjusted[pair])
            found.append(Finding("dependence", names, size, p_value, figures=figures))
        return found


def _correlations(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Correlations (d, d) of values clipped at two deviations, and their sampling variances."""
    known = ~np.isnan(values)
    counts = np.maximum(known.sum(axis=0), 1)

    def standardised(part: np.ndarray) -> np.ndarray:
        part = (part - part.sum(axis=0) / counts) * known
        deviation = np.sqrt(np.einsum("ij,ij->j", part, part) / counts)
        return part / np.where(deviation > 0, deviation, 1.0)

    scores = standardised(np.clip(standardised(np.where(known, values, 0.0)), -2, 2))
    squares = scores * scores
    pairs = np.float64(len(values)) if known.all() else np.maximum((1.0 * known).T @ known, 1)
    correlations = np.clip(scores.T @ scores / pairs, -1, 1)
    # The variance of a product, which errs on the large side, and never below independence's.
    variances = np.maximum(squares.T @ squares / pairs - correlations**2, 1.0) / pairs
    return correlations, variances
