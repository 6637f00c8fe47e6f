"""A fitted mixture: plain data that can score, label, impute and simulate."""

import math
from dataclasses import asdict, dataclass, fields
from functools import cached_property, partial
from typing import Any

import numpy as np

from clustervet.mixture.density import Density, layout_of, new_density
from clustervet.mixture.noise import draw_noise, noise_log_density
from clustervet.mixture.spec import MixtureSpec
from clustervet.rows.base import Block
from clustervet.rows.distances import spans
from clustervet.rows.memory import as_rows
from clustervet.rows.pool import thread_map

_ARRAYS = ("weights", "means", "covariances", "resolution", "noise_box")
_SIMULATED_CELLS, _FEWEST_SIMULATED_ROWS = 2**16, 1024  # in a block, which has its own stream


@dataclass(frozen=True, eq=False)
class Mixture:
    """A mixture and the record of its fit. If `failure` is set, its criteria are infinite."""

    spec: MixtureSpec
    weights: np.ndarray  # (K,); with `noise_weight` they sum to 1
    means: np.ndarray  # (K, d)
    covariances: np.ndarray  # (K, d, d); for Student-t components, the scale matrices
    dof: float = math.inf  # shared by the components
    noise_weight: float = 0.0
    noise_box: np.ndarray | None = None  # (2, d): low and high
    resolution: np.ndarray | None = None  # (d,) rounding steps
    log_likelihood: float = math.nan
    n_rows: float = math.nan  # the summed weight of the rows fitted
    entropy: float = math.nan  # of the responsibilities, summed over rows, in nats
    doubt: float = math.nan  # minus the log of each row's largest responsibility, summed
    n_steps: int = 0
    converged: bool = False
    failure: str | None = None

    @property
    def k(self) -> int:
        return self.spec.k

    @cached_property
    def n_parameters(self) -> int:
        return self.spec.n_parameters(self.means.shape[1])

    @cached_property
    def bic(self) -> float:
        """Lower is better, as for `aic`, `sabic` and `icl`."""
        return self._criterion(math.log(self.n_rows))

    @property
    def aic(self) -> float:
        return self._criterion(2.0)

    @property
    def sabic(self) -> float:
        """BIC with Sclove's adjustment of the sample size."""
        return self._criterion(math.log((self.n_rows + 2) / 24))

    @property
    def icl(self) -> float:
        """BIC, plus a charge for rows whose component is in doubt."""
        return math.inf if self.failure else self.bic + 2 * self.doubt

    @property
    def noise_density(self) -> float:
        """The noise component's density inside its box."""
        if self.noise_box is None:
            return 0.0
        return math.exp(noise_log_density(self.noise_box[0], self.noise_box))

    @property
    def blur(self) -> np.ndarray | float:
        """The variance of each column's rounding error."""
        return 0.0 if self.resolution is None else self.resolution**2 / 12

    @cached_property
    def density(self) -> Density:
        return new_density(
            layout_of(self.spec.letters(self.means.shape[1])),
            self.weights,
            self.means,
            self.covariances,
            self.dof,
            self.blur,
            self.noise_weight,
            self.noise_box,
        )

    def assign(self, data: Any) -> np.ndarray:
        """Each row's likeliest component, or -1 for noise."""
        return self.density.evaluate(data, "labels")

    def responsibilities(self, data: Any) -> np.ndarray:
        """(n, K), with one more column, the last, if there is a noise component."""
        return self.density.evaluate(data, "responsibilities")

    def log_density(self, data: Any) -> np.ndarray:
        """The log-density of each row's observed cells.

        With a resolution, it is a lower bound on the log of the mean density over the intervals
        that the cells stand for, so ties cannot raise it.
        """
        return self.density.evaluate(data, "log_density")

    def log_joint(self, data: Any) -> np.ndarray:
        """ln p(row, component), in the shape of `responsibilities`."""
        alone = MixtureSpec(1, self.spec.shape, self.spec.student)
        columns = [
            Mixture(alone, *parts, self.dof, resolution=self.resolution).log_density(data)
            for parts in zip(
                self.weights[:, None], self.means[:, None], self.covariances[:, None], strict=True
            )
        ]
        if self.noise_box is not None:
            blocks = as_rows(data).map(partial(_noise_of_block, self.noise_box))
            columns.append(np.concatenate(list(blocks)) + math.log(self.noise_weight or 1e-300))
        return np.column_stack(columns)

    def impute(self, data: Any) -> np.ndarray:
        """The rows, with each missing cell at its mean given the others."""
        return self.density.evaluate(data, "imputed")

    def simulate(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """Fresh rows (n, d), in random order and not rounded."""
        return self.simulate_labelled(n_rows, rng)[0]

    def simulate_labelled(
        self, n_rows: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fresh rows, and the component that each came from."""
        values, labels = np.empty((n_rows, self.means.shape[1])), np.empty(n_rows, np.int64)
        blocks = list(
            spans(0, n_rows, max(_FEWEST_SIMULATED_ROWS, _SIMULATED_CELLS // values.shape[1]))
        )
        streams = [rng, *map(np.random.default_rng, rng.integers(2**63, size=len(blocks[1:])))]

        def fill(index: int) -> None:
            self._simulate_into(values[blocks[index]], labels[blocks[index]], streams[index])

        thread_map(fill, range(len(blocks)))
        return values, labels

    def _simulate_into(self, out: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> None:
        shares = np.append(self.weights, self.noise_weight)
        counts = rng.multinomial(len(out), shares / shares.sum())
        values = rng.standard_normal(out.shape)
        if self.dof < math.inf:
            values *= np.sqrt(self.dof / rng.chisquare(self.dof, (len(out), 1)))
        first = 0
        for count, mean, root in zip(counts.tolist(), self.means, self._roots, strict=False):
            part = values[first : first + count]
            np.add(part * root if root.ndim == 1 else part @ root, mean, out=part)
            first += count
        if self.noise_box is not None:
            values[first:] = draw_noise(len(out) - first, self.noise_box, rng)
        order = rng.permutation(len(out))
        values.take(order, axis=0, out=out, mode="clip")  # "raise" would go through a buffer
        labels[:] = np.repeat([*range(self.k), -1], counts)[order]

    @cached_property
    def _roots(self) -> np.ndarray:
        """Deviations (K, d), or matrices (K, d, d) that turn standard normal rows into ours."""
        if self.spec.shape[2] == "I":
            return np.sqrt(self.covariances.diagonal(0, 1, 2))
        return np.linalg.cholesky(self.covariances).mT

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. A number that is not finite is left out: it is the default."""
        plain = {field.name: getattr(self, field.name) for field in fields(self)}
        plain["spec"] = asdict(self.spec)
        return {
            name: value.tolist() if isinstance(value, np.ndarray | np.generic) else value
            for name, value in plain.items()
            if not isinstance(value, float) or math.isfinite(value)
        }

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> "Mixture":
        arrays = {
            name: np.array(plain[name], dtype=np.float64)
            for name in _ARRAYS
            if plain.get(name) is not None
        }
        return cls(**{**plain, **arrays, "spec": MixtureSpec(**plain["spec"])})

    def _criterion(self, cost: float) -> float:
        return math.inf if self.failure else cost * self.n_parameters - 2 * self.log_likelihood


def _noise_of_block(box: np.ndarray, block: Block) -> np.ndarray:
    return noise_log_density(block.values, box)
