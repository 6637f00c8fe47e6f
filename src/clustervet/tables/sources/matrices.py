"""Sources that are one matrix of features: SciPy's sparse matrices, and AnnData."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from clustervet.errors import InputError
from clustervet.tables import limits
from clustervet.tables.names import positional_names, unique_names
from clustervet.tables.parts import ArrayPart, Batch, SparsePart, block_spans
from clustervet.tables.schema import Schema
from clustervet.tables.sources.arrow import column_cells
from clustervet.tables.sources.frames import array_source, cells_source, pandas_cells, table_shape
from clustervet.tables.sources.reduction import N_COMPONENTS, Reduction, find_reduction
from clustervet.tables.survey import Source
from clustervet.tables.text.vectors import as_vectors

WIDEST_UNREDUCED = 2 * N_COMPONENTS


def is_sparse(data: Any) -> bool:
    """Whether `data` is one of SciPy's sparse matrices, without importing SciPy."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)


def is_anndata(data: Any) -> bool:
    return "anndata" in sys.modules and isinstance(data, sys.modules["anndata"].AnnData)


def matrix_source(matrix: Any, schema: Schema | None, reduction: Reduction | None) -> Source:
    """A sparse matrix, or any matrix for a model with a `reduction`. `schema` is that model's."""
    matrix = _checked(matrix)
    n_rows, width = matrix.shape
    if reduction is None and (schema is not None or width <= WIDEST_UNREDUCED or not n_rows):
        table_shape(matrix)
        spans = block_spans(n_rows, width)
        parts = [(SparsePart if is_sparse(matrix) else ArrayPart)(matrix[span]) for span in spans]
        return Source(None, [pa.float64()] * width, parts, [s.stop - s.start for s in spans])
    return _reduced(["row"], [pa.array(np.arange(n_rows))], matrix, None, reduction)


def anndata_source(data: Any, schema: Schema | None, reduction: Reduction | None) -> Source:
    """`X_pca` if it is there, or else `X`, beside the columns of `obs`."""
    if not data.n_obs:
        raise InputError("The AnnData has no rows.")
    headers = [str(data.obs_names.name or "obs_names"), *map(str, data.obs.columns)]
    columns = [column_cells(data.obs_names.to_numpy()), *pandas_cells(data.obs)]
    variables = unique_names(list(map(str, data.var_names)))
    wants_x = reduction is not None or (schema is not None and set(schema.names) & set(variables))
    if "X_pca" in data.obsm and not wants_x:
        scores = _checked(data.obsm["X_pca"])
        source = _beside(headers, columns, scores, _component_names(scores.shape[1]))
        source.notes.append("The data are the principal components in obsm['X_pca'].")
        return source
    if data.X is None:
        raise InputError("The AnnData has neither X nor obsm['X_pca'].")
    matrix = _checked(data.X.to_memory() if hasattr(data.X, "to_memory") else data.X)
    widest = WIDEST_UNREDUCED if is_sparse(matrix) else limits.MOST_COLUMNS - len(headers)
    if reduction is not None or (schema is None and data.n_vars > widest):
        return _reduced(headers, columns, matrix, variables, reduction)
    if schema is not None:
        wanted = set(schema.names)
        if places := [place for place, name in enumerate(variables) if name in wanted]:
            matrix, variables = matrix[:, places], [variables[place] for place in places]
    limits.check_width(len(variables))
    return _beside(headers, columns, matrix, variables)


def h5ad_source(path: Path, schema: Schema | None, reduction: Reduction | None) -> Source:
    """`X` stays on disk unless it is needed."""
    try:
        import anndata
    except ImportError as error:
        raise InputError("An .h5ad file needs anndata: install clustervet[anndata].") from error
    try:
        data = anndata.read_h5ad(path, backed="r")
    except (KeyError, TypeError) as error:
        raise InputError("It is an HDF5 file, but holds no AnnData.") from error
    try:
        return anndata_source(data, schema, reduction)
    finally:
        data.file.close()


def npz_source(path: Path, schema: Schema | None, reduction: Reduction | None) -> Source:
    """What `scipy.sparse.save_npz` wrote, or a lone array. Nothing is ever unpickled."""
    import scipy.sparse

    with np.load(path) as arrays:
        if len(arrays.files) == 1:
            values = arrays[arrays.files[0]]
            return matrix_source(values, schema, reduction) if reduction else array_source(values)
        if "format" not in arrays.files:
            raise InputError("It holds several arrays. Save the one to cluster on as a .npy file.")
    matrix = scipy.sparse.load_npz(path)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)  # SciPy's products trust the indices
    return matrix_source(matrix, schema, reduction)


def _checked(matrix: Any) -> Any:
    """A CSR array or a dense one, of floats."""
    import scipy.sparse

    matrix = matrix if is_sparse(matrix) else np.asarray(matrix)
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiub":
        raise InputError(f"Expected a matrix of real numbers, not {matrix.dtype} {matrix.shape}.")
    matrix = scipy.sparse.csr_array(matrix) if is_sparse(matrix) else matrix
    return matrix if matrix.dtype in (np.float32, np.float64) else matrix.astype(np.float64)


def _reduced(
    headers: list[str],
    columns: Batch,
    matrix: Any,
    names: list[str] | None,
    reduction: Reduction | None,
) -> Source:
    notes = []
    if reduction is None:
        reduction = find_reduction(matrix, names)
        notes.append(
            f"The {matrix.shape[1]:,} columns were reduced to {len(reduction.centre)} principal "
            f"components, which hold {reduction.explained:.0%} of their variance."
        )
    scores = reduction.apply(matrix, names)
    source = _beside(headers, columns, scores, _component_names(scores.shape[1]))
    source.notes, source.reduction = notes, reduction
    return source


def _beside(headers: list[str], columns: Batch, matrix: Any, names: list[str] | None) -> Source:
    """The first of `columns` names the rows. It is written back, and the matrix is not."""
    if not matrix.shape[1]:
        raise InputError("The matrix has no columns.")
    vectors = as_vectors(matrix.toarray() if is_sparse(matrix) else matrix)
    source = cells_source([*headers, ""], [*columns, vectors])
    source.carried = {0: headers[0], len(columns): None}
    source.matrix = {len(columns): names or positional_names(matrix.shape[1])}
    return source


def _component_names(count: int) -> list[str]:
    return [f"PC{number}" for number in range(1, count + 1)]
