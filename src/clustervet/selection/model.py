"""What an answer needs to label any row: a preparation, and groups in the prepared space."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clustervet.mixture.model import Mixture
from clustervet.prepare.cleaning import clean, level_codes, with_censored_means
from clustervet.prepare.preparation import Preparation
from clustervet.rows.base import usable_rows
from clustervet.rows.distances import nearest_neighbours
from clustervet.tables.schema import Schema

VOTERS = 5


@dataclass(frozen=True, eq=False)
class Grouping:
    """Groups as unions of a mixture's components or, if those cannot trace them, by prototypes.

    With prototypes, the mixture still fills missing cells, scores density and tells noise.
    """

    k: int
    mixture: Mixture
    clusters: np.ndarray  # the group of each component, or of each prototype if there are any
    prototypes: np.ndarray | None = None  # (m, r) in the prepared space
    has_noise: bool = False  # whether rows of the mixture's noise component are labelled -1

    @classmethod
    def of(cls, mixture: Mixture) -> "Grouping":
        """One group for each component."""
        return cls(mixture.k, mixture, np.arange(mixture.k), has_noise=mixture.spec.noise)

    @property
    def is_plain(self) -> bool:
        return self.prototypes is None and self.mixture.k == self.k

    def probabilities(self, Z: np.ndarray) -> np.ndarray:
        """(n, k + 1): each row's probability of each group and, last, of noise."""
        shares = np.zeros((len(Z), self.k + 1))
        if self.k == 1 or not len(Z):
            shares[:, 0] = 1
            return shares
        if self.prototypes is None or self.has_noise:
            components = self.mixture.responsibilities(Z)
        if self.prototypes is None:
            shares[:, :-1] = components[:, : self.mixture.k] @ np.eye(self.k)[self.clusters]
        else:
            voters = min(VOTERS, len(self.prototypes))
            distances, nearest = nearest_neighbours(self.prototypes, voters, self.filled(Z))
            votes = (distances[:, :1] + 1e-9) ** 2 / (distances + 1e-9) ** 2
            np.add.at(shares, (np.arange(len(Z))[:, None], self.clusters[nearest]), votes)
        shares[:, :-1] += 1e-300  # a row that is all noise still has shares that sum to 1
        shares /= shares.sum(axis=1, keepdims=True)
        if self.has_noise:
            shares *= 1 - components[:, -1:]
            shares[:, -1] = components[:, -1]
        return shares

    def assign(self, Z: np.ndarray) -> np.ndarray:
        return _labels(self.probabilities(Z))

    def filled(self, Z: np.ndarray) -> np.ndarray:
        return self.mixture.impute(Z) if np.isnan(Z).any() else Z

    def renamed(self, names: np.ndarray) -> "Grouping":
        """Group g becomes `names[g]`. Groups that get the same name are joined."""
        return replace(self, k=int(names.max()) + 1, clusters=names[self.clusters])


@dataclass(frozen=True, eq=False)
class Model:
    """Methods take (n, d) arrays of the used columns, as `Table.read` gives them."""

    schema: Schema
    preparation: Preparation
    grouping: Grouping

    @property
    def k(self) -> int:
        return self.grouping.k

    def assign(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's label and its probability. A row with no usable cell gets -1 and NaN."""
        cleaned = clean(self.schema, values)
        shares, empty = self.grouping.probabilities(self.prepare(cleaned)), ~usable_rows(cleaned)
        return np.where(empty, -1, _labels(shares)), np.where(empty, np.nan, shares.max(axis=1))

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """(n, k). What a row lacks of summing to 1 is its probability of being noise."""
        return self.grouping.probabilities(self.prepare(clean(self.schema, values)))[:, :-1]

    def embed(self, values: np.ndarray) -> np.ndarray:
        """The rows in the space where they were clustered: complete, with levels as indicators."""
        return self.embed_cleaned(clean(self.schema, values))

    def embed_cleaned(self, cleaned: np.ndarray) -> np.ndarray:
        Z = self.grouping.filled(self.prepare(cleaned))
        n_levels = self.grouping.mixture.column_types.n_levels
        if not any(n_levels):
            return Z
        columns = zip(Z.T[:, :, None], n_levels, strict=True)
        return np.hstack(
            [np.rint(z) == np.arange(count) if count else z for z, count in columns], dtype=float
        )

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """In the prepared space, with missing cells filled, so that all rows compare."""
        coded = self._coded(clean(self.schema, values))
        along = self.grouping.mixture.log_density(
            self.grouping.filled(self.preparation.apply(coded))
        )
        return along + self.preparation.residual_log_density(coded)

    def prepare(self, cleaned: np.ndarray) -> np.ndarray:
        return self.preparation.apply(self._coded(cleaned))

    def _coded(self, cleaned: np.ndarray) -> np.ndarray:
        """With codes in the columns that the mixture takes as categories, ratings among them."""
        numbers, columns = with_censored_means(self.schema, cleaned), self.grouping.mixture.columns
        if columns is None:
            return numbers
        is_code = np.array(columns.n_levels)[np.argsort(self.preparation.order)] > 0
        return np.where(is_code, level_codes(self.schema, cleaned), numbers)

    def to_dict(self) -> dict[str, Any]:
        grouping = self.grouping
        return {
            "preparation": self.preparation.to_dict(),
            "k": grouping.k,
            "mixture": grouping.mixture.to_dict(),
            "owners": grouping.clusters.tolist(),
            "landmarks": None if grouping.prototypes is None else grouping.prototypes.tolist(),
            "has_noise": grouping.has_noise,
        }

    @classmethod
    def from_dict(cls, plain: dict[str, Any], schema: Schema) -> "Model":
        mixture, clusters = Mixture.from_dict(plain["mixture"]), np.array(plain["owners"], np.int64)
        prototypes = (
            None if plain["landmarks"] is None else np.array(plain["landmarks"], np.float64)
        )
        count = mixture.k if prototypes is None else len(prototypes)
        if clusters.shape != (count,) or not 0 <= clusters.min() <= clusters.max() < plain["k"]:
            raise ValueError("its groups do not match its components")
        grouping = Grouping(plain["k"], mixture, clusters, prototypes, plain["has_noise"])
        return cls(schema, Preparation.from_dict(plain["preparation"]), grouping)


def _labels(shares: np.ndarray) -> np.ndarray:
    labels = shares.argmax(axis=1)
    return np.where(labels == shares.shape[1] - 1, -1, labels)
