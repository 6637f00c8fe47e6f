"""The command line, as a user meets it."""

import errno
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from clustervet.api import outputs
from clustervet.cli import main

OUTPUTS = {"report.html", "assignments.csv", "result.json", "model.json"}


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    """The current folder, with shop.csv in it."""
    monkeypatch.chdir(tmp_path)
    kinds = np.repeat([0, 1, 2], 100)
    points = (
        np.random.default_rng(0).normal(size=(300, 2)) + np.array([[0, 0], [8, 0], [0, 8]])[kinds]
    )
    frame = pd.DataFrame(points.round(4), columns=["[red]", "a,b"])
    frame["kind"] = np.array(["corner", "mall", "web"])[kinds]
    frame.loc[5, ["[red]", "a,b"]] = np.nan
    frame.to_csv("shop.csv", index=False)
    return frame


@pytest.fixture
def run(capfd):
    def run(*arguments, status=0):
        code = main(list(arguments))
        printed = capfd.readouterr()
        assert code == status, printed.err
        return printed

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def python(code, **options):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options)


def test_select_tells_the_verdict_and_writes_four_files_that_assign_can_use(run, shop, tmp_path):
    printed = run("select", "shop.csv")
    assert printed.out.startswith("3 groups, separated")
    assert len(printed.out.splitlines()) <= 24
    assert "[red]" in printed.out
    assert "Reading" in printed.err
    assert set(contents(tmp_path / "shop.clustervet")) == OUTPUTS
    written = pd.read_csv("shop.clustervet/assignments.csv")
    assert list(written) == [*shop, "cluster", "probability"]
    pd.testing.assert_frame_equal(written[list(shop)], shop)
    assert written.cluster[5] == -1
    assert written.drop(5).groupby("kind").cluster.nunique().tolist() == [1, 1, 1]

    shop.iloc[:, ::-1].to_csv("new.csv", index=False)
    printed = run("assign", "shop.clustervet/model.json", "new.csv")
    assigned = pd.read_csv(io.StringIO(printed.out))
    pd.testing.assert_frame_equal(assigned.iloc[:, -3:-1], written.iloc[:, -2:])
    assert "Warning" not in printed.err

    shop.assign(**{"a,b": shop["a,b"] * 1000}).to_csv("new.csv", index=False)
    for _ in range(2):
        printed = run("assign", "shop.clustervet", "new.csv", "--out", "new.parquet")
    assert (printed.out, "drifted" in printed.err) == ("", True)
    assert pd.read_parquet("new.parquet").unfamiliar.mean() > 0.9
    assert ".csv" in run("assign", "shop.clustervet", "new.csv", "--out", "a.xlsx", status=2).err
    for taken in ["new.csv", "shop.csv", "shop.clustervet/model.json"]:
        before = (tmp_path / taken).read_bytes()
        run("assign", "shop.clustervet", "new.csv", "--out", taken, status=2)
        assert (tmp_path / taken).read_bytes() == before


def test_json_is_alone_on_standard_output_and_options_reach_the_search(run, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO((tmp_path / "shop.csv").read_text()))
    printed = run("select", "-", "--json", "--k", "2", "--seed", "7", "--columns", "[red]", "a,b")
    assert printed.out == (tmp_path / "stdin.clustervet/result.json").read_text()
    result = json.loads(printed.out)
    assert (result["k"], result["rows"], result["seed"]) == (2, 300, 7)
    assert [(c["name"], c["used"], bool(c["reason"])) for c in result["columns"]] == [
        ("[red]", True, True),
        ("a,b", True, True),
        ("kind", False, True),
    ]


def test_check_keeps_the_users_own_labels(run, shop):
    printed = run("check", "shop.csv", "--labels", "kind", "--out", "vetted", "--parquet")
    assert printed.out.startswith("3 groups, separated")
    assert "corner" in printed.out
    kinds = shop.kind.drop(5).tolist()
    assert pd.read_parquet("vetted/assignments.parquet").cluster.drop(5).tolist() == kinds
    assigned = pd.read_csv(io.StringIO(run("assign", "vetted", "shop.csv").out))
    assert assigned.cluster.drop(5).tolist() == kinds


def test_segments_get_their_outcomes_and_the_users_names(run, shop):
    shop.assign(note=[f"visit number {n}" for n in range(300)]).to_csv("shop.csv", index=False)
    options = ["--outcomes", "kind", "--show", "note", "--names", "A b", "C", "D"]
    printed = run("segment", "shop.csv", "--k", "3", "--min-share", "0.2", *options)
    assert printed.out.startswith("3 segments") and "kind = corner" in printed.out
    assert "visit number" in Path("shop.clustervet/report.html").read_text(encoding="utf-8")
    assigned = pd.read_csv(io.StringIO(run("assign", "shop.clustervet", "shop.csv").out))
    assert set(assigned.cluster) == {"A b", "C", "D", "-1"}


def test_several_columns_of_labels_are_ranked_and_sort_naturally(run, shop):
    good = shop.kind.map({"corner": "c10", "mall": "c2", "web": "c1"})
    shop.assign(good=good, dealt=np.arange(300) % 2).to_csv("shop.csv", index=False)
    result = json.loads(run("check", "shop.csv", "--labels", "dealt", "good", "--json").out)
    assert [each["name"] for each in result["evidence"]["rankings"]] == ["good", "dealt"]
    assert [group["name"] for group in result["groups"]] == ["c1", "c2", "c10"]
    assert "3 distinct" in result["headline"]


def test_a_second_run_replaces_the_first_whole_or_not_at_all(run, tmp_path, monkeypatch):
    run("select", "shop.csv", "--out", "out", "--parquet")
    before = contents(tmp_path / "out")

    def full_disk(*arguments):
        arguments[-1].write_text("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(outputs, "_write_assignments", full_disk)
        printed = run("select", "shop.csv", "--out", "out", "--k", "2", status=2)
    assert "No space" in printed.err and "assignments.csv" in printed.err
    assert contents(tmp_path / "out") == before
    run("select", "shop.csv", "--out", "out", "--k", "1..2")
    assert set(contents(tmp_path / "out")) == OUTPUTS
    assert "is an input" in run("select", "out/assignments.csv", "--out", "out", status=2).err


@pytest.mark.parametrize("name", sorted(OUTPUTS))
def test_a_foreign_file_is_never_replaced(run, tmp_path, name):
    (tmp_path / name).write_text("id,cluster,probability\n")
    before = contents(tmp_path)
    assert name in run("select", "shop.csv", "--out", ".", status=2).err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["select", "absent.csv"], "absent.csv"),
        (["select", "shop.csv", "--k", "8..2"], "--k"),
        (["select", "shop.csv", "--k", "0"], "--k"),
        (["select", "shop.csv", "--seed", "-1"], "--seed"),
        (["select", "shop.csv", "--seed", "x"], "--seed"),
        (["select", "shop.csv", "--exclude", "kind,knid"], "Did you mean 'kind'"),
        (["select", "shop.csv", "--alternative", "99"], "no alternative 99"),
        (["select", "shop.csv", "--out", "shop.csv/inside"], "is a file"),
        (["select", "shop.csv", "--missing", "x"], "--missing"),
        (["select", "shop.csv", "--colour"], "--colour"),
        (["select", "shop.csv", "--scale", "z"], "scale"),
        (["select", "shop.csv", "--outcomes", "knid"], "Did you mean 'kind'"),
        (["select", "shop.csv", "--names", "one"], "one name for each"),
        (["check", "shop.csv"], "--labels"),
        (["check", "shop.csv", "--labels", "knid"], "Did you mean 'kind'"),
        (["assign", "shop.csv", "shop.csv"], "not a model"),
    ],
)
def test_bad_arguments_exit_2_with_the_cause(run, tmp_path, arguments, cause):
    printed = run(*arguments, status=2)
    assert cause in printed.err
    assert (printed.out, list(contents(tmp_path))) == ("", ["shop.csv"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a,b\n1,2\n3,5\n", "few rows"),
        ("name,site\n" + "ant,north\n" * 30, "constant"),
        ("a\n" + "1.5\n2.25\n3.1\n" * 9 + "inf\n", "infinite"),
    ],
)
def test_bad_tables_write_nothing(run, tmp_path, text, cause):
    (tmp_path / "shop.csv").write_text(text)
    assert cause in run("select", "shop.csv", status=2).err
    assert list(contents(tmp_path)) == ["shop.csv"]


def test_help_imports_nothing_heavy():
    printed = python(
        "import sys; from clustervet.cli import main; main(['--help']); main(['select', '--help']);"
        "print({'numba', 'sklearn', 'matplotlib', 'numpy'} & set(sys.modules))"
    )
    assert "--scheduler" in printed.stdout
    assert printed.stdout.endswith("set()\n")


def test_compiling_is_announced_once_and_only_when_it_happens(capfd):
    import numba

    from clustervet.report.console import progress_display

    kernels = [numba.njit(lambda x: x + 1), numba.njit(lambda x: x + 2)]
    for announcements in (1, 0):
        with progress_display():
            assert [kernel(1) for kernel in kernels] == [2, 3]
        assert capfd.readouterr().err.count("Compiling") == announcements


def test_select_and_assign_do_without_scikit_learn():
    printed = python(
        "import sys; from clustervet.cli import main;"
        "assert not main(['select', 'shop.csv']) + main(['assign', 'shop.clustervet', 'shop.csv']);"
        "print('sklearn' in sys.modules)"
    )
    assert printed.stdout.endswith("False\n")


def test_a_code_for_missing_cells_stays_with_the_model(run, shop):
    run("select", "shop.csv", "--out", "clean")
    pd.concat([shop, shop.iloc[[5]]]).fillna(-999).to_csv("coded.csv", index=False)
    run("select", "coded.csv", "--missing=-999")
    written = pd.read_csv("coded.clustervet/assignments.csv")
    clean = pd.read_csv("clean/assignments.csv").cluster
    assert written.cluster[:300].groupby(clean).nunique().tolist() == [1, 1, 1, 1]
    assert written["[red]"][5] == -999
    assigned = pd.read_csv(io.StringIO(run("assign", "coded.clustervet", "coded.csv").out))
    assert assigned.cluster.equals(written.cluster)


def test_several_files_are_one_table(run, shop):
    shop[:120].to_csv("b.csv", index=False)
    shop[120:].to_parquet("a.parquet")
    assert run("select", "b.csv", "a.parquet").out.startswith("3 groups")
    pd.testing.assert_frame_equal(pd.read_csv("table.clustervet/assignments.csv")[list(shop)], shop)


def test_one_group_on_request_is_not_told_as_a_finding(run):
    assert run("select", "shop.csv", "--k", "1").out.startswith("1 group, as asked")
