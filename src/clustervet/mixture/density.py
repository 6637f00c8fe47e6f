"""Scoring rows under frozen components: densities, labels, responsibilities and imputation."""

import functools
from typing import Any, Literal, NamedTuple

import numpy as np

from clustervet.errors import InputError
from clustervet.kernels.lanes import WIDTH
from clustervet.kernels.passes import score
from clustervet.kernels.records import (
    ABSENT,
    DIAGONAL,
    FULL,
    TIED,
    Components,
    new_components,
    new_scratch,
)
from clustervet.kernels.rules import factorise
from clustervet.mixture.tiling import tile_block, with_noise
from clustervet.rows.base import Block
from clustervet.rows.memory import as_rows

Output = Literal["log_density", "labels", "responsibilities", "imputed"]


class Density(NamedTuple):
    """A mixture in the form that the pass reads."""

    components: Components
    centre: np.ndarray  # (d,)
    box: np.ndarray | None  # (2, d), centred, if there is a noise component

    def evaluate(self, data: Any, output: Output) -> np.ndarray:
        """One `output` for each row of `data`, in order."""
        rows = as_rows(data)
        if rows.n_columns != len(self.centre):
            raise InputError(
                f"The model has {len(self.centre)} columns, but the data has {rows.n_columns}."
            )
        parts = list(rows.map(functools.partial(self.evaluate_block, output)))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def log_likelihood(self, data: Any, weights: Any = None) -> tuple[float, float]:
        """The weighted sum of the rows' log-densities, and the sum of their weights."""
        summed, weight = as_rows(data, weights).reduce(self._sum_block)
        return float(summed), float(weight)

    def evaluate_block(self, output: Output, block: Block) -> np.ndarray:
        n_rows, d = block.values.shape
        tiles, order = tile_block(block, self.centre)
        if self.box is not None:
            tiles = with_noise(tiles, self.box)
        n_tiles = len(tiles.values)
        n_shares = len(self.components.means) + (self.box is not None)
        log_densities, labels = np.empty((2, n_tiles, WIDTH))
        shares = np.empty((n_tiles * WIDTH * (output in ("responsibilities", "imputed")), n_shares))
        filled = np.zeros((n_tiles * (output == "imputed"), d, WIDTH))
        scratch = new_scratch(self.components)
        score(tiles, self.components, scratch, log_densities, labels, shares, filled)
        if output == "log_density":
            result = log_densities.ravel()[:n_rows]
        elif output == "labels":
            result = labels.ravel()[:n_rows].astype(np.int64)
        elif output == "responsibilities":
            result = shares[:n_rows]
        else:
            result = filled.transpose(0, 2, 1).reshape(-1, d)[:n_rows] + self.centre
            if self.box is not None:
                result += shares[:n_rows, -1:] * self.box.mean(axis=0)
        if order is not None:
            result[order] = result.copy()
        if output == "imputed":
            return np.where(np.isnan(block.values), result, block.values)
        return result

    def _sum_block(self, block: Block) -> np.ndarray:
        weights = np.ones(len(block.values)) if block.weights is None else block.weights
        return np.array(
            [(weights * self.evaluate_block("log_density", block)).sum(), weights.sum()]
        )


def new_density(
    layout: int,
    weights: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    dofs: Any = np.inf,
    blur: Any = 0.0,
    noise_weight: float = 0.0,
    box: np.ndarray | None = None,
) -> Density:
    """From `weights` (K,), `means` (K, d) and `covariances` (K, d, d)."""
    k, d = means.shape
    centre = weights @ means / weights.sum()
    components = new_components(layout, k, np.zeros(d) + blur)
    components.means[:] = means - centre
    components.covariances[:] = as_stack(covariances, layout)
    components.dofs[:] = dofs
    with np.errstate(divide="ignore"):
        components.offsets[:] = np.maximum(np.log(np.append(weights, noise_weight)), ABSENT / 2)
    if box is None:
        components.offsets[k] = ABSENT
    if not factorise(components):
        raise InputError("A covariance of the mixture is not positive definite.")
    return Density(components, centre, None if box is None else box - centre)


def as_stack(matrices: np.ndarray, layout: int) -> np.ndarray:
    """Matrices (K, d, d) or diagonals (K, 1, d), in the form that `layout` holds them."""
    if layout >= TIED:
        return as_matrices(matrices)
    return matrices if matrices.shape[1] == 1 else matrices.diagonal(0, 1, 2)[:, None]


def as_matrices(stack: np.ndarray) -> np.ndarray:
    """Matrices (K, d, d), from matrices or diagonals (K, 1, d)."""
    return (
        stack if stack.shape[1] == stack.shape[2] else np.where(np.eye(stack.shape[2]), stack, 0.0)
    )


def layout_of(letters: str) -> int:
    return DIAGONAL if letters[2] == "I" else TIED if letters == "EEE" else FULL
