import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from mixture.oracles import BLOBS, LABELS, RATINGS
from numpy.testing import assert_allclose
from sklearn import mixture as peer

from clustervet import GaussianMixture, InputError, compare_mixtures
from clustervet.checks.comparison.intervals import matching_order

R = np.random.default_rng


def test_the_table_has_the_usual_criteria():
    table = compare_mixtures(BLOBS, range(1, 6))
    assert len(table) == 70
    assert table.best.k == table.loc[table["bic"].idxmin(), "k"] == 3
    row = table.set_index(["covariance_type", "k"]).loc["VVV", 3]
    theirs = peer.GaussianMixture(3, random_state=0).fit(BLOBS)
    assert_allclose([row.bic, row.aic], [theirs.bic(BLOBS), theirs.aic(BLOBS)])
    assert row.sabic == pytest.approx(-2 * row.log_likelihood + 17 * np.log(302 / 24))
    assert row.bic < row.icl < row.bic + 0.1
    assert (row.entropy, row.smallest_group) == pytest.approx((1, 1 / 3), abs=1e-3)
    assert pickle.loads(pickle.dumps(table)).best.bic == table.best.bic
    assert table.plot().axes[0].get_title("left") == "Best: EII with K = 3"


def test_a_row_does_not_depend_on_the_other_models_listed():
    X = R(0).gamma(2, size=(90, 3))
    among = compare_mixtures(X, range(1, 6), ["VVI", "EEI", "VVV"], held_out=2, bootstrap=5)
    alone = compare_mixtures(X, 2, "EEI", held_out=2, bootstrap=5).drop(
        columns="held_out_gap_error"
    )
    pd.testing.assert_series_equal(among.iloc[6][alone.columns], alone.iloc[0], check_names=False)
    assert compare_mixtures(X, 5, "EEI").best.bic == among["bic"][9]


def test_more_searches_find_higher_maxima():
    X = R(0).gamma(2, size=(90, 3))
    one, many = (compare_mixtures(X, range(3, 7), "VVI", n_init=n)["bic"] for n in (1, 20))
    assert many.sum() < one.sum() - 1


def test_one_column_has_two_shapes():
    assert compare_mixtures(BLOBS[:, :1], 2)["covariance_type"].tolist() == ["E", "V"]
    with pytest.raises(InputError, match="2D"):
        compare_mixtures(pd.Series(BLOBS[:, 0]), 2)


def test_ratings_are_one_group_by_every_measure():
    table = compare_mixtures(RATINGS, range(1, 7), ["EII", "diag", "full"], held_out=True)
    assert table.best.k == 1
    single = table.iloc[0]
    assert table["held_out"].max() - single.held_out <= single.held_out_gap_error


def test_a_few_odd_values_do_not_let_a_component_sit_on_a_common_one():
    X = R(0).normal(3, 0.6, (120, 2))
    X[:, 0] = (X[:, 0].clip(2, 4) * 5).round() / 5
    X[:30, 0], X[30, 0] = 3.0, 2.25
    table = compare_mixtures(X, range(1, 5), "VVI")
    assert table.best.covariances[:, 0, 0].min() > 0.05**2


def test_more_columns_than_rows():
    table = compare_mixtures(R(5).normal(size=(30, 50)), range(1, 4), held_out=True)
    assert table.best.k == table.loc[table["held_out"].idxmax(), "k"] == 1
    failed = table[~table["covariance_type"].str.endswith("I")]
    assert failed["reason"].str.contains("too few").all()
    assert failed[["bic", "held_out"]].isna().all(axis=None)


@pytest.mark.parametrize("extra", [BLOBS.sum(1), np.ones(300)])
def test_a_redundant_column_is_named_and_set_aside(extra):
    with pytest.warns(UserWarning, match="'c' .* set aside"):
        table = compare_mixtures(pd.DataFrame(np.c_[BLOBS, extra], columns=[*"abc"]), range(1, 5))
    assert table.used_columns == ["a", "b"]
    assert table.best.bic == pytest.approx(compare_mixtures(BLOBS, range(1, 5)).best.bic)


def test_held_out_likelihood_is_near_the_true_entropy():
    X = R(0).normal(size=(2000, 2))
    row = compare_mixtures(X, 1, "full", held_out=4).iloc[0]
    assert row.held_out_error == pytest.approx(2000**-0.5, rel=0.1)
    assert row.held_out == pytest.approx(-np.log(2 * np.pi * np.e), abs=3 * row.held_out_error)
    assert row.held_out < row.log_likelihood / 2000


def test_the_ratio_test_stops_at_the_true_k():
    table = compare_mixtures(BLOBS, range(1, 6), "full", bootstrap=99)
    assert table["lrt_p_value"][1:3].tolist() == [0.01, 0.01]
    assert table["lrt_p_value"][3] > 0.05
    assert table["lrt"][[0, 4]].isna().all()
    assert table["lrt"][2] == pytest.approx(2 * table["log_likelihood"].diff()[2])


@pytest.mark.parametrize("rounded", [False, True])
def test_the_ratio_test_is_calibrated(rounded):
    p_values = []
    for seed in range(40):
        X = R(seed).normal(size=(120, 2))
        if rounded:
            X = X.round()
            X[::9, 0] = np.nan
        p_values.append(compare_mixtures(X, 2, "full", bootstrap=19, seed=seed)["lrt_p_value"][0])
    assert np.isnan(p_values).sum() <= 4  # no test where two components cannot be fitted
    assert 0.38 < np.nanmean(p_values) < 0.7
    assert np.mean(np.array(p_values) <= 0.05) <= 0.15


def test_bootstrap_errors_match_theory():
    model = GaussianMixture(3, random_state=0).fit(BLOBS)
    intervals = model.bootstrap_intervals(BLOBS, n_resamples=300)
    weights = intervals["parameter"] == "weight"
    assert_allclose(intervals["error"][weights], np.sqrt(2 / 9 / 300), rtol=0.15)
    assert_allclose(intervals["error"][~weights], 0.1, rtol=0.2)
    assert_allclose(intervals["high"] - intervals["low"], 3.92 * intervals["error"], rtol=0.15)
    assert intervals["estimate"].between(intervals["low"], intervals["high"]).all()


def test_switched_labels_are_put_back():
    fit, order = GaussianMixture(3, random_state=0).fit(BLOBS).mixture_, np.array([2, 0, 1])
    switched = replace(fit, means=fit.means[order] + 0.5, covariances=fit.covariances[order])
    assert order[matching_order(fit, switched)].tolist() == [0, 1, 2]


def test_weights_student_noise_and_files(tmp_path):
    weighted = compare_mixtures(BLOBS, 3, "tied", sample_weight=1 + 7 * (LABELS == 0), held_out=2)
    assert weighted["smallest_group"][0] == pytest.approx(0.1, abs=1e-3)
    pd.DataFrame(BLOBS, columns=["a", "b"]).to_csv(tmp_path / "rows.csv", index=False)
    table = compare_mixtures(tmp_path / "rows.csv", 3, "full", student=True, noise=True)
    assert (table["parameters"][0], table.used_columns) == (20, ["a", "b"])


@pytest.mark.parametrize(
    "options",
    [
        {"k": []},
        {"k": 0},
        {"k": 2.5},
        {"covariance_types": "XYZ"},
        {"held_out": 1},
        {"bootstrap": -1},
        {"n_init": 0},
        {"resolution": "fine"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        compare_mixtures(BLOBS, **options)
