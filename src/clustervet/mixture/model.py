"""A fitted mixture: plain data that can score, label, impute and simulate."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from clustervet.mixture.columns import ColumnTypes
from clustervet.mixture.density import Density, new_density
from clustervet.mixture.families import families_of
from clustervet.mixture.families.base import Family, Sampler
from clustervet.mixture.noise import draw_noise, noise_log_density
from clustervet.mixture.parameters import Start
from clustervet.mixture.spec import MixtureSpec
from clustervet.rows.base import Block
from clustervet.rows.distances import spans
from clustervet.rows.memory import as_rows
from clustervet.rows.pool import thread_map

_ARRAYS = ("weights", "means", "covariances", "resolution", "noise_box")
_SAVED_AS = {"classification_entropy": "doubt"}
_SIMULATED_CELLS, _FEWEST_SIMULATED_ROWS = 2**16, 1024  # in a block, which has its own stream


@dataclass(frozen=True, eq=False)
class Mixture:
    """A mixture and the record of its fit. If `failure` is set, its criteria are infinite.

    `means` and `covariances` cover the d measurements alone. Methods take and give all columns.
    """

    spec: MixtureSpec
    weights: np.ndarray  # (K,); with `noise_weight` they sum to 1
    means: np.ndarray  # (K, d)
    covariances: np.ndarray  # (K, d, d); for Student-t components, the scale matrices
    dof: float = math.inf  # shared by the components
    noise_weight: float = 0.0
    noise_box: np.ndarray | None = None  # (2, d): low and high
    resolution: np.ndarray | None = None  # each column's rounding step
    log_likelihood: float = math.nan
    n_rows: float = math.nan  # the summed weight of the rows fitted
    entropy: float = math.nan  # of the responsibilities, summed over rows
    classification_entropy: float = math.nan  # -Σ ln(each row's largest responsibility)
    n_steps: int = 0
    converged: bool = False
    failure: str | None = None
    discrete: Mapping[str, np.ndarray] = field(default_factory=dict)  # as in `Start`
    columns: ColumnTypes | None = None  # None if all are measurements

    @property
    def k(self) -> int:
        return self.spec.k

    @cached_property
    def n_parameters(self) -> int:
        own = sum(family.n_parameters(self.k) for family in self.families)
        return self.spec.n_weight_parameters + own

    @cached_property
    def parameters(self) -> Start:
        """The parameters alone, from which another fit can start."""
        gaussians = self.means, self.covariances, self.dof
        return Start(self.weights, *gaussians, self.noise_weight, True, self.discrete, self.columns)

    @property
    def column_types(self) -> ColumnTypes:
        return self.parameters.column_types

    @property
    def n_columns(self) -> int:
        return len(self.column_types)

    @cached_property
    def families(self) -> tuple[Family, ...]:
        return families_of(self.column_types, self.spec)

    def largest_first(self) -> "Mixture":
        """The same mixture, with its components in order of weight."""
        ordered = self.parameters.take(np.argsort(-self.weights, kind="stable"))
        names = "weights", "means", "covariances", "discrete"
        return replace(self, **{name: getattr(ordered, name) for name in names})

    def column_parameters(self, column: int) -> np.ndarray:
        """A category's probabilities (K, levels), or any other column's means (K, 1)."""
        columns = self.column_types
        own = columns.types[column]
        widths = [columns.n_levels[other] or 1 for other in columns.of(own) if other <= column]
        matrix = self.means if own == "measurement" else self.discrete[own]
        return matrix[:, sum(widths[:-1]) : sum(widths)]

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
        """BIC, plus a charge for rows whose component is uncertain."""
        return math.inf if self.failure else self.bic + 2 * self.classification_entropy

    @property
    def noise_density(self) -> float:
        """The noise component's density inside its box."""
        if self.noise_box is None:
            return 0.0
        return math.exp(noise_log_density(self.noise_box[0], self.noise_box))

    @property
    def rounding_variance(self) -> np.ndarray | float:
        """The variance of each column's rounding error."""
        return 0.0 if self.resolution is None else self.resolution**2 / 12

    @cached_property
    def density(self) -> Density:
        return new_density(self.families, self.parameters, self.rounding_variance, self.noise_box)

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
        parts = (self.parameters.take([k])._replace(noise_weight=0.0) for k in range(self.k))
        columns = [
            mixture_from(alone, part, resolution=self.resolution).log_density(data)
            for part in parts
        ]
        if self.noise_box is not None:
            blocks = as_rows(data).map(partial(_noise_of_block, self.noise_box))
            columns.append(np.concatenate(list(blocks)) + math.log(self.noise_weight or 1e-300))
        return np.column_stack(columns)

    def impute(self, data: Any) -> np.ndarray:
        """The rows, with each missing cell at its mean, or likeliest level, given the others."""
        return self.density.evaluate(data, "imputed")

    def simulate(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """Fresh rows, in random order and not rounded."""
        return self.simulate_labelled(n_rows, rng)[0]

    def simulate_labelled(
        self, n_rows: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fresh rows, and the component that each came from."""
        values, labels = np.empty((n_rows, self.n_columns)), np.empty(n_rows, np.int64)
        blocks = list(
            spans(0, n_rows, max(_FEWEST_SIMULATED_ROWS, _SIMULATED_CELLS // values.shape[1]))
        )
        streams = [rng, *map(np.random.default_rng, rng.integers(2**63, size=len(blocks[1:])))]

        def fill(index: int) -> None:
            self._simulate_into(values[blocks[index]], labels[blocks[index]], streams[index])

        thread_map(fill, range(len(blocks)))
        return values, labels

    def _simulate_into(self, out: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> None:
        weights = np.append(self.weights, self.noise_weight)
        counts = rng.multinomial(len(out), weights / weights.sum())
        parts = [draw(counts, rng) for draw in self._samplers]
        values = parts[0]
        if len(parts) > 1:
            values = np.empty(out.shape)
            for family, part in zip(self.families, parts, strict=True):
                values[:, family.index] = part
        if self.noise_box is not None:
            values[len(out) - counts[-1] :] = draw_noise(counts[-1], self.noise_box, rng)
        order = rng.permutation(len(out))
        values.take(order, axis=0, out=out, mode="clip")  # "raise" would go through a buffer
        labels[:] = np.repeat([*range(self.k), -1], counts)[order]

    @cached_property
    def _samplers(self) -> list[Sampler]:
        return [family.sampler(self.parameters) for family in self.families]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. A number that is not finite is left out: it is the default."""
        names = [each.name for each in fields(self) if each.name not in ("discrete", "columns")]
        plain = {_SAVED_AS.get(name, name): getattr(self, name) for name in names}
        plain["spec"] = asdict(self.spec)
        if self.columns:
            plain["types"], plain["n_levels"] = (
                list(self.columns.types),
                list(self.columns.n_levels),
            )
            plain["discrete"] = {name: part.tolist() for name, part in self.discrete.items()}
        return {
            name: value.tolist() if isinstance(value, np.ndarray | np.generic) else value
            for name, value in plain.items()
            if not isinstance(value, float) or math.isfinite(value)
        }

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> "Mixture":
        saved = {each.name: _SAVED_AS.get(each.name, each.name) for each in fields(cls)}
        given = {name: plain[key] for name, key in saved.items() if key in plain}
        for name in _ARRAYS:
            if given.get(name) is not None:
                given[name] = np.array(given[name], dtype=np.float64)
        given["spec"] = MixtureSpec(**plain["spec"])
        if "types" in plain:
            k, d = given["means"].shape
            given["covariances"] = given["covariances"].reshape(k, d, d)
            given["columns"] = ColumnTypes(
                tuple(plain["types"]), tuple(map(int, plain["n_levels"]))
            )
            given["discrete"] = {
                name: np.array(part, dtype=np.float64) for name, part in plain["discrete"].items()
            }
        return cls(**given)

    def _criterion(self, cost: float) -> float:
        return math.inf if self.failure else cost * self.n_parameters - 2 * self.log_likelihood


def mixture_from(spec: MixtureSpec, model: Start, **record: Any) -> Mixture:
    """A mixture with the parameters of `model`, whose covariances must be matrices."""
    return Mixture(spec, *model[:5], discrete=model.discrete, columns=model.columns, **record)


def _noise_of_block(box: np.ndarray, block: Block) -> np.ndarray:
    return noise_log_density(block.values, box)
