"""Measurements: Gaussian or Student-t components, with any of the 14 covariance shapes."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg.lapack import dsyev

from clustervet.errors import InputError
from clustervet.kernels import records
from clustervet.kernels.batches import lay_out
from clustervet.kernels.gaussian import missing, passes, shapes, updates, wishart
from clustervet.kernels.gaussian import records as own
from clustervet.kernels.lanes import WIDTH, empty_vectors
from clustervet.kernels.linking import Part
from clustervet.kernels.partitions import add_scatters
from clustervet.mixture.batches import AS_THEY_STAND, LARGEST_VALUE, as_input, refuse_infinite
from clustervet.mixture.families.base import Family, Sampler, Setting
from clustervet.mixture.parameters import Start
from clustervet.mixture.spec import MixtureSpec

_FIRST_DOF = 10.0


@dataclass(frozen=True)
class Gaussian(Family):
    spec: MixtureSpec
    layout: int

    records = own.RECORDS

    @property
    def letters(self) -> str:
        return self.spec.letters(len(self.columns))

    @property
    def closed_form(self) -> bool:
        return "VE" not in self.letters

    @property
    def monotone(self) -> bool:
        return not self.spec.student

    def n_parameters(self, k: int) -> int:
        return self.spec.n_gaussian_parameters(len(self.columns))

    def shapes(self, k: int) -> dict[str, Any]:
        return own.shapes(k, len(self.columns), self.letters, self.layout)

    def parts(self, incomplete: bool) -> dict[int, Part]:
        parts = {
            records.ADD_LOG_DENSITY: passes.add_log_density,
            records.ADD_STATISTICS: passes.add_statistics,
            records.SUMMARISE: updates.summarise,
            records.M_STEP: wishart.m_step if self.variational else updates.m_step,
            records.SQUARED_LENGTH: updates.squared_length,
            own.FACTORISE: updates.factorise,
        }
        if incomplete:
            parts[own.COMPLETE] = missing.complete
        if not self.variational:
            with_axes = self.letters[1] != self.letters[2]
            correlated = shapes.fit_with_axes if with_axes else shapes.fit_without_axes
            parts[own.COVARIANCES] = shapes.fit_diagonal if self.letters[2] == "I" else correlated
        return parts

    def to_batches(
        self, values: np.ndarray, centre: np.ndarray, order: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Rows with missing cells are put in the order of their patterns."""
        measured, centre = as_input(values[:, self.index]), centre[self.index]
        n_rows, d = measured.shape
        cells = empty_vectors(-(-n_rows // WIDTH), d)
        squares = lay_out(measured, AS_THEY_STAND if order is None else order, centre, cells)
        if not squares < LARGEST_VALUE:
            refuse_infinite(values)
        if np.isnan(squares):
            order, patterns = _group_by_pattern(np.isnan(measured))
            cells = empty_vectors(len(cells), d + 1)
            lay_out(measured, order, centre, cells)
            cells[:, d] = np.pad(patterns, (0, -n_rows % WIDTH), "edge").reshape(-1, WIDTH)
        return cells, order

    def prepare(self, arrays: Any, setting: Setting) -> None:
        arrays.rounding_variance[:] = setting.rounding_variance[self.index]
        arrays.floor[:] = setting.collapse_floor[self.index]
        arrays.most_on_floor[:], arrays.fewest_rows[:] = setting.most_on_floor, setting.fewest_rows
        arrays.volumes[:] = arrays.accepted_volumes[:] = 1.0
        arrays.dofs[:] = arrays.accepted_dof[:] = math.inf
        if self.letters[1:] == "EV":
            arrays.accepted_axes[:] = np.eye(len(self.columns))
        if self.variational:
            self._write_prior(arrays, setting.priors, setting.centre[self.index])

    def _write_prior(self, arrays: Any, priors: Any, centre: np.ndarray) -> None:
        scale = as_stack(priors.covariance[None], self.layout)
        try:
            root = np.linalg.cholesky(as_matrices(scale)[0])
        except np.linalg.LinAlgError:
            raise InputError(
                "The covariance prior is not positive definite. If it comes from the data, a "
                "column is redundant and the variance floor is 0."
            ) from None
        arrays.mean_precision[:], arrays.wishart_dof[:] = priors.mean_precision, priors.dof
        arrays.prior_mean[:], arrays.scale[:] = priors.mean - centre, scale[0]
        arrays.log_determinant[:] = 2 * np.log(root.diagonal()).sum()

    def write_summary(self, arrays: Any, start: Start, setting: Setting) -> None:
        np.subtract(start.means, setting.centre[self.index], out=arrays.first)
        second = arrays.second
        second[:] = as_stack(start.covariances, self.layout)
        if not start.includes_rounding:
            added = setting.rounding_variance[self.index]
            second += np.diag(added) if self.layout >= own.TIED else added
        if self.spec.student:
            dof = start.dof if start.dof < math.inf else _FIRST_DOF
            arrays.dofs[:], arrays.accepted_dof[:], arrays.tails[:] = dof, dof, 1 / dof
        if self.letters[1:] == "VE":
            pooled = (arrays.counts[:-1] @ second.reshape(len(second), -1)).reshape(second[0].shape)
            arrays.accepted_axes[0] = dsyev(pooled)[1].T

    def read_summary(self, arrays: Any, start: Start, setting: Setting) -> Start:
        means, dof = arrays.first + setting.centre[self.index], float(arrays.accepted_dof[0])
        return start._replace(means=means, covariances=arrays.second.copy(), dof=dof)

    def write_parameters(
        self, arrays: Any, model: Start, centre: np.ndarray, rounding_variance: np.ndarray
    ) -> None:
        arrays.means[:] = model.means - centre[self.index]
        arrays.covariances[:] = as_stack(model.covariances, self.layout)
        arrays.dofs[:], arrays.rounding_variance[:] = model.dof, rounding_variance[self.index]
        if updates.factorise(arrays.block, arrays.parameters):
            raise InputError("A covariance of the mixture is not positive definite.")

    def read_parameters(self, arrays: Any, model: Start, setting: Setting) -> Start:
        return model._replace(
            means=arrays.means + setting.centre[self.index],
            covariances=as_matrices(arrays.covariances).copy(),
            dof=float(arrays.dofs[0]),
        )

    def sampler(self, model: Start) -> Sampler:
        if self.spec.shape[2] == "I":
            return partial(_draw, model, np.sqrt(model.covariances.diagonal(0, 1, 2)))
        return partial(_draw, model, np.linalg.cholesky(model.covariances).mT)

    def expected_cells(
        self, arrays: Any, cells: np.ndarray, responsibilities: np.ndarray, centre: np.ndarray
    ) -> np.ndarray:
        expected = np.zeros((len(responsibilities), len(self.columns)))
        if cells.shape[1] > len(self.columns):
            missing.add_conditional_means(
                arrays.block, arrays.parameters, arrays.work, cells, responsibilities, expected
            )
        return expected + centre[self.index]

    def split(self, start: Start, index: int, variances: np.ndarray) -> Start:
        """Cut across the longest axis. The halves keep the mean and covariance between them."""
        means, covariances = start.means, as_matrices(start.covariances)
        scales = np.sqrt(variances[self.index])
        lengths, axes, _ = dsyev(covariances[index] / scales / scales[:, None])  # eigh, but quicker
        shift = math.sqrt(2 / math.pi * lengths[-1]) * axes[:, -1] * scales  # a half-normal's mean
        means[index] -= shift
        means[-1] += shift
        covariances[index] = covariances[-1] = covariances[index] - shift * shift[:, None]
        return start._replace(covariances=covariances)


def _draw(model: Start, roots: np.ndarray, counts: np.ndarray, rng: Any) -> np.ndarray:
    """`roots` are deviations (K, d), or matrices that turn standard normal rows into ours."""
    values = rng.standard_normal((counts.sum(), model.means.shape[1]))
    if model.dof < math.inf:
        values *= np.sqrt(model.dof / rng.chisquare(model.dof, (len(values), 1)))
    first = 0
    for count, mean, root in zip(counts.tolist(), model.means, roots, strict=False):
        part = values[first : first + count]
        np.add(part * root if root.ndim == 1 else part @ root, mean, out=part)
        first += count
    return values


def group_moments(
    values: np.ndarray, weights: np.ndarray, labels: np.ndarray, k: int, diagonal: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of each of `k` groups of complete rows. The label -1 is left out."""
    d = values.shape[1]
    counts, means = np.zeros(k + 1), np.zeros((k, d))
    scatters, vectors = np.zeros((k, 1 if diagonal else d, d)), empty_vectors(d + 1)
    vectors[:] = 0.0
    add_scatters(values, weights, labels, counts, means, scatters, vectors)
    return means, scatters / np.where(counts[:k] > 0, counts[:k], 1.0)[:, None, None]


def pooled_moments(
    start: Any, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weight, mean and covariance of each pair of components, taken together."""
    covariances, weights = start.covariances, start.weights[first] + start.weights[second]
    share = (start.weights[first] / weights)[:, None]
    shift = start.means[first] - start.means[second]
    within = share[..., None] * covariances[first] + (1 - share[..., None]) * covariances[second]
    scaled, is_diagonal = share * (1 - share) * shift, covariances.shape[1] == 1
    between = (scaled[:, None, :] if is_diagonal else scaled[:, :, None]) * shift[:, None, :]
    return weights, start.means[second] + share * shift, within + between


def as_stack(matrices: np.ndarray, layout: int) -> np.ndarray:
    """Matrices (K, d, d) or diagonals (K, 1, d), in the form that `layout` holds them."""
    if layout >= own.TIED:
        return as_matrices(matrices)
    return matrices if matrices.shape[1] == 1 else matrices.diagonal(0, 1, 2)[:, None]


def as_matrices(stack: np.ndarray) -> np.ndarray:
    """Matrices (K, d, d), from matrices or diagonals (K, 1, d)."""
    _, r, d = stack.shape
    return stack if r == d else np.where(np.eye(d), stack, 0.0)


def layout_of(letters: str) -> int:
    return own.DIAGONAL if letters[2] == "I" else own.TIED if letters == "EEE" else own.FULL


def _group_by_pattern(missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order that puts like patterns together, complete rows first, and each row's code in it."""
    packed = np.packbits(missing, axis=1)
    order = np.lexsort(packed.T)
    changes = np.diff(packed[order], axis=0, prepend=np.uint8(0)).any(axis=1)
    return order, np.cumsum(changes)
