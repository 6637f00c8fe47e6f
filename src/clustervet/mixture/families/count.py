"""Counts: Poisson, with a mean for each column in each component."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln

from clustervet.kernels import poisson, records
from clustervet.kernels.batches import lay_out
from clustervet.kernels.lanes import WIDTH, empty_vectors
from clustervet.kernels.linking import Part
from clustervet.mixture.batches import AS_THEY_STAND, as_input, refuse_infinite
from clustervet.mixture.families.base import Margins, Sampler, Setting
from clustervet.mixture.families.discrete import Discrete
from clustervet.mixture.parameters import Priors, Start
from clustervet.tables.schema import ColumnType


class Count(Discrete):
    """A negative cell is no count, and is missing."""

    type: ClassVar[ColumnType] = "count"
    records = poisson.RECORDS

    def n_parameters(self, k: int) -> int:
        return k * len(self.columns)

    def shapes(self, k: int) -> dict[str, Any]:
        return poisson.shapes(k, len(self.columns), self.variational)

    def parts(self, incomplete: bool) -> dict[int, Part]:
        return {
            records.ADD_LOG_DENSITY: poisson.add_log_density,
            records.ADD_STATISTICS: poisson.add_statistics,
            records.M_STEP: poisson.m_step,
            records.SQUARED_LENGTH: poisson.squared_length,
        }

    def _observed(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        observed = values[:, self.index] >= 0
        return np.where(observed, values[:, self.index], np.float64(0)), observed

    def to_batches(
        self, values: np.ndarray, centre: np.ndarray, order: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        refuse_infinite(values)
        counts, observed = self._observed(values)
        parts = [counts, -gammaln(counts + 1).sum(axis=1), *([] if observed.all() else [observed])]
        rows = as_input(np.column_stack(parts))
        cells = empty_vectors(-(-len(rows) // WIDTH), rows.shape[1])
        lay_out(rows, AS_THEY_STAND if order is None else order, np.zeros(rows.shape[1]), cells)
        return cells, order

    def group_sums(
        self, values: np.ndarray, weights: np.ndarray, labels: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        members = (labels == np.arange(k)[:, None]) * weights
        counts, observed = self._observed(values)
        return members @ counts, members @ observed

    def statistics(self, values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        counts, observed = self._observed(values)
        return np.where(observed, counts, otherwise)

    def normalised(self, means: np.ndarray) -> np.ndarray:
        return means

    def draw_parameters(
        self, sums: np.ndarray, sizes: np.ndarray, margins: Margins, priors: Priors, rng: Any
    ) -> np.ndarray:
        shape = priors.rate_shape
        return rng.standard_gamma(sums + shape) / (sizes + shape / margins.means)

    def prepare(self, arrays: Any, setting: Setting) -> None:
        means = arrays.margins[:] = setting.margins[self.type].means
        priors = setting.priors
        rows = priors.rate_shape / means if self.variational and priors else setting.pseudo_count
        arrays.prior_rows[:], arrays.prior_events[:] = rows, rows * means

    def read_sums(self, arrays: Any) -> tuple[np.ndarray, np.ndarray]:
        return arrays.events[0].copy(), arrays.events[1].copy()

    def write_sums(self, arrays: Any, sums: np.ndarray, sizes: np.ndarray) -> None:
        arrays.events[:] = sums, sizes

    def write_parameters(
        self, arrays: Any, model: Start, centre: np.ndarray, rounding_variance: np.ndarray
    ) -> None:
        arrays.rates[:] = np.maximum(model.discrete[self.type], poisson.LEAST_RATE)
        arrays.log_rates[:] = np.log(arrays.rates)

    def read_parameters(self, arrays: Any, model: Start, setting: Setting) -> Start:
        return self.with_means(model, arrays.rates.copy())

    def sampler(self, model: Start) -> Sampler:
        return partial(_draw, model.discrete[self.type])

    def expected_cells(
        self, arrays: Any, cells: np.ndarray, responsibilities: np.ndarray, centre: np.ndarray
    ) -> np.ndarray:
        return responsibilities @ arrays.rates


def _draw(rates: np.ndarray, counts: np.ndarray, rng: Any) -> np.ndarray:
    return rng.poisson(rates.repeat(counts[:-1], axis=0)).astype(np.float64)
