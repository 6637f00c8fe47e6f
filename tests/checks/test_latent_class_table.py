"""Comparisons and checks of latent class models, against closed forms and StepMix."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from clustervet import InputError, LatentClassAnalysis, compare_mixtures, predictive_check, validate

R = np.random.default_rng
WORDS = np.array(["Disagree", "Neutral", "Agree"])


def answers(seed=0, n=400, d=5):
    rng = R(seed)
    chances = np.array([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]])[rng.integers(2, size=n)]
    codes = (rng.random((n, d, 1)) > chances.cumsum(axis=1)[:, None]).sum(axis=2)
    return pd.DataFrame(WORDS[codes], columns=[f"q{j}" for j in range(d)]), codes


def test_one_class_is_the_test_of_independence():
    frame = answers(d=2)[0]
    table = compare_mixtures(frame, [1, 2])
    exact = stats.chi2_contingency(pd.crosstab(frame["q0"], frame["q1"]), lambda_=0)
    assert (table["g_squared"][0], table["df"][0]) == pytest.approx((exact.statistic, exact.dof))
    assert "not identified" in table["reason"][1] and np.isnan(table["bic"][1])


@pytest.mark.filterwarnings("ignore")
def test_it_reaches_the_maximum_of_stepmix():
    stepmix = pytest.importorskip("stepmix")
    frame, codes = answers()
    peer = stepmix.StepMix(2, measurement="categorical", random_state=0, progress_bar=0).fit(codes)
    row = compare_mixtures(frame, 2).iloc[0]
    assert row["log_likelihood"] == pytest.approx(400 * peer.score(codes), abs=0.01)
    assert (row["covariance_type"], row["parameters"]) == ("LCA", peer.n_parameters)


def test_every_measure_finds_two_classes():
    frame = answers()[0]
    frame.iloc[::7, 0] = None
    table = compare_mixtures(frame, range(1, 4), held_out=True, bootstrap=19)
    assert table.best.k == table["k"][table["held_out"].idxmax()] == 2
    assert table["lrt_p_value"][1] == 0.05 < table["lrt_p_value"][2]
    assert table["lrt"][1] == pytest.approx(2 * table["log_likelihood"].diff()[1])
    assert table.best.log_density(table.encode(frame)).sum() == pytest.approx(
        table["log_likelihood"][1]
    )


def test_numbers_are_items_only_if_said_to_be_or_all_yes_or_no():
    frame, codes = answers()
    assert compare_mixtures(codes, 2).schema is None
    as_items = compare_mixtures(codes + 1, 2, types="nominal")
    assert as_items.best.bic == pytest.approx(compare_mixtures(frame, 2).best.bic)
    assert compare_mixtures(1 * (codes > 0), 2)["parameters"].tolist() == [11]
    assert compare_mixtures(1 * (codes > 0), 2, "diag")["parameters"].tolist() == [21]
    assert compare_mixtures(codes, 2, types="ordinal")["parameters"].tolist() == [16]


def test_a_table_of_patterns_and_counts_is_the_table_of_rows():
    frame = answers(d=4)[0]
    counted = frame.value_counts().reset_index()
    weighted = compare_mixtures(
        counted[frame.columns], 2, sample_weight=counted["count"], held_out=2
    )
    plain = compare_mixtures(frame, 2, held_out=2)
    assert weighted[["bic", "g_squared"]].values == pytest.approx(
        plain[["bic", "g_squared"]], abs=0.01
    )
    assert weighted["held_out"][0] == pytest.approx(plain["held_out"][0], abs=0.08)


def test_measurements_beside_categories_keep_their_shapes():
    frame = answers()[0].assign(age=R(1).normal(size=400), note=[f"n{i}" for i in range(400)])
    with pytest.warns(UserWarning, match="'note'"):
        table = compare_mixtures(frame, 2)
    assert table["covariance_type"].tolist() == ["E", "V"]
    assert table["parameters"].tolist() == [24, 25] and "g_squared" not in table
    with pytest.raises(InputError, match="text"):
        compare_mixtures(frame, types={"q0": "count"})


def test_counts_are_poisson_unless_they_spread_like_money():
    frame = answers()[0].assign(visits=R(1).poisson(2, 400), spend=R(2).integers(0, 5000, 400))
    frame.loc[0, "spend"] = 0
    table = compare_mixtures(frame, 1, "E")
    assert [column.type for column in table.schema.columns[-2:]] == ["count", "measurement"]


def test_the_predictive_check_names_the_pair_that_classes_do_not_explain():
    frame, model = answers(n=800)[0].assign(age=R(1).normal(size=800)), LatentClassAnalysis(2)
    assert predictive_check(model, frame).passed
    frame.loc[::2, "q3"] = frame["q1"]
    check = predictive_check(model, frame)
    assert (check.findings[0].kind, check.findings[0].columns) == ("association", ["q1", "q3"])
    assert not hasattr(model, "mixture_")


def test_validate_takes_a_frame_of_words():
    frame = answers(d=4)[0]
    found = validate(LatentClassAnalysis(), frame, {"n_components": [1, 2, 3]})
    assert found.simplest_params == {"n_components": 2}
    trained = compare_mixtures(frame, 2)["log_likelihood"][0] / 400
    assert trained - 0.1 < found.table["log_likelihood"][1] < trained
