"""Scoring rows under frozen components: densities, labels, responsibilities and imputation."""

import functools
from typing import Any, Literal, NamedTuple

import numpy as np

from clustervet.errors import InputError
from clustervet.kernels.lanes import WIDTH
from clustervet.kernels.passes import score
from clustervet.kernels.records import ABSENT
from clustervet.mixture.batches import to_batches, with_noise
from clustervet.mixture.families.base import Family
from clustervet.mixture.parameters import Start
from clustervet.mixture.product import SCORING, Product, product_of
from clustervet.rows.base import Block
from clustervet.rows.memory import as_rows

Output = Literal["log_density", "labels", "responsibilities", "imputed"]


class Density(NamedTuple):
    """A mixture in the form that the pass reads."""

    product: Product
    parameters: np.ndarray
    centre: np.ndarray  # (columns,)
    box: np.ndarray | None  # (2, columns), centred, if there is a noise component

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
        product, n_rows = self.product, len(block.values)
        batches, order = to_batches(product.families, block, self.centre)
        if self.box is not None:
            batches = with_noise(batches, self.box)
        log_densities, labels = np.empty((2, *batches.weights.shape))
        n_wanted = len(labels) * WIDTH * (output in ("responsibilities", "imputed"))
        responsibilities = np.empty((n_wanted, product.k + (self.box is not None)))
        blocks, work = product.blocks(SCORING, batches.incomplete), product.new_work()
        score(blocks, self.parameters, work, batches, log_densities, labels, responsibilities)
        responsibilities = responsibilities[:n_rows]
        if output == "log_density":
            result = log_densities.ravel()[:n_rows]
        elif output == "labels":
            result = labels.ravel()[:n_rows].astype(np.int64)
        elif output == "responsibilities":
            result = responsibilities
        else:
            result = np.empty(block.values.shape)
            families = product.arrays(self.parameters, None, work, blocks)
            for (family, arrays), cells in zip(families, batches.cells, strict=False):
                expected = family.expected_cells(arrays, cells, responsibilities, self.centre)
                result[:, family.index] = expected
            if self.box is not None:
                result += responsibilities[:, -1:] * self.box.mean(axis=0)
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
    families: tuple[Family, ...],
    model: Start,
    rounding_variance: Any = 0.0,
    box: np.ndarray | None = None,
) -> Density:
    columns, product = model.column_types, product_of(families, len(model.weights))
    centre, parameters = np.zeros(len(columns)), product.new_parameters()
    centre[list(columns.of("measurement"))] = model.weights @ model.means / model.weights.sum()
    for family, arrays in product.arrays(parameters):
        family.write_parameters(arrays, model, centre, np.zeros(len(columns)) + rounding_variance)
    with np.errstate(divide="ignore"):
        log_weights = np.maximum(np.log(np.append(model.weights, model.noise_weight)), ABSENT / 2)
    if box is None:
        log_weights[-1] = ABSENT
    arrays.log_weights[:] = log_weights
    return Density(product, parameters, centre, None if box is None else box - centre)
