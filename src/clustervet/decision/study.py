"""Everything that is fitted to one prepared table, each piece made once and only when needed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clustervet.checks.one_group import OneGroup, fit_one_group
from clustervet.checks.uncertainty import Estimate, paired_difference
from clustervet.decision.search import best_of, search
from clustervet.graph.islands import find_islands
from clustervet.graph.neighbourhood import Neighbourhood
from clustervet.mixture.model import Mixture

MOST_NOISE = 0.2  # a larger share is a group or a shape, not strays
FEWEST_MEMBERS = 5  # fewer rows are outliers, not a group


@dataclass(frozen=True, eq=False)
class Study:
    Z: np.ndarray  # (n, r) prepared, shuffled, complete and free of ties
    seed: int
    needed: tuple[int, ...] = ()  # numbers of groups that the user asked for

    @cached_property
    def near(self) -> Neighbourhood:
        return Neighbourhood.of(self.Z)

    @cached_property
    def islands(self) -> np.ndarray:
        return find_islands(self.Z, self.near)

    @cached_property
    def islands_given_groups(self) -> np.ndarray:
        """With one group ruled out, a first corridor need not clear the margin that guards it."""
        return self.islands if self.islands.any() else find_islands(self.Z, self.near, margin=0)

    @cached_property
    def fits(self) -> list[Mixture]:
        """Every mixture tried, from the best BIC to the worst."""
        return search(self.Z, self.islands, self.seed, self.needed)

    @cached_property
    def rivals(self) -> list[Mixture]:
        """The fits whose components could be called groups."""
        fewest = min(FEWEST_MEMBERS, len(self.Z) // 4) - 0.5
        return [
            fit
            for fit in self.fits
            if fit.k > 1
            and not fit.failure
            and fit.noise_weight < MOST_NOISE
            and fit.weights.min() * len(self.Z) >= fewest
        ]

    @cached_property
    def copula(self) -> OneGroup:
        return fit_one_group(self.Z)

    @cached_property
    def ellipse(self) -> Mixture:
        """The best single component, which may have heavy tails or noise around it."""
        return best_of(fit for fit in self.fits if fit.k == 1)

    @property
    def one_group_bic(self) -> float:
        return min(self.copula.bic, self.ellipse.bic)

    @property
    def is_copula_better(self) -> bool:
        return self.copula.bic <= self.ellipse.bic

    @cached_property
    def copula_scores(self) -> np.ndarray:
        return self.copula.log_density - self._charge(self.copula.n_parameters)

    def scores(self, fit: Mixture) -> np.ndarray:
        """Each row's log density less its share of BIC's charge. They sum to -BIC / 2."""
        return fit.log_density(self.Z) - self._charge(fit.n_parameters)

    def gain(self, fit: Mixture) -> Estimate:
        """Nats a row by which `fit` beats one group, both charged for their parameters."""
        single = self.copula_scores if self.is_copula_better else self.scores(self.ellipse)
        return paired_difference(self.scores(fit), single)

    def simulate_one_group(self, replicate: int, n_rows: int | None = None) -> np.ndarray:
        rng = np.random.default_rng([self.seed, replicate])
        return self.copula.simulate(n_rows or len(self.Z), rng)

    def _charge(self, n_parameters: int) -> float:
        return n_parameters * np.log(len(self.Z)) / (2 * len(self.Z))
