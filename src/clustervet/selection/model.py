"""What an answer needs to label any row: a preparation, and groups in the prepared space."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clustervet.mixture.model import Mixture
from clustervet.prepare.cleaning import clean
from clustervet.prepare.preparation import Preparation
from clustervet.rows.base import usable_rows
from clustervet.rows.distances import nearest_neighbours
from clustervet.tables.schema import Schema

VOTERS = 5


@dataclass(frozen=True, eq=False)
class Grouping:
    """Groups as unions of a mixture's components or, if those cannot trace them, by landmarks.

    With landmarks, the mixture still fills missing cells, scores density and tells noise.
    """

    k: int
    mixture: Mixture
    owners: np.ndarray  # the group of each component, or of each landmark if there are any
    landmarks: np.ndarray | None = None  # (m, r) prepared rows
    has_noise: bool = False  # whether rows of the mixture's noise component are labelled -1

    @classmethod
    def of(cls, mixture: Mixture) -> "Grouping":
        """One group for each component."""
        return cls(mixture.k, mixture, np.arange(mixture.k), has_noise=mixture.spec.noise)

    @property
    def is_plain(self) -> bool:
        return self.landmarks is None and self.mixture.k == self.k

    def shares(self, Z: np.ndarray) -> np.ndarray:
        """(n, k + 1): each row's probability of each group and, last, of noise."""
        shares, members = np.zeros((len(Z), self.k + 1)), np.eye(self.k)
        if self.k == 1 or not len(Z):
            shares[:, 0] = 1
            return shares
        components = self.mixture.responsibilities(Z)
        if self.landmarks is None:
            shares[:, :-1] = components[:, : self.mixture.k] @ members[self.owners]
        else:
            voters = min(VOTERS, len(self.landmarks))
            distances, nearest = nearest_neighbours(self.landmarks, voters, self.mixture.impute(Z))
            votes = (distances[:, :1] + 1e-9) ** 2 / (distances + 1e-9) ** 2
            np.add.at(shares, (np.arange(len(Z))[:, None], self.owners[nearest]), votes)
        shares[:, :-1] += 1e-300  # a row that is all noise still has shares that sum to 1
        shares /= shares.sum(axis=1, keepdims=True)
        if self.has_noise:
            shares *= 1 - components[:, -1:]
            shares[:, -1] = components[:, -1]
        return shares

    def assign(self, Z: np.ndarray) -> np.ndarray:
        return _labels(self.shares(Z))

    def renamed(self, names: np.ndarray) -> "Grouping":
        """Group g becomes `names[g]`. Groups that get the same name are joined."""
        return replace(self, k=int(names.max()) + 1, owners=names[self.owners])


@dataclass(frozen=True, eq=False)
class Model:
    """Methods take (n, d) arrays of the used columns in the user's units, with NaN for missing."""

    schema: Schema
    preparation: Preparation
    grouping: Grouping

    @property
    def k(self) -> int:
        return self.grouping.k

    def assign(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's label and its probability. A row with no number gets -1 and NaN."""
        shares = self.grouping.shares(self._prepared(values))
        empty = ~usable_rows(values)
        return np.where(empty, -1, _labels(shares)), np.where(empty, np.nan, shares.max(axis=1))

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """(n, k). What a row lacks of summing to 1 is its probability of being noise."""
        return self.grouping.shares(self._prepared(values))[:, :-1]

    def embed(self, values: np.ndarray) -> np.ndarray:
        """The rows in the space where they were clustered, with missing cells filled."""
        Z = self._prepared(values)
        return self.grouping.mixture.impute(Z) if np.isnan(Z).any() else Z

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """In the prepared space, with missing cells filled, so that all rows compare."""
        along = self.grouping.mixture.log_density(self.embed(values))
        return along + self.preparation.residual_log_density(clean(self.schema, values))

    def _prepared(self, values: np.ndarray) -> np.ndarray:
        return self.preparation.apply(clean(self.schema, values))

    def to_dict(self) -> dict[str, Any]:
        grouping = self.grouping
        return {
            "preparation": self.preparation.to_dict(),
            "k": grouping.k,
            "mixture": grouping.mixture.to_dict(),
            "owners": grouping.owners.tolist(),
            "landmarks": None if grouping.landmarks is None else grouping.landmarks.tolist(),
            "has_noise": grouping.has_noise,
        }

    @classmethod
    def from_dict(cls, plain: dict[str, Any], schema: Schema) -> "Model":
        mixture, owners = Mixture.from_dict(plain["mixture"]), np.array(plain["owners"], np.int64)
        landmarks = None if plain["landmarks"] is None else np.array(plain["landmarks"], np.float64)
        owned = mixture.k if landmarks is None else len(landmarks)
        if owners.shape != (owned,) or not 0 <= owners.min() <= owners.max() < plain["k"]:
            raise ValueError("its groups do not match its components")
        grouping = Grouping(plain["k"], mixture, owners, landmarks, plain["has_noise"])
        return cls(schema, Preparation.from_dict(plain["preparation"]), grouping)


def _labels(shares: np.ndarray) -> np.ndarray:
    labels = shares.argmax(axis=1)
    return np.where(labels == shares.shape[1] - 1, -1, labels)
