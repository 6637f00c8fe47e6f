"""The map from a user's columns to the space in which groups are sought, and back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clustervet.prepare.indicators import Indicators
from clustervet.prepare.projection import Projection
from clustervet.prepare.transforms import Transform


@dataclass(frozen=True)
class Preparation:
    """Reorder the columns, transform the numbers, and project a wide table. NaN stays missing.

    Columns beyond those of `transform` are categories, given as codes. They become `indicators`
    or, for a mixture that models them, stay as they are.
    """

    order: np.ndarray  # (d,) an order that the values fix, so that the user's does not matter
    transform: Transform
    projection: Projection | None = None
    indicators: Indicators | None = None

    @property
    def categories(self) -> np.ndarray:
        """The positions of the columns that are taken as codes."""
        return self.order[len(self.transform.edge) :]

    def apply(self, X: np.ndarray) -> np.ndarray:
        Z = self.unprojected(X)
        return Z if self.projection is None else self.projection.apply(Z)

    def unprojected(self, X: np.ndarray) -> np.ndarray:
        Z = self.transform.apply(X.take(self.order[: len(self.transform.edge)], axis=1))
        if not len(self.categories):
            return Z
        codes = X[:, self.categories]
        return np.column_stack([Z, self.indicators.apply(codes) if self.indicators else codes])

    def invert(self, Z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Rows in the user's units, where there are no indicators. What is left out is drawn."""
        if self.projection is not None:
            Z = self.projection.invert(Z, rng)
        numbers, codes = np.split(Z, [len(self.transform.edge)], axis=1)
        return np.column_stack([self.transform.invert(numbers), codes])[:, np.argsort(self.order)]

    def leading(self, rank: int) -> "Preparation":
        """With at most `rank` principal components, if there is a projection."""
        return replace(self, projection=self.projection and self.projection.leading(rank))

    def residual_log_density(self, X: np.ndarray) -> np.ndarray:
        """How ordinary each row is in the directions that `apply` drops; 0 if it drops none."""
        if self.projection is None:
            return np.zeros(len(X))
        return self.projection.residual_log_density(self.projection.fill(self.unprojected(X)))

    def to_dict(self) -> dict[str, Any]:
        def plain(part: Any) -> dict[str, Any] | None:
            return part and {name: np.asarray(value).tolist() for name, value in vars(part).items()}

        return {
            "order": self.order.tolist(),
            "transform": plain(self.transform),
            "projection": plain(self.projection),
            "indicators": plain(self.indicators),
        }

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> "Preparation":
        def arrays(part: dict[str, Any]) -> dict[str, Any]:
            return {name: np.array(value, dtype=np.float64) for name, value in part.items()}

        order = np.array(plain["order"], dtype=np.int64)
        transform = Transform(**arrays(plain["transform"]))
        if sorted(order) != list(range(len(order))):
            raise ValueError("the order of the columns is not a permutation")
        lengths = {len(part) for part in vars(transform).values()}
        if len(lengths) > 1 or max(lengths) > len(order):
            raise ValueError("the transform does not have one value for each column")
        projection = plain["projection"] and Projection(**arrays(plain["projection"]))
        indicators = plain["indicators"] and Indicators(**arrays(plain["indicators"]))
        return cls(order, transform, projection, indicators)
