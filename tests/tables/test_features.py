"""Sources that say which columns are the data: vectors, sparse matrices and AnnData."""

import io
import json
import tracemalloc

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA

import clustervet as cv
from clustervet.tables import limits
from clustervet.tables.opening import open_table
from clustervet.tables.sources.reduction import Reduction
from clustervet.tables.writing import write_assignments

VECTORS = np.random.default_rng(0).integers(-99, 99, (30, 5)) / 8
FRAME = pd.DataFrame({"title": list("abc") * 10, "emb": list(VECTORS), "year": range(30)})
ENTRIES = [f"emb[{index}]" for index in range(5)]


def written(table):
    write_assignments(table, stream := io.BytesIO(), lambda block: {})
    return pd.read_csv(io.BytesIO(stream.getvalue()))


@pytest.mark.parametrize("form", ["arrays", "polars", "arrow", "parquet", "json csv", "numpy csv"])
def test_a_column_of_vectors_becomes_columns_and_is_written_back_whole(form, tmp_path):
    lists = FRAME.assign(emb=VECTORS.tolist())
    lists.to_parquet(tmp_path / "t.parquet")
    table = open_table(
        {
            "arrays": FRAME.assign(emb=list(VECTORS.astype("f4"))),
            "polars": pl.from_pandas(FRAME).with_columns(emb=VECTORS),
            "arrow": pa.table(lists),
            "parquet": tmp_path / "t.parquet",
            "json csv": io.StringIO(lists.to_csv(index=False)),
            "numpy csv": io.StringIO(FRAME.to_csv(index=False)),
        }[form]
    )
    assert table.names == ["title", *ENTRIES, "year"]
    assert list(table.features) == table.expand("emb") == ENTRIES
    assert_array_equal(table.values(["year", *ENTRIES[::-1]]), np.c_[:30, VECTORS[:, ::-1]])
    assert_array_equal(table.take([4, 9]).raw_values([1, 2]), VECTORS[[4, 9], :2])
    back = written(table)
    assert list(back) == list(FRAME)
    cells = [cell.strip("[]").replace(",", " ").split() for cell in back["emb"]]
    assert_array_equal(np.array(cells, float), VECTORS)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("cell_type", [list, np.array])
def test_long_vectors_do_not_hide_the_separator(separator, cell_type):
    matrix = np.tile(VECTORS, 40)
    frame = FRAME.assign(emb=[cell_type(row) for row in matrix.tolist()])
    table = open_table(io.StringIO(frame.to_csv(sep=separator, index=False)))
    assert_array_equal(table.values(table.features), matrix)


def test_gaps_and_odd_lengths_among_vectors():
    cells = VECTORS.tolist()
    table = open_table(pd.DataFrame({"emb": [None, *cells, []]}))
    assert np.isnan(table.values(ENTRIES)).all(1).tolist() == [True, *[False] * 30, True]
    with pytest.raises(cv.InputError, match=r"2 entries where .* have 5"):
        open_table(pd.DataFrame({"emb": [*cells, [1, 2]]})).values(ENTRIES)
    assert open_table(pd.DataFrame({"tags": [[1, 2], [3], [4, 5, 6]]})).names == ["tags"]


def test_a_short_vector_is_only_some_of_the_data():
    assert open_table(FRAME.assign(emb=VECTORS[:, :2].tolist(), age=7)).features is None


def test_single_precision_embeddings_are_not_copied_whole(monkeypatch):
    monkeypatch.setattr(limits, "HELD_NUMBER_BYTES", 0)
    monkeypatch.setattr("clustervet.tables.parts.BLOCK_CELLS", 2**13)
    matrix = np.ones((20_000, 64), "f4")
    for table in map(open_table, (matrix, pl.DataFrame({"emb": matrix}))):
        tracemalloc.start()
        total = table.numbers(table.names).reduce(lambda block: block.values.sum())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert total == matrix.size and peak < matrix.nbytes / 2


@pytest.fixture(scope="module")
def counts():
    """Three groups, each with its own words."""
    rng, groups = np.random.default_rng(0), np.arange(300) % 3
    rates = 0.03 + 0.8 * (np.arange(400) // 40 == groups[:, None])
    return scipy.sparse.csr_array(rng.poisson(rates)), groups


def test_a_sparse_matrix_gives_its_principal_components(counts, tmp_path):
    matrix = counts[0]
    scipy.sparse.save_npz(tmp_path / "t.npz", matrix.tocsc())
    exact = PCA(50, svd_solver="full").fit(matrix.toarray())
    for table in map(open_table, (matrix, matrix.astype("f4").tolil(), tmp_path / "t.npz")):
        scores = table.values(table.features)
        assert_allclose(
            abs(scores[:, :2]), abs(exact.transform(matrix.toarray())[:, :2]), atol=0.01
        )
        assert table.reduction.explained == pytest.approx(
            exact.explained_variance_ratio_.sum(), 0.03
        )
    saved = Reduction.from_dict(json.loads(json.dumps(table.reduction.to_dict())))
    assert_allclose(saved.apply(matrix[[7]]), scores[[7]])
    assert list(written(table)) == ["row"]


def test_a_saved_model_assigns_new_sparse_rows(counts, tmp_path):
    matrix, groups = counts
    found = cv.check(matrix, groups)
    model = cv.load(found.save(tmp_path))
    for new in (matrix[:60], matrix[:60].toarray()):
        assert_array_equal(model.predict(new), found.predict(found.table)[:60])
    with pytest.raises(cv.InputError, match="399 columns"):
        model.predict(matrix[:, 1:])
    with pytest.raises(cv.InputError, match="matrix itself"):
        model.predict(open_table(matrix[:200]))


@pytest.fixture
def plain_strings():
    """Not every anndata can write pandas' Arrow strings."""
    with pd.option_context("future.infer_string", False):
        yield


@pytest.mark.filterwarnings("ignore:.*option is deprecated")
def test_anndata_gives_its_components_or_else_its_matrix(counts, tmp_path, plain_strings):
    matrix, groups = counts
    data = anndata.AnnData(matrix.astype("f4"))
    data.obs["leiden"], data.obs["depth"] = pd.Categorical(groups.astype(str)), matrix.sum(1)
    reduced = open_table(data)
    shuffled = open_table(data[:5, ::-1], reduction=reduced.reduction)
    assert_allclose(shuffled.values(reduced.features), reduced.values(reduced.features)[:5])
    assert open_table(data[:, :20]).features == tuple(data.var_names[:20])
    data.obsm["X_pca"] = scores = np.random.default_rng(0).normal(size=(300, 4))
    data.write_h5ad(tmp_path / "cells.h5ad")
    for table in map(open_table, (data, tmp_path / "cells.h5ad")):
        assert table.names == ["leiden", "depth", "PC1", "PC2", "PC3", "PC4"]
        assert_array_equal(table.values(table.features), scores)
        assert table.text("leiden").tolist() == list(map(str, groups))
        assert list(written(table)) == ["obs_names", "leiden", "depth"]
    from_x = open_table(tmp_path / "cells.h5ad", reduction=reduced.reduction)
    assert_allclose(from_x.values(reduced.features), reduced.values(reduced.features))
