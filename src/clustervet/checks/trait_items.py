"""How each type of column depends on a latent trait, as an exponential family.

A block's `statistics` (n, columns × width) times its `natural` parameters (columns × width, nodes)
give each row's log-density at each node, less `log_base`. A missing cell's statistics are zero.
`sums` are the expected statistics at each node, (columns, width, nodes).
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

_RIDGE = 1e-3  # damps a Newton step where the data say nothing
_LONGEST_STEP = 2.0  # in logits
_UNSEEN = 1e-9  # the count given to a level that no row has
_LEAST_VARIANCE = 1e-4  # of a measurement about the trait, as a share of its whole variance


class Categories:
    """Parameters (columns, 2, width): an intercept and a slope for each level's logit."""

    def __init__(self, columns: np.ndarray, n_levels: np.ndarray, ordinal: np.ndarray) -> None:
        self.columns, self.width = columns, int(n_levels.max())
        self.n_parameters = int((n_levels - 1).sum())
        self.n_slopes = int(np.where(ordinal, n_levels > 1, n_levels - 1).sum())
        # From free parameters to those above. An ordinal item's slopes rise in equal steps.
        width = self.width
        self._design = np.tile(np.eye(2 * width), (len(columns), 1, 1))
        self._design[ordinal, width:, width:] = 0.0
        self._design[ordinal, width:, width] = np.arange(width) - (n_levels[ordinal, None] - 1) / 2
        self._identity = np.eye(2 * width)

    def statistics(self, values: np.ndarray) -> np.ndarray:
        return (values[:, :, None] == np.arange(self.width)).reshape(len(values), -1).astype(float)

    def log_base(self, values: np.ndarray) -> float:
        return 0.0

    def independent(self, sums: np.ndarray) -> np.ndarray:
        intercepts = np.log(sums[:, :, 0] + _UNSEEN)
        return np.stack([intercepts, np.zeros_like(intercepts)], axis=1)

    def natural(self, parameters: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        return np.log(self._probabilities(parameters, nodes) + 1e-300).reshape(-1, len(nodes))

    def m_step(self, parameters: np.ndarray, sums: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """One Newton step of each item's multinomial logistic regression on the nodes."""
        fitted = self._probabilities(parameters, nodes)
        expected = fitted * sums.sum(axis=1, keepdims=True)
        powers = np.vander(nodes, 3, increasing=True)
        gradient = ((sums - expected) @ powers[:, :2]).mT.reshape(len(sums), -1, 1)
        information = -np.hstack([expected, expected * nodes]) @ (
            np.hstack([fitted, fitted * nodes]).mT
        )
        moments, levels = expected @ powers, np.arange(self.width)
        for row, column in np.ndindex(2, 2):
            cells = slice(None), levels + row * self.width, levels + column * self.width
            information[cells] += moments[:, :, row + column]
        information = self._design.mT @ information @ self._design + _RIDGE * self._identity
        step = self._design @ np.linalg.solve(information, self._design.mT @ gradient)
        return parameters + _shortened(step.reshape(parameters.shape))

    def draw(
        self, parameters: np.ndarray, trait: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        below = self._probabilities(parameters, trait).cumsum(axis=1)[:, :-1]
        return (rng.random((len(below), 1, len(trait))) > below).sum(axis=1).T

    @staticmethod
    def _probabilities(parameters: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        logits = parameters[:, 0, :, None] + parameters[:, 1, :, None] * nodes
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


class Counts:
    """Parameters (columns, 2): the intercept and slope of the log rate."""

    width = 2

    def __init__(self, columns: np.ndarray) -> None:
        self.columns = columns
        self.n_parameters = self.n_slopes = len(columns)

    def statistics(self, values: np.ndarray) -> np.ndarray:
        return _powers(values, self.width)

    def log_base(self, values: np.ndarray) -> np.ndarray:
        return -np.nansum(special.gammaln(values + 1), axis=1)

    def independent(self, sums: np.ndarray) -> np.ndarray:
        rates = (sums[:, 1] + _UNSEEN) / (sums[:, 0] + _UNSEEN)
        return np.hstack([np.log(rates), np.zeros_like(rates)])

    def natural(self, parameters: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        log_rates = _line(parameters, nodes)
        return np.stack([-np.exp(log_rates), log_rates], axis=1).reshape(-1, len(nodes))

    def m_step(self, parameters: np.ndarray, sums: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        expected = sums[:, 0] * np.exp(_line(parameters, nodes))
        return parameters + _shortened(_regress(expected, sums[:, 1] - expected, nodes))

    def draw(
        self, parameters: np.ndarray, trait: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return rng.poisson(np.exp(_line(parameters, trait).clip(max=40))).T


class Measurements:
    """Parameters (columns, 3): intercept, slope and residual variance, on a standard scale."""

    width = 3

    def __init__(self, columns: np.ndarray, values: np.ndarray) -> None:
        self.columns, self.n_parameters, self.n_slopes = columns, 2 * len(columns), len(columns)
        seen = np.ma.masked_invalid(values)
        self._centre, scale = seen.mean(axis=0).filled(0.0), seen.std(axis=0).filled(0.0)
        self._scale = np.where(scale > 0, scale, 1.0)

    def statistics(self, values: np.ndarray) -> np.ndarray:
        return _powers((values - self._centre) / self._scale, self.width)

    def log_base(self, values: np.ndarray) -> np.ndarray:
        return ~np.isnan(values) @ -np.log(self._scale * np.sqrt(2 * np.pi))

    def independent(self, sums: np.ndarray) -> np.ndarray:
        return self.m_step(np.empty(0), sums, np.zeros(1))

    def natural(self, parameters: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        means, variances = _line(parameters, nodes), parameters[:, 2:]
        terms = -(means**2 / variances + np.log(variances)) / 2, means / variances, -0.5 / variances
        return np.stack(np.broadcast_arrays(*terms), axis=1).reshape(-1, len(nodes))

    def m_step(self, parameters: np.ndarray, sums: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        line = _regress(sums[:, 0], sums[:, 1], nodes)
        squares = (sums[:, 2] - _line(line, nodes) * sums[:, 1]).sum(axis=1)
        variances = squares / (sums[:, 0].sum(axis=1) + _UNSEEN)
        return np.column_stack([line, np.maximum(variances, _LEAST_VARIANCE)])

    def draw(
        self, parameters: np.ndarray, trait: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        standard = rng.normal(_line(parameters, trait), np.sqrt(parameters[:, 2:]))
        return self._centre + self._scale * standard.T


Items = Categories | Counts | Measurements


def item_blocks(values: np.ndarray, types: Sequence[str], n_levels: Sequence[int]) -> list[Items]:
    """The columns by type. Items of about as many levels share a block, so little is padding."""
    kinds, levels = np.array(types), np.array([count or 0 for count in n_levels])
    coded = (kinds == "nominal") | (kinds == "ordinal")
    sizes = np.ceil(np.log(np.maximum(levels, 2)) / np.log(5))
    blocks: list[Items] = []
    for size in np.unique(sizes[coded]):
        columns = np.flatnonzero(coded & (sizes == size))
        blocks.append(Categories(columns, levels[columns], kinds[columns] == "ordinal"))
    if len(columns := np.flatnonzero(kinds == "count")):
        blocks.append(Counts(columns))
    if len(columns := np.flatnonzero(~coded & (kinds != "count"))):
        blocks.append(Measurements(columns, values[:, columns]))
    return blocks


def _powers(values: np.ndarray, count: int) -> np.ndarray:
    powers = np.where(np.isnan(values)[:, :, None], 0.0, values[:, :, None] ** np.arange(count))
    return powers.reshape(len(values), -1)


def _line(parameters: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    return parameters[:, :1] + parameters[:, 1:2] * nodes


def _regress(weights: np.ndarray, weighted_targets: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Weighted least squares on the nodes: intercept and slope (columns, 2)."""
    design = np.vander(nodes, 2, increasing=True)
    normal = (design.T * weights[:, None]) @ design + _UNSEEN * np.eye(2)
    return np.linalg.solve(normal, (weighted_targets @ design)[:, :, None])[:, :, 0]


def _shortened(steps: np.ndarray) -> np.ndarray:
    lengths = np.abs(steps).max(axis=tuple(range(1, steps.ndim)), keepdims=True)
    return steps / np.maximum(lengths / _LONGEST_STEP, 1.0)
