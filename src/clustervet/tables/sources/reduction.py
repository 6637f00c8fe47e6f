"""The leading principal components of a matrix that is too wide, or too sparse, to use whole."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np

from clustervet.errors import InputError
from clustervet.rows.base import sample_positions
from clustervet.rows.pool import thread_map
from clustervet.tables.text.census import quoted

N_COMPONENTS = 50
MOST_COLUMNS = 50_000  # those of most variance; each adds 270 bytes to a saved model
MOST_ROWS = 50_000  # from which the components are found
_OVERSAMPLING = 10
_POWER_ITERATIONS = 4
_BLOCK_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class Reduction:
    """Plain data, which a model saves so that it can reduce new rows in the same way."""

    width: int  # of the matrix
    kept: np.ndarray  # (columns,) the positions of those that the components draw on
    loadings: np.ndarray  # (columns, components) float32
    centre: np.ndarray  # (components,) of the fitted rows
    explained: float  # the share of the variance that the components hold
    names: list[str] | None = None  # of the kept columns, if the matrix had names

    def apply(self, matrix: Any, names: list[str] | None = None) -> np.ndarray:
        """The scores of each row, shape (rows, components). Columns go by name if both have any."""
        loadings = np.zeros((matrix.shape[1], len(self.centre)))
        loadings[self._places(matrix.shape[1], names)] = self.loadings
        scores = thread_map(lambda span: _finite(matrix[span]) @ loadings, _spans(matrix))
        return np.concatenate(scores) - self.centre

    def to_dict(self) -> dict[str, Any]:
        return {
            "width": self.width,
            "kept": self.kept.tolist(),
            "loadings": base64.b64encode(self.loadings.astype("<f4").tobytes()).decode(),
            "centre": self.centre.tolist(),
            "explained": self.explained,
            "names": self.names,
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> "Reduction":
        kept, centre = np.array(record["kept"], np.int64), np.array(record["centre"], np.float64)
        loadings = np.frombuffer(base64.b64decode(record["loadings"]), "<f4")
        loadings = loadings.reshape(len(kept), len(centre))
        return cls(record["width"], kept, loadings, centre, record["explained"], record["names"])

    def _places(self, width: int, names: list[str] | None) -> np.ndarray:
        if names is not None and self.names is not None:
            places = {name: place for place, name in enumerate(names)}
            if absent := [name for name in self.names if name not in places]:
                raise InputError(f"The matrix lacks {quoted(absent[0])}, which the model uses.")
            return np.array([places[name] for name in self.names])
        if width != self.width:
            raise InputError(
                f"The matrix has {width:,} columns, but the model needs {self.width:,}."
            )
        return self.kept


def is_same_reduction(one: Reduction | None, other: Reduction | None) -> bool:
    if one is None or other is None:
        return one is other
    return one is other or np.array_equal(one.loadings, other.loadings)


def find_reduction(matrix: Any, names: list[str] | None = None) -> Reduction:
    """A randomised SVD of a CSR or dense matrix. The mean is taken off inside each product."""
    n_rows, width = matrix.shape
    if n_rows > MOST_ROWS:
        matrix, n_rows = matrix[sample_positions(n_rows, MOST_ROWS, 0)], MOST_ROWS
    sums = np.zeros((2, width))
    for span in _spans(matrix):
        block = _finite(matrix[span]).astype(np.float64)
        sums += block.sum(axis=0), (block * block).sum(axis=0)
    mean, squares = sums / n_rows
    variances = np.where(squares - mean**2 > 1e-12 * squares, squares - mean**2, 0)
    kept = np.sort(
        np.argsort(-variances, kind="stable")[: min(MOST_COLUMNS, np.count_nonzero(variances))]
    )
    if not len(kept):
        raise InputError("There is no variation in the matrix: every column is constant.")
    if len(kept) < width:
        matrix, mean = matrix[:, kept], mean[kept]
    halves = [matrix[: n_rows // 2], matrix[n_rows // 2 :]]

    def covariance_times(basis: np.ndarray) -> np.ndarray:
        narrow, shift = basis.astype(matrix.dtype), (mean @ basis).astype(matrix.dtype)
        first, second = thread_map(lambda half: half.T @ (half @ narrow - shift), halves)
        return (first + second).astype(np.float64) / n_rows

    size = min(N_COMPONENTS + _OVERSAMPLING, len(kept))
    image = np.random.default_rng(0).normal(size=(len(kept), size))
    for _ in range(_POWER_ITERATIONS + 1):
        basis = np.linalg.qr(image)[0]
        image = covariance_times(basis)
    spreads, axes = np.linalg.eigh(basis.T @ image)
    noise = spreads[-1] * 100 * np.finfo(matrix.dtype).eps
    rank = min(N_COMPONENTS, int(np.count_nonzero(spreads > noise)))
    loadings = (basis @ axes[:, ::-1][:, :rank]).astype(np.float32)
    explained = min(1.0, float(spreads[-rank:].sum() / variances.sum()))
    kept_names = None if names is None else [names[place] for place in kept]
    return Reduction(width, kept, loadings, mean @ loadings, explained, kept_names)


def _spans(matrix: Any) -> list[slice]:
    step = max(1, _BLOCK_CELLS * matrix.shape[0] // max(matrix.size, 1))  # the stored cells
    return [slice(start, start + step) for start in range(0, matrix.shape[0], step)]


def _finite(block: Any) -> Any:
    if not np.isfinite(block if isinstance(block, np.ndarray) else block.data).all():
        raise InputError("A matrix that is reduced cannot have missing or infinite cells.")
    return block
