"""What the discrete families share: columns are independent, and parameters are mean statistics."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from clustervet.mixture.families.base import Family, Margins, Setting
from clustervet.mixture.parameters import Priors, Start
from clustervet.tables.schema import ColumnType

_SPLIT_SCALE = 0.5  # of the random logarithms by which the halves of a split differ from the whole
_SPLIT_SMOOTHING = 0.02


@dataclass(frozen=True)
class Discrete(Family):
    """Its parameters are `Start.discrete[type]`, (K, width): the mean of each statistic."""

    n_levels: tuple[int, ...]

    type: ClassVar[ColumnType]

    @abstractmethod
    def group_sums(
        self, values: np.ndarray, weights: np.ndarray, labels: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each group's summed statistics, and the weight of the rows that have them: (K, width)."""

    @abstractmethod
    def statistics(self, values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        """Each row's statistics (n, width), with those of a missing cell from `otherwise`."""

    @abstractmethod
    def normalised(self, means: np.ndarray) -> np.ndarray:
        """Positive numbers (..., width), made into parameters."""

    @abstractmethod
    def draw_parameters(
        self, sums: np.ndarray, sizes: np.ndarray, margins: Margins, priors: Priors, rng: Any
    ) -> np.ndarray:
        """Parameters from the posterior that these `group_sums` lead to."""

    @abstractmethod
    def read_sums(self, arrays: Any) -> tuple[np.ndarray, np.ndarray]:
        """The summary, as `group_sums` would give it."""

    @abstractmethod
    def write_sums(self, arrays: Any, sums: np.ndarray, sizes: np.ndarray) -> None: ...

    def margins(self, values: np.ndarray, weights: np.ndarray) -> Margins:
        (sums,), (sizes,) = self.group_sums(values, weights, np.zeros(len(values), np.int64), 1)
        means = (sums + self.normalised(np.ones_like(sums))) / (sizes + 1)
        return Margins(means, sizes / weights.sum())

    def write_summary(self, arrays: Any, start: Start, setting: Setting) -> None:
        margins = setting.margins[self.type]
        sizes = arrays.counts[:-1, None] * margins.observed
        self.write_sums(arrays, sizes * start.discrete.get(self.type, margins.means), sizes)

    def read_summary(self, arrays: Any, start: Start, setting: Setting) -> Start:
        return self.with_sums(start, *self.read_sums(arrays), setting.margins[self.type])

    def with_sums(
        self, start: Start, sums: np.ndarray, sizes: np.ndarray, margins: Margins
    ) -> Start:
        """`start` with these `group_sums`. Where a group has no cells, it is like the table."""
        means = np.where(sizes > 0, sums / np.where(sizes > 0, sizes, 1.0), margins.means)
        return self.with_means(start, means)

    def with_means(self, start: Start, means: np.ndarray) -> Start:
        return start._replace(discrete={**start.discrete, self.type: means})

    def split(self, start: Start, index: int, variances: np.ndarray) -> Start:
        """Independent columns have no longest axis, so part them along a fixed, arbitrary one.

        EM then turns it towards the strongest association. A probability of 0 would never move,
        so every component is first drawn a little towards the whole.
        """
        if (means := start.discrete.get(self.type)) is None:
            return start
        means += _SPLIT_SMOOTHING * (start.weights @ means / start.weights.sum() - means)
        direction = np.random.default_rng([len(means), index]).standard_normal(means.shape[1])
        tilts = np.exp(_SPLIT_SCALE * direction / np.sqrt(np.maximum(means[index], 1.0)))
        means[[index, -1]] = self.normalised(means[index] * np.array([tilts, 1 / tilts]))
        return start
