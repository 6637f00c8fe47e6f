"""`clustervet compare`, from a file to its five outputs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import clustervet as cv
from clustervet.api import compare_report
from clustervet.cli import main

R = np.random.default_rng
HOSTILE = "<script>$x$"


@pytest.fixture
def survey(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = R(0)
    kind = rng.random(500) < 0.3
    frame = pd.DataFrame({"id": [f"p{i}" for i in range(500)]})
    for name in ["a", "b", "c", "d", HOSTILE]:
        frame[name] = np.where(rng.random(500) < np.where(kind, 0.85, 0.15), "yes", "no")
    frame["score"] = rng.normal(50 + 10 * kind, 5)
    frame["w"] = np.where(kind, 3.0, 1.0) * rng.uniform(900, 1100, 500).round()
    frame.loc[3, ["a", "b", "c", "d", HOSTILE]] = None
    frame.to_csv("survey.csv", index=False)
    return frame


@pytest.fixture
def one_group(monkeypatch):
    monkeypatch.setattr(compare_report, "_select_k", lambda *_: 1)


def compare(*arguments, file="survey.csv"):
    assert main(["compare", file, "--k", "1..3", "--out", "out", *arguments]) == 0
    return json.loads(Path("out/result.json").read_text())


def test_the_five_files_agree_with_each_other(survey, one_group, tmp_path, capsys):
    result = compare("--outcomes", "score", "--exclude", "w")
    printed = capsys.readouterr().out
    assert printed.startswith("2 latent classes: the lowest BIC") and "finds 1 group" in printed
    fit, rows = pd.read_csv("out/fit.csv"), pd.read_csv("out/assignments.csv")
    direct = cv.compare_mixtures(survey.iloc[:, 1:6], range(1, 4))
    assert fit["bic"].values == pytest.approx(direct["bic"], abs=0.01)

    posteriors = rows.filter(like="posterior_").drop(3)
    assert rows["cluster"][3] == -1 and np.isnan(rows["posterior_0"][3])
    assert posteriors.mean().values == pytest.approx(
        [c["share"] for c in result["classes"]], abs=1e-3
    )
    by_class = posteriors.groupby(rows["cluster"]).mean()
    assert by_class.values == pytest.approx(np.array(result["classification"]), abs=1e-4)
    assert cv.load("out").assign(survey)["cluster"].tolist() == rows["cluster"].tolist()
    for outcome, truth in zip(result["outcomes"], (50, 60), strict=True):
        assert outcome["low"] < truth < outcome["high"] and outcome["p_value"] < 1e-6

    page = (tmp_path / "out/report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;$x$" in page and "Bolck" in page
    assert "p499" not in page


def test_weights_move_the_shares_and_their_scale_changes_nothing(survey, one_group):
    result = compare("--weights", "w", "--exclude", "score")
    assert result["classes"][0]["share"] == pytest.approx(0.56, abs=0.06)
    assert "Kish" in result["methods"]
    survey.assign(w=survey["w"] / 7777).to_csv("survey.csv", index=False)
    again = compare("--weights", "w", "--exclude", "score")
    assert again["fit"][1]["bic"] == pytest.approx(result["fit"][1]["bic"])


@pytest.mark.parametrize(
    ("take", "model"), [("VVI,3", ("VVI", 3)), ("eee 4", ("EEE", 4)), ("full", ("full", 2))]
)
def test_take_names_a_profile_model(survey, one_group, take, model):
    X = R(0).normal(size=(150, 2)) + 6 * (np.arange(150) % 2)[:, None]
    pd.DataFrame(X, columns=["x", "y"]).to_csv("scales.csv", index=False)
    result = compare("--shapes", "EEI", "VVI", "--take", take, file="scales.csv")
    assert (result["covariance_type"], result["k"]) == model


def test_ratings_are_items_unless_shapes_are_named(survey):
    ratings = R(0).integers(1, 3, (200, 4)) + 2 * (np.arange(200) % 2)[:, None]
    pd.DataFrame(ratings, columns=list("abcd")).to_csv("ratings.csv", index=False)
    result = compare(file="ratings.csv")
    assert (result["covariance_type"], result["k"]) == ("LCA", 2) and result["select_k"] >= 1
    assert list(result["classes"][0]["probabilities"]["a"]) == ["1", "2", "3", "4"]
    assert cv.load("out").predict(ratings[:2]).tolist() in ([0, 1], [1, 0])
    assert compare("--shapes", "EEI", file="ratings.csv")["covariance_type"] == "EEI"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--take", "3,3,3"], "--take needs"),
        (["--take", "VVI,2"], "no covariance shape"),
        (["--take", "9"], "not identified"),
        (["--weights", "id"], "id"),
        (["--weights", "score", "--frequencies"], "whole number"),
        (["--outcomes", "id"], "different values"),
        (["--n-init", "0"], "n_init"),
    ],
)
def test_bad_requests_are_named_and_write_nothing(survey, tmp_path, capsys, arguments, cause):
    assert main(["compare", "survey.csv", "--k", "2", "--exclude", "score", "w", *arguments]) == 2
    assert cause in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["survey.csv"]
