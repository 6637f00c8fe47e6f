"""The map from a user's columns to the space in which groups are sought, and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clustervet.prepare.projection import Projection
from clustervet.prepare.transforms import Transform


@dataclass(frozen=True)
class Preparation:
    """Reorder the columns, transform each, and project a wide table. NaN cells stay missing."""

    order: np.ndarray  # (d,) an order that the values fix, so that the user's does not matter
    transform: Transform
    projection: Projection | None = None

    def apply(self, X: np.ndarray) -> np.ndarray:
        Z = self.transform.apply(X[:, self.order])
        return Z if self.projection is None else self.projection.apply(Z)

    def invert(self, Z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Rows in the user's units. What a projection left out is drawn afresh."""
        if self.projection is not None:
            Z = self.projection.invert(Z, rng)
        return self.transform.invert(Z)[:, np.argsort(self.order)]

    def residual_log_density(self, X: np.ndarray) -> np.ndarray:
        """How ordinary each row is in the directions that `apply` drops; 0 if it drops none."""
        if self.projection is None:
            return np.zeros(len(X))
        filled = self.projection.fill(self.transform.apply(X[:, self.order]))
        return self.projection.residual_log_density(filled)

    def to_dict(self) -> dict[str, Any]:
        def plain(part: Any) -> dict[str, Any] | None:
            return part and {name: np.asarray(value).tolist() for name, value in vars(part).items()}

        return {
            "order": self.order.tolist(),
            "transform": plain(self.transform),
            "projection": plain(self.projection),
        }

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> "Preparation":
        def arrays(part: dict[str, Any]) -> dict[str, Any]:
            return {name: np.array(value, dtype=np.float64) for name, value in part.items()}

        order = np.array(plain["order"], dtype=np.int64)
        transform = Transform(**arrays(plain["transform"]))
        if sorted(order) != list(range(len(order))):
            raise ValueError("the order of the columns is not a permutation")
        if any(part.shape != order.shape for part in vars(transform).values()):
            raise ValueError("the transform does not have one value for each column")
        projection = plain["projection"] and Projection(**arrays(plain["projection"]))
        return cls(order, transform, projection)
