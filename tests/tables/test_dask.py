"""Against a real cluster of worker processes, on loopback."""

import io
import os
import socket
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

from clustervet import InputError, cli
from clustervet.cli import main
from clustervet.mixture.fit import fit_mixture
from clustervet.mixture.spec import MixtureSpec
from clustervet.rows import parts
from clustervet.rows.base import Rows
from clustervet.rows.parts import use_scheduler
from clustervet.tables.opening import open_rows, open_table
from clustervet.tables.roles import choose_columns
from clustervet.tables.schema import ColumnSchema, Schema
from clustervet.tables.writing import write_assignments

SPEC = MixtureSpec(4)


def local_cluster(n_workers):
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as cluster:
        yield cluster


def fit(data, values):
    return fit_mixture(data, SPEC, start=fit_mixture(values, SPEC, max_iter=2), max_iter=4)


def assert_same_fit(found, expected):
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-9)
    np.testing.assert_allclose(found.means, expected.means, atol=1e-9)
    np.testing.assert_allclose(found.covariances, expected.covariances, atol=1e-9)


@pytest.mark.parametrize("source", ["array", "frame"])
def test_local_threads_serve_without_a_cluster(source, sources, values):
    assert_same_fit(fit(open_rows(sources[source]), values), fit(values, values))


@pytest.mark.parametrize("source", ["array", "frame", "csv", "folder", "npy"])
def test_workers_load_the_blocks_and_the_fit_is_the_same(source, sources, values, cluster):
    with use_scheduler(cluster.scheduler_address):
        rows = open_rows(sources[source])
        assert os.getpid() not in set(rows.map(lambda block: os.getpid()))
        assert_same_fit(fit(rows, values), fit(values, values))


def test_ending_a_worker_in_mid_fit_changes_nothing(sources, values, cluster, tmp_path):
    ended = tmp_path / "ended"

    def end_this_worker_once(function, block):
        if block.start > 1000:
            try:
                ended.touch(exist_ok=False)
                os._exit(1)
            except FileExistsError:
                pass
        return function(block)

    class Failing(Rows):
        def __init__(self, rows):
            self.rows, self.n_rows, self.n_columns = rows, rows.n_rows, rows.n_columns
            self.passes = 0

        def map(self, function):
            self.passes += 1
            failing = partial(end_this_worker_once, function)
            return self.rows.map(failing if self.passes == 3 else function)

    with use_scheduler(cluster.scheduler_address):
        rows = open_rows(sources["folder"])
        undisturbed, disturbed = fit(rows, values), fit(Failing(rows), values)
    assert ended.exists()
    assert disturbed.log_likelihood == undisturbed.log_likelihood
    np.testing.assert_array_equal(disturbed.covariances, undisturbed.covariances)


def test_a_frame_with_text_and_empty_partitions(values, tmp_path):
    frame = pd.DataFrame({"id": range(3000), "a": values[:, 0], "b": values[:, 2].astype(str)})
    frame["town"] = ["Faro", "Porto"] * 1500
    frame.loc[2900, "b"] = "n/a"
    lazy = dd.from_pandas(frame, npartitions=5)
    table, expected = open_table(lazy[lazy["id"] >= 1300]), open_table(frame[1300:])
    assert (table.notes, choose_columns(table)) == (expected.notes, choose_columns(expected))
    for each, name in ((table, "found.csv"), (expected, "expected.csv")):
        write_assignments(
            each,
            tmp_path / name,
            lambda block: {"b2": block.values[:, 0]},
            schema=Schema((ColumnSchema("b"),)),
        )
    assert (tmp_path / "found.csv").read_text() == (tmp_path / "expected.csv").read_text()


def test_an_array_of_unknown_length(values):
    lazy = da.from_array(values, chunks=(700, 3))
    rows = open_rows(lazy[lazy[:, 0] > 4])
    np.testing.assert_array_equal(rows.sample(10**6).values, values[values[:, 0] > 4])


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr(parts, "CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:  # bound, so nobody else has the port, but not listening
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"), use_scheduler(address):
            pass


def test_a_scheduler_without_workers(monkeypatch):
    monkeypatch.setattr(parts, "WORKER_SECONDS", 0.2)
    with (
        local_cluster(0) as idle,
        pytest.raises(InputError, match="has no workers"),
        use_scheduler(idle.scheduler_address),
    ):
        pass


def test_the_command_line_gives_the_same_files_through_a_scheduler(sources, cluster, tmp_path):
    for name, options in [("here", []), ("there", ["--scheduler", cluster.scheduler_address])]:
        table, out = str(sources["folder"]), tmp_path / name
        assert main(["select", table, "--out", str(out), *options]) == 0
        assert main(["assign", str(out), table, "--out", str(out / "new.csv"), *options]) == 0
    for file in ("assignments.csv", "new.csv", "result.json"):
        assert (tmp_path / "here" / file).read_bytes() == (tmp_path / "there" / file).read_bytes()


def test_losing_the_scheduler_in_mid_run_is_an_error_and_no_crash(sources, monkeypatch, capfd):
    monkeypatch.setattr(parts, "CONNECT_SECONDS", 1)  # also how long Dask tries to reconnect
    with local_cluster(1) as doomed:
        monkeypatch.setattr(cli, "_split", lambda *_: doomed.close())  # after the table is opened
        assert (
            main(["select", str(sources["folder"]), "--scheduler", doomed.scheduler_address]) == 2
        )
    assert "Error: The cluster at" in capfd.readouterr().err


def reshuffled(values):
    frame = dd.from_pandas(pd.DataFrame({"id": range(3000), "a": values[:, 0]}), npartitions=4)
    return frame.map_partitions(lambda rows: rows.sample(frac=1))


def assert_one_order(table):
    ids, stream = table.values(["id"]).ravel(), io.BytesIO()
    write_assignments(table, stream, lambda block: {})
    np.testing.assert_array_equal(pd.read_csv(io.BytesIO(stream.getvalue()))["id"], ids)
    np.testing.assert_array_equal(table.take([5, 2000]).values(["id"]).ravel(), ids[[5, 2000]])
    assert sorted(ids) == list(range(3000))


def test_a_small_frame_keeps_one_order_of_rows(values):
    assert_one_order(open_table(reshuffled(values)))


def test_a_large_frame_keeps_one_order_of_rows(values, small_limits, cluster):
    assert_one_order(open_table(reshuffled(values)))
    with use_scheduler(cluster.scheduler_address):
        assert_one_order(open_table(reshuffled(values)))


def test_a_large_source_that_changes_its_order_is_refused(small_limits):
    def query(_):
        return pd.DataFrame({"id": np.random.default_rng().permutation(500)})

    with pytest.raises(InputError, match="another order"):
        open_table(dd.from_map(query, [1, 2])).values(["id"])
