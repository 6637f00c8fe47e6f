"""The family interface. The kernels' side of it is in `kernels/records.py`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from clustervet.kernels.linking import Part
from clustervet.mixture.parameters import Priors, Start

Sampler = Callable[[np.ndarray, np.random.Generator], np.ndarray]


class Margins(NamedTuple):
    """A discrete family's columns in the table as a whole, in the layout of `Start.discrete`."""

    means: np.ndarray  # smoothed, so that none is 0
    observed: np.ndarray  # the share of the rows that have the cell


class Setting(NamedTuple):
    """What a fit takes from its table and its options. Vectors span all the table's columns."""

    centre: np.ndarray
    rounding_variance: np.ndarray  # with the variance floor
    collapse_floor: np.ndarray
    most_on_floor: float  # directions in which a component may rest on that
    fewest_rows: float  # a component with fewer keeps its covariance
    margins: Mapping[str, Margins]
    pseudo_count: float
    priors: Priors | None


@dataclass(frozen=True)
class Family(ABC):
    """The distribution of a block of columns within each component.

    `arrays` has the fields of the family's `records` as attributes: views of a model's buffers.
    """

    columns: tuple[int, ...]
    variational: bool  # whether its parameters have a conjugate prior

    records: ClassVar[tuple[Any, ...]]

    @cached_property
    def index(self) -> Any:
        """What picks this family's columns: where it can be, a slice, which copies nothing."""
        first, last = self.columns[0], self.columns[-1]
        is_run = last - first + 1 == len(self.columns)
        return slice(first, last + 1) if is_run else np.array(self.columns)

    @property
    def closed_form(self) -> bool:
        """Whether the M-step is exact."""
        return True

    @property
    def monotone(self) -> bool:
        """Whether no M-step can lower the objective."""
        return True

    @abstractmethod
    def n_parameters(self, k: int) -> int:
        """The free parameters of `k` components, without their weights."""

    @abstractmethod
    def shapes(self, k: int) -> dict[str, Any]:
        """The shape of each array in `records`, and the value of each integer."""

    @abstractmethod
    def parts(self, incomplete: bool) -> dict[int, Part]:
        """Its log-density, additive statistics, M-step and the rest, by their place in a block."""

    @abstractmethod
    def to_batches(
        self, values: np.ndarray, centre: np.ndarray, order: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Its cells of `values[order]`, as its parts read them, and the order that it used."""

    @abstractmethod
    def prepare(self, arrays: Any, setting: Setting) -> None:
        """Write the constants of a fit. The arrays have a first axis, for its starts."""

    @abstractmethod
    def write_summary(self, arrays: Any, start: Start, setting: Setting) -> None:
        """Write a summary whose M-step is `start`. `arrays.counts` are there already."""

    @abstractmethod
    def read_summary(self, arrays: Any, start: Start, setting: Setting) -> Start:
        """`start`, with the groups that the summary describes."""

    @abstractmethod
    def write_parameters(
        self, arrays: Any, model: Start, centre: np.ndarray, rounding_variance: np.ndarray
    ) -> None:
        """Write all that the log-density reads."""

    @abstractmethod
    def read_parameters(self, arrays: Any, model: Start, setting: Setting) -> Start:
        """`model`, with the parameters that the last M-step wrote."""

    @abstractmethod
    def sampler(self, model: Start) -> Sampler:
        """`draw(counts, rng)`: its columns of `counts[k]` rows from each component in turn.

        The last count is the noise's, whose rows may hold anything.
        """

    @abstractmethod
    def expected_cells(
        self, arrays: Any, cells: np.ndarray, responsibilities: np.ndarray, centre: np.ndarray
    ) -> np.ndarray:
        """Its columns of the rows in `cells`, where each missing cell has its best prediction."""

    @abstractmethod
    def split(self, start: Start, index: int, variances: np.ndarray) -> Start:
        """Move component `index` and the last one, which is its copy, apart."""
