import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn.mixture
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.datasets import make_moons
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer, StandardScaler

import clustervet as cv
from clustervet.api.predictive import PredictiveResult
from clustervet.checks.predictive import check_model

R = np.random.default_rng


def blobs(seed, n=300):
    return R(seed).normal(size=(n, 2)) + np.array([[0, 0], [8, 0], [0, 8]])[np.arange(n) % 3]


def spend(seed=0):
    return pd.DataFrame(R(seed).lognormal(8, 1.2, (440, 3)), columns=["Fresh", "Milk", "Grocery"])


def kinds(check):
    return {finding.kind for finding in check.findings}


class Independent:
    """A Gaussian with independent columns, which owes nothing to the engine."""

    def __init__(self, rows):
        self.centre, self.spread = np.nanmean(rows, axis=0), np.nanstd(rows, axis=0)

    def simulate(self, n, rng):
        return rng.normal(self.centre, self.spread, (n, len(self.centre)))


def by_sign(rows):
    return (rows[:, -1] > 0).astype(int)


class Shuffled:
    """Columns that keep their own values, and are independent."""

    def __init__(self, rows):
        self.columns = [column[~np.isnan(column)] for column in rows.T]

    def simulate(self, n, rng):
        return np.column_stack([rng.choice(column, n) for column in self.columns])


def test_independent_categories_rarely_fail():
    def check(seed):
        X = np.column_stack(
            [R([seed, j]).choice(4, 300, p=[0.6, 0.3, 0.07, 0.03]) for j in range(6)]
        )
        X = np.where(R(seed).random(X.shape) < 0.1, np.nan, X)
        return check_model(Shuffled, X, list("abcdef"), types=["nominal"] * 6, n_levels=[4] * 6)

    assert np.mean([not check(seed).passed for seed in range(100)]) <= 0.07


def test_pairs_that_break_local_independence_are_named():
    X = np.c_[R(0).integers(3, size=(600, 4)), R(1).normal(size=600)]
    X[:200, 2] = X[:200, 0]
    X[:, 4] += X[:, 1] == 1
    coded = {"types": ["ordinal"] * 4 + ["measurement"], "n_levels": [3] * 4 + [0]}
    check = PredictiveResult.of(check_model(Shuffled, X, list("abcde"), **coded))
    pairs = {"".join(f.columns): f for f in check.findings if f.kind == "association"}
    assert set(pairs) == {"ac", "be"} and "a and c break local independence" in repr(check)
    exact = stats.chi2_contingency(pd.crosstab(X[:, 0], X[:, 2]), lambda_=0)
    assert pairs["ac"].figures["df"] == exact.dof
    assert 0.5 < pairs["ac"].figures["g_squared"] / exact.statistic < 1.2
    assert check.plot().axes


@pytest.mark.parametrize(
    ("draw", "severity"),
    [
        (lambda seed: make_moons(400, noise=0.06, random_state=seed)[0], "serious"),
        (blobs, "serious"),  # three groups, in two components
        (
            lambda seed: R(seed).exponential(size=(600, 2)) + 15 * R(9).integers(2, size=(600, 1)),
            "minor",
        ),
    ],
)
def test_a_misfit_is_serious_only_if_it_puts_the_groups_in_doubt(draw, severity):
    checks = [cv.predictive_check(cv.GaussianMixture(2), draw(seed), seed) for seed in range(10)]
    assert [check.severity for check in checks].count(severity) >= 9
    assert ("in doubt" in checks[0].summary) == (severity == "serious")


def test_one_bad_column_among_many_is_found_in_little_memory():
    X = R(0).normal(size=(300, 3000))
    X[:, 2345] = np.exp(X[:, 2345])
    tracemalloc.start()
    check = check_model(Independent, X, [f"c{j}" for j in range(3000)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert check.findings[0].columns == ["c2345"]
    assert peak < 12 * X.nbytes


def test_the_right_family_rarely_fails():
    model = cv.GaussianMixture(3)
    checks = [cv.predictive_check(model, blobs(seed), seed) for seed in range(75)]
    assert np.mean([not check.passed for check in checks]) <= 0.08
    assert all(bool(check.findings) != check.passed for check in checks)
    assert not hasattr(model, "means_")


@pytest.mark.parametrize(
    ("draw", "k", "kind"),
    [
        (lambda seed: make_moons(400, noise=0.06, random_state=seed)[0], 2, "empty"),
        (lambda seed: R(seed).standard_t(3, (400, 2)), 1, "tails"),
        (lambda seed: R(seed).lognormal(size=(400, 1)), 1, "skew"),
    ],
)
def test_wrong_families_fail_for_the_right_reason(draw, k, kind):
    checks = [cv.predictive_check(cv.GaussianMixture(k), draw(seed), seed) for seed in range(20)]
    assert np.mean([not check.passed for check in checks]) >= 0.95
    assert np.mean([kind in kinds(check) for check in checks]) >= 0.9


@pytest.mark.filterwarnings("ignore:The data cannot support")
@pytest.mark.parametrize(
    "model",
    [
        sklearn.mixture.GaussianMixture(3),
        sklearn.mixture.BayesianGaussianMixture(n_components=3),
        cv.BayesianGaussianMixture(n_components=5),
        cv.StudentMixture(3),
        make_pipeline(StandardScaler(), sklearn.mixture.GaussianMixture(3)),
    ],
)
def test_every_kind_of_mixture_passes_on_blobs_and_fails_on_spend(model):
    assert cv.predictive_check(model, blobs(0)).passed
    assert not cv.predictive_check(model, R(0).exponential(size=(1500, 2)) ** 2).passed


def test_negative_spend_is_named_with_its_share_and_a_remedy():
    table = spend()
    first = cv.predictive_check(cv.GaussianMixture(1), table).findings[0]
    column = table[first.columns[0]]
    expected = np.mean(R(0).normal(column.mean(), column.std(), 100_000) < 0)
    assert first.size == pytest.approx(expected, abs=0.03)
    assert f"of simulated {column.name} values are negative" in first.text
    assert "log transform" in first.text


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (FunctionTransformer(np.log, np.exp), "Milk"),
        (PowerTransformer("box-cox"), "Milk"),
        (FunctionTransformer(np.log), "transformed x1"),  # its inverse silently does nothing
    ],
)
def test_the_remedy_works_in_a_pipeline(step, name):
    check = cv.predictive_check(make_pipeline(step, cv.GaussianMixture(1)), spend())
    assert check.passed
    assert name in [margin.name for margin in check.margins]


def test_a_projection_is_checked_where_the_model_lives():
    X = np.c_[blobs(0), R(1).normal(size=(300, 4))]
    assert cv.predictive_check(make_pipeline(PCA(2), cv.GaussianMixture(3)), X).passed


def test_a_wrong_covariance_shape_names_the_pair():
    X = R(0).normal(size=(400, 5))
    X[:, 3] += X[:, 1]
    check = check_model(Independent, X, list("abcde"))
    assert [f.columns for f in check.findings if f.kind == "dependence"] == [["b", "d"]]
    assert check.plane.names == ["b", "d"]


def test_a_hollow_is_located():
    X = R(0).normal(size=(2000, 2))
    check = check_model(Independent, X[np.hypot(*X.T) > 0.6], ["a", "b"])
    text = next(
        finding.text for finding in PredictiveResult.of(check).findings if finding.kind == "empty"
    )
    place = text.split("(")[1].split(")")[0].replace("−", "-").split(", ")
    assert np.hypot(*[float(part.split("= ")[1]) for part in place]) < 0.6


def test_coarse_ties_fail_unless_the_resolution_is_given():
    X, model = R(0).normal(3, 1.2, (500, 2)), cv.GaussianMixture(1)
    assert "ties" in kinds(cv.predictive_check(model, X.round()))
    assert cv.predictive_check(model, X.round(), resolution=1).passed
    assert cv.predictive_check(model, X.round(1)).passed
    X[:60, 1] = 3.0
    assert "12% of x1 values are tied at 3" in repr(cv.predictive_check(model, X))


def test_a_slight_mismatch_in_many_rows_is_called_too_small_to_matter():
    slight = cv.predictive_check(cv.GaussianMixture(1), R(0).standard_t(20, (50_000, 2)))
    assert not slight.passed
    assert "too small to matter" in slight.summary
    assert (slight.rows, slight.checked_rows) == (50_000, 20_000)
    assert not cv.predictive_check(cv.GaussianMixture(1), R(0).standard_t(3, (9000, 2))).negligible


def test_row_order_units_and_offset_change_nothing():
    X = R(0).standard_t(6, (300, 3))
    found = check_model(Independent, X, list("abc"))
    assert check_model(Independent, X[::-1], list("abc")) == found
    moved = check_model(Independent, X * [1e-9, 1, 1e6] + [0, 1.7e9, 0], list("abc"))
    assert moved.p_value == pytest.approx(found.p_value, rel=0.01)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(0, 999),
    st.sampled_from([20, 33, 200]),
    st.sampled_from([1, 2, 3, 30]),
    st.sets(st.sampled_from(["holes", "rounded", "constant", "outlier", "copies", "category"])),
)
def test_any_table_gives_a_result_that_survives_json(seed, n, d, quirks):
    rng = R(seed)
    X = rng.normal(size=(n, d)).round(0 if "rounded" in quirks else 12)
    if "constant" in quirks:
        X[:, -1] = 2.5
    if "outlier" in quirks:
        X[0, 0] = 1e9
    if "copies" in quirks:
        X[n // 2 :] = X[1]
    if "holes" in quirks:
        X[2:][rng.random((n - 2, d)) < 0.2] = np.nan
    names, resolution = [f"c{j}" for j in range(d)], np.full(d, seed % 2)
    coded = {"types": ["nominal"] + ["measurement"] * (d - 1), "n_levels": [3] + [0] * (d - 1)}
    if "category" in quirks:
        X[:, 0] = X[:, 0].round() % 3
    options = {"resolution": resolution, "seed": seed, **(coded if "category" in quirks else {})}
    check = PredictiveResult.of(check_model(Independent, X, names, assign=by_sign, **options))
    text = json.dumps(check.to_dict(), allow_nan=False)
    assert PredictiveResult.from_dict(json.loads(text)) == check
    assert 0 <= check.p_value <= 1
    assert bool(check.findings) != check.passed
    assert len(text) < 40_000


def test_a_file_gives_its_column_names(tmp_path):
    spend().to_csv(tmp_path / "spend.csv", index=False)
    assert "Grocery" in repr(cv.predictive_check(cv.GaussianMixture(1), tmp_path / "spend.csv"))


@pytest.mark.parametrize(
    ("model", "X", "options", "cause"),
    [
        (KMeans(2), blobs(0), {}, "cannot simulate"),
        (cv.GaussianMixture, blobs(0), {}, "Expected a scikit-learn estimator"),
        (cv.GaussianMixture(1), blobs(0, 12), {}, "at least 20 rows"),
        (cv.GaussianMixture(1), np.r_[blobs(0), [[np.inf, 0]]], {}, "infinite"),
        (cv.GaussianMixture(1), blobs(0), {"resolution": [1, 1, 1]}, "resolution"),
        (sklearn.mixture.GaussianMixture(200), blobs(0), {}, "could not be fitted"),
    ],
)
def test_bad_input_is_named(model, X, options, cause):
    with pytest.raises(cv.InputError, match=cause):
        cv.predictive_check(model, X, **options)
