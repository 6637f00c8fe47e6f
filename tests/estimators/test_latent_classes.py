import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV

from clustervet import InputError, LatentClassAnalysis
from clustervet.report.style import to_svg

SCALE = ["Strongly disagree", "Disagree", "Agree", "Strongly agree"]


def survey(n_rows=600):
    rng = np.random.default_rng(0)
    labels = (rng.random(n_rows) < 0.35).astype(int)
    frame = pd.DataFrame(
        {
            "id": [f"p{i}" for i in range(n_rows)],
            "plan": np.where(rng.random(n_rows) < 0.15 + 0.7 * labels, "<$a$>", "basic"),
            "view": np.take(SCALE, rng.binomial(3, 0.2 + 0.6 * labels)),
            "visits": rng.poisson(1 + 7 * labels),
            "height": rng.normal(160 + 15 * labels, 6),
            "spend": np.rint(rng.exponential(300, n_rows) * (rng.random(n_rows) < 0.9)),
        }
    )
    frame.loc[::9, "view"] = None
    return frame, labels


FRAME, LABELS = survey()


@pytest.fixture(scope="module")
def model():
    return LatentClassAnalysis(2, random_state=0).fit(FRAME)


def test_stouffer_and_tobys_table_has_its_published_fit():
    """Goodman (1974), Biometrika 61, table 1: four yes/no items, two classes."""
    counts = [42, 23, 6, 25, 6, 24, 7, 38, 1, 4, 1, 6, 2, 9, 2, 20]
    patterns = pd.DataFrame([[*f"{i:04b}"] for i in range(16)], columns=[*"ABCD"])
    rows = patterns.loc[patterns.index.repeat(counts)]
    weighted = LatentClassAnalysis(2, random_state=0).fit(patterns, sample_weight=counts)
    for fit in LatentClassAnalysis(2, random_state=0).fit(rows), weighted:
        assert fit.log_likelihood_ == pytest.approx(-504.4677, abs=1e-3)
        assert fit.bic(rows) == pytest.approx(2 * 504.4677 + 9 * np.log(216), abs=0.01)
        assert_allclose(fit.weights_, [0.721, 0.279], atol=1e-3)


def test_each_column_gets_its_family(model):
    assert model.column_types_ == {
        "plan": "nominal",
        "view": "ordinal",
        "visits": "count",
        "height": "measurement",
        "spend": "measurement",
    }
    assert adjusted_rand_score(LABELS, model.predict(FRAME)) > 0.9
    assert model.item_probabilities_.loc["view"].index.tolist() == SCALE
    assert_allclose(model.item_probabilities_.groupby("item").sum(), 1)
    assert_allclose(model.means_.loc["visits"], [1, 8], rtol=0.1)
    assert model.score(FRAME) * len(FRAME) == pytest.approx(model.log_likelihood_)
    forced = LatentClassAnalysis(1, types={5: "count"}).fit(FRAME)
    assert forced.column_types_["spend"] == "count"
    adjacent = LatentClassAnalysis(2, ordinal="adjacent", random_state=0).fit(FRAME)
    assert model.n_parameters_ - adjacent.n_parameters_ == 2
    assert 0 < model.log_likelihood_ - adjacent.log_likelihood_ < 5


def test_new_rows_are_matched_by_name_and_an_unseen_level_is_missing(model):
    shuffled = pickle.loads(pickle.dumps(model)).predict_proba(FRAME.iloc[:5, ::-1])
    assert_allclose(shuffled, model.predict_proba(FRAME)[:5])
    unseen, missing = (FRAME[:5].assign(plan=[cell, *FRAME.plan[1:5]]) for cell in ("gold", None))
    assert_array_equal(model.score_samples(unseen), model.score_samples(missing))
    with pytest.raises(InputError, match="height"):
        model.predict(FRAME.drop(columns="height"))


def test_draws_and_imputations_are_in_the_users_terms(model):
    rows, sources = model.sample(2000)
    assert np.mean(model.predict(rows) == sources) > 0.95
    filled, seen = model.impute(FRAME), FRAME["view"].notna()
    assert filled["view"].notna().all()
    assert filled["view"][seen].tolist() == FRAME["view"][seen].tolist()


def test_files_and_grid_searches(model, tmp_path):
    FRAME.to_csv(tmp_path / "survey.csv", index=False)
    stored = LatentClassAnalysis(2, random_state=0).fit(tmp_path / "survey.csv")
    assert stored.log_likelihood_ == pytest.approx(model.log_likelihood_)
    estimator = LatentClassAnalysis(columns=["plan", "view", "visits"], random_state=0)
    search = GridSearchCV(estimator, {"n_components": [1, 2]}, cv=2).fit(FRAME)
    assert search.best_params_ == {"n_components": 2}


def test_a_table_that_stays_on_dask_gets_the_same_fit(model, monkeypatch):
    dask_frames = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("clustervet.estimators.latent_classes._HELD_CELLS", 0)
    parts = dask_frames.from_pandas(FRAME, npartitions=2)
    fitted = LatentClassAnalysis(2, random_state=0).fit(parts)
    assert fitted.log_likelihood_ == pytest.approx(model.log_likelihood_)


def test_the_plot_names_levels_and_classes(model):
    assert all(text in to_svg(model.plot()) for text in ["view", "basic", "Class 1 (3"])
    assert "height" in to_svg(model.plot("means"))
