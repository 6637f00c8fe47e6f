"""A variational posterior over mixtures: its weights, its predictive density, and draws from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from clustervet.kernels.gaussian.records import DIAGONAL, FACTORED, FULL
from clustervet.mixture.density import Density, new_density
from clustervet.mixture.families import discrete_families
from clustervet.mixture.families.base import Margins
from clustervet.mixture.families.gaussian import Gaussian
from clustervet.mixture.model import Mixture, mixture_from
from clustervet.mixture.parameters import Priors as Priors
from clustervet.mixture.parameters import Start

LIVE_WEIGHT = 0.01


@dataclass(frozen=True, eq=False)
class Posterior:
    """q(π, θ). The ELBO is `terms["fit"]` less the other terms, which are KL divergences."""

    priors: Priors  # with nothing left as None
    counts: np.ndarray  # (K,) the rows that each component has been given
    point: Mixture  # posterior means, with the inverses of the expected precisions as covariances
    assignment: Density  # whose responsibilities are q(Z)
    groups: Start  # what q was made from, from which a later fit can go on
    elbo: float
    terms: dict[str, float]
    elbos: np.ndarray  # after each step and each move that was kept
    discrete: dict[str, tuple[np.ndarray, np.ndarray, Margins]]  # each family's sums and sizes

    @property
    def weights(self) -> np.ndarray:
        """The expected weights."""
        if not self.priors.process:
            return self.concentrations / self.concentrations.sum()
        taken, left = self.concentrations
        return _break_stick(taken / (taken + left))

    @property
    def concentrations(self) -> np.ndarray:
        """The Dirichlet's parameters (K,), or those of the sticks' beta distributions (2, K)."""
        if not self.priors.process:
            return self.counts + self.priors.concentration
        later = np.cumsum(self.counts[::-1])[::-1][1:]
        return np.array([1 + self.counts, np.append(later + self.priors.concentration, 0.0)])

    @property
    def mean_precisions(self) -> np.ndarray:
        return self.counts + self.priors.mean_precision

    @property
    def dofs(self) -> np.ndarray:
        """(K,): the degrees of freedom of each precision's Wishart."""
        tied = self.point.spec.shape == "EEE"
        return (
            np.full_like(self.counts, self.counts.sum()) if tied else self.counts
        ) + self.priors.dof

    @cached_property
    def predictive(self) -> Density:
        """The density of a new row with the parameters integrated out: Student-t, if `full`.

        For categories that is their mean probabilities. Counts are Poisson at their mean rates.
        """
        point = self.point
        d = point.means.shape[1]
        if not self.priors.full or not d:
            return replace(point, weights=self.weights).density
        layout, dofs, lost = {
            "VVI": (FACTORED, self.dofs, 0),
            "VII": (DIAGONAL, d * self.dofs, 0),
        }.get(point.spec.shape, (FULL, self.dofs, d - 1))
        widening = (1 + 1 / self.mean_precisions) * dofs / (dofs - lost)
        scales = point.covariances * widening[:, None, None]
        own_dofs: Any = dofs - lost  # one for each component
        model = point.parameters._replace(weights=self.weights, covariances=scales, dof=own_dofs)
        student = Gaussian(point.families[0].columns, False, point.spec, layout)
        return new_density((student, *point.families[1:]), model, point.rounding_variance)

    def as_mixture(self, least_weight: float = LIVE_WEIGHT) -> Mixture:
        """The components that kept some weight, as a start or a model. It has no likelihood yet."""
        weights, point = self.weights, self.point
        live = np.flatnonzero(weights >= min(least_weight, weights.max()))
        return mixture_from(
            replace(point.spec, k=len(live)),
            point.parameters.take(live)._replace(weights=weights[live] / weights[live].sum()),
            resolution=point.resolution,
            n_rows=point.n_rows,
            converged=point.converged,
            failure=point.failure,
        )

    def draw(self, rng: np.random.Generator) -> Mixture:
        """One mixture from q."""
        if self.priors.process:
            weights = _break_stick(np.append(rng.beta(*self.concentrations[:, :-1]), 1.0))
        else:
            weights = rng.dirichlet(self.concentrations)
        if not self.priors.full:
            return replace(self.point, weights=weights)
        discrete: dict[str, np.ndarray] = {
            family.type: family.draw_parameters(*self.discrete[family.type], self.priors, rng)
            for family in discrete_families(self.point.column_types)
        }
        drawn = replace(self.point, weights=weights, discrete=discrete)
        if not self.point.means.size:
            return drawn
        roots = self._draw_roots(rng)
        errors = (roots @ rng.standard_normal((*self.point.means.shape, 1)))[..., 0]
        means = self.point.means + errors / np.sqrt(self.mean_precisions)[:, None]
        return replace(drawn, means=means, covariances=roots @ roots.mT)

    def simulate(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """A replicate table: one draw of the parameters, and then rows."""
        return self.draw(rng).simulate(n_rows, rng)

    def _draw_roots(self, rng: np.random.Generator) -> np.ndarray:
        """Square roots of inverse-Wishart covariances, by Bartlett's decomposition."""
        k, d = self.point.means.shape
        shape, dofs = self.point.spec.shape, self.dofs[:, None]
        if shape == "VII":
            squares = rng.chisquare(d * dofs) / d
        else:
            squares = rng.chisquare(dofs - np.arange(d) * (shape != "VVI"))
        # An empty component has the bare prior, whose draws can be all but singular.
        bartlett = np.sqrt(np.maximum(squares, 1e-6))[:, :, None] * np.eye(d)
        if shape[2] != "I":
            bartlett += np.tril(rng.standard_normal((k, d, d)), -1)
        if shape == "EEE":
            bartlett[1:] = bartlett[0]
        scales = np.linalg.cholesky(self.point.covariances * dofs[:, :, None])
        return np.linalg.solve(bartlett, scales.mT).mT


def _break_stick(fractions: np.ndarray) -> np.ndarray:
    return fractions * np.append(1.0, np.cumprod(1 - fractions[:-1]))
