"""Categories, yes/no among them: each component has its own probability for every level."""

from functools import cached_property, partial
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from clustervet.errors import InputError
from clustervet.kernels import categorical, records
from clustervet.kernels.lanes import WIDTH
from clustervet.kernels.linking import Part
from clustervet.mixture.batches import AS_THEY_STAND, as_input
from clustervet.mixture.families.base import Margins, Sampler, Setting
from clustervet.mixture.families.discrete import Discrete
from clustervet.mixture.parameters import Priors, Start
from clustervet.tables.schema import ColumnType


class Nominal(Discrete):
    type: ClassVar[ColumnType] = "nominal"
    records = categorical.RECORDS

    @cached_property
    def bounds(self) -> np.ndarray:
        """Where each column's levels start in a row of probabilities, and then that row's end."""
        bounds = np.cumsum([0, *self.n_levels])
        if bounds[-1] > categorical.MOST_LEVELS:
            raise InputError(
                f"The categories have {bounds[-1]:,} levels in all, and the limit is "
                f"{categorical.MOST_LEVELS:,}. Leave out identifiers, or pool rare levels."
            )
        return bounds

    @cached_property
    def width(self) -> int:
        return int(self.bounds[-1])

    def n_parameters(self, k: int) -> int:
        return k * (self.width - len(self.columns))

    def shapes(self, k: int) -> dict[str, Any]:
        return categorical.shapes(k, len(self.columns), self.width, not self.closed_form)

    def parts(self, incomplete: bool) -> dict[int, Part]:
        m_step = categorical.dirichlet_m_step if self.variational else categorical.nominal_m_step
        return {
            records.ADD_LOG_DENSITY: categorical.add_log_density,
            records.ADD_STATISTICS: categorical.add_statistics,
            records.M_STEP: m_step,
            records.SQUARED_LENGTH: categorical.squared_length,
        }

    def to_batches(
        self, values: np.ndarray, centre: np.ndarray, order: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        return self._codes(values, order).view(np.float64), order

    def _codes(self, values: np.ndarray, order: np.ndarray | None = None) -> np.ndarray:
        """(batches, columns, WIDTH): each cell's place in a row of probabilities, or `width`."""
        codes = np.empty((-(-len(values) // WIDTH), len(self.columns), WIDTH), np.uint16)
        order, columns = AS_THEY_STAND if order is None else order, np.array(self.columns)
        fractional = categorical.encode(as_input(values), order, columns, self.bounds, codes)
        if fractional >= 0:
            raise InputError(f"Column {fractional} is categorical, but holds a fraction.")
        return codes

    def _row_codes(self, values: np.ndarray) -> np.ndarray:
        return self._codes(values).transpose(0, 2, 1).reshape(-1, len(self.columns))[: len(values)]

    def _column_sums(self, by_level: np.ndarray) -> np.ndarray:
        """Each entry replaced by the sum over its column's levels."""
        return np.add.reduceat(by_level, self.bounds[:-1], axis=-1).repeat(self.n_levels, axis=-1)

    def group_sums(
        self, values: np.ndarray, weights: np.ndarray, labels: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        places = self._row_codes(values) + (labels * (self.width + 1))[:, None]
        sums = np.bincount(places.ravel(), weights.repeat(len(self.columns)), k * (self.width + 1))
        sums = sums.reshape(k, -1)[:, :-1]
        return sums, self._column_sums(sums)

    def statistics(self, values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        indicators = np.zeros((len(values), self.width + 1))
        np.put_along_axis(indicators, self._row_codes(values), 1.0, axis=1)
        return np.where(self._column_sums(indicators[:, :-1]), indicators[:, :-1], otherwise)

    def normalised(self, means: np.ndarray) -> np.ndarray:
        return means / self._column_sums(means)

    def draw_parameters(
        self, sums: np.ndarray, sizes: np.ndarray, margins: Margins, priors: Priors, rng: Any
    ) -> np.ndarray:
        gammas = rng.standard_gamma(sums + priors.level_concentration)
        return self.normalised(gammas + categorical.LEAST_PROBABILITY)

    def prepare(self, arrays: Any, setting: Setting) -> None:
        margins = setting.margins[self.type].means
        arrays.bounds[:], arrays.margins[:] = self.bounds, margins
        arrays.probabilities[:] = arrays.accepted[:] = 1.0
        if self.variational and setting.priors:
            arrays.prior_counts[:] = setting.priors.level_concentration
        else:
            arrays.prior_counts[:] = setting.pseudo_count * margins

    def _by_component(self, arrays: Any, name: str) -> np.ndarray:
        """A view (K, width) of one of the kernels' padded tables."""
        return getattr(arrays, name)[: self.width, : arrays.k].T

    def read_sums(self, arrays: Any) -> tuple[np.ndarray, np.ndarray]:
        sums = self._by_component(arrays, "level_counts").copy()
        return sums, self._column_sums(sums)

    def write_sums(self, arrays: Any, sums: np.ndarray, sizes: np.ndarray) -> None:
        self._by_component(arrays, "level_counts")[:] = sums

    def write_parameters(
        self, arrays: Any, model: Start, centre: np.ndarray, rounding_variance: np.ndarray
    ) -> None:
        probabilities = np.maximum(model.discrete[self.type], categorical.LEAST_PROBABILITY)
        self._by_component(arrays, "probabilities")[:] = probabilities
        self._by_component(arrays, "log_probabilities")[:] = np.log(probabilities)

    def read_parameters(self, arrays: Any, model: Start, setting: Setting) -> Start:
        return self.with_means(model, self._by_component(arrays, "probabilities").copy())

    def sampler(self, model: Start) -> Sampler:
        return partial(self._draw, model.discrete[self.type])

    def _draw(self, probabilities: np.ndarray, counts: np.ndarray, rng: Any) -> np.ndarray:
        """By inversion. Each column sums to 1, so one running sum serves them all."""
        uniforms = rng.random((counts.sum(), len(self.columns))) + np.arange(len(self.columns))
        groups = np.split(uniforms, np.cumsum(counts[:-2]))
        places = [
            np.searchsorted(running, group, side="right")
            for running, group in zip(probabilities.cumsum(axis=1), groups, strict=True)
        ]
        codes = np.concatenate(places) - self.bounds[:-1]
        return np.clip(codes, 0, np.array(self.n_levels) - 1).astype(np.float64)

    def expected_cells(
        self, arrays: Any, cells: np.ndarray, responsibilities: np.ndarray, centre: np.ndarray
    ) -> np.ndarray:
        """The likeliest level."""
        probabilities = self._by_component(arrays, "probabilities")
        return np.column_stack(
            [
                (responsibilities @ probabilities[:, first:end]).argmax(axis=1)
                for first, end in pairwise(self.bounds)
            ]
        )
