import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mixture.oracles import BLOBS, LABELS, RATINGS, em_step, reference_tables, tilted_groups
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from sklearn.metrics import adjusted_rand_score

from clustervet.errors import InputError
from clustervet.mixture import table as table_module
from clustervet.mixture.em import EMRun
from clustervet.mixture.fit import fit_mixture, refit_mixtures, search_mixtures
from clustervet.mixture.model import Mixture
from clustervet.mixture.spec import SHAPES, MixtureSpec
from clustervet.mixture.starts import k_means_labels, split_component, start_from_labels
from clustervet.mixture.table import FitTable
from clustervet.rows.memory import ArrayRows

MCLUST = json.loads((Path(__file__).parent / "mclust" / "reference.json").read_text())
TABLES = reference_tables()


@pytest.mark.parametrize("shape", ["VVV", "EEE", "VVI"])
@pytest.mark.parametrize("student", [False, True])
@pytest.mark.parametrize("missing", [0.0, 0.3])
@pytest.mark.parametrize("resolution", [None, [1.0, 0.0, 0.5, 2.0]])
def test_a_step_equals_plain_numpy(shape, student, missing, resolution):
    X, labels = tilted_groups(150, 4, 3, seed=0, separation=1.5, missing=missing)
    weights = np.random.default_rng(1).uniform(0.5, 3, len(X))
    table, spec = (
        FitTable(X, weights, resolution, floor=0, weight_type="frequency"),
        MixtureSpec(3, shape, student),
    )
    before = fit_mixture(table, spec, start=labels, max_iter=0)
    after = fit_mixture(table, spec, start=labels, max_iter=1)
    expected = em_step(X, before, weights)

    assert_allclose(before.log_density(X), expected["log_density"], atol=1e-11)
    assert_allclose(before.responsibilities(X), expected["responsibilities"], atol=1e-12)
    assert_array_equal(before.assign(X), expected["responsibilities"].argmax(1))
    assert_allclose(before.impute(X), expected["imputed"], atol=1e-11)
    assert_allclose(before.log_likelihood, weights @ expected["log_density"], rtol=1e-12)
    posteriors = expected["responsibilities"]
    assert_allclose(before.entropy, -weights @ (posteriors * np.log(posteriors)).sum(1))
    assert_allclose(before.classification_entropy, -weights @ np.log(posteriors.max(1)))
    scatters = expected["scatters"]
    pooled = np.array([expected["pooled"]] * 3)
    covariances = {"VVV": scatters, "EEE": pooled, "VVI": scatters * np.eye(4)}[shape]
    assert_allclose(after.weights, expected["weights"], atol=1e-12)
    assert_allclose(after.means, expected["means"], atol=1e-11)
    assert_allclose(after.covariances, covariances, atol=1e-11)


@pytest.mark.parametrize(("name", "shape"), [(n, shape) for n in MCLUST for shape in MCLUST[n]])
def test_each_shape_reaches_mclust_from_the_same_partition(name, shape):
    (X, labels), expected = TABLES[name], MCLUST[name][shape]
    fit = fit_mixture(X, MixtureSpec(labels.max() + 1, shape), start=labels)
    reference = expected["log_likelihood"]
    assert fit.converged
    assert fit.log_likelihood >= reference - 1e-4 * abs(reference)
    assert fit.log_likelihood == pytest.approx(fit.log_density(X).sum(), abs=1e-4)
    assert fit.n_parameters == expected["parameters"]


@pytest.mark.parametrize("shape", SHAPES)
def test_covariances_have_their_shape(shape):
    X, labels = tilted_groups(300, 3, 3, seed=4)
    covariances = fit_mixture(X, MixtureSpec(3, shape), start=labels).covariances
    lengths = np.linalg.eigvalsh(covariances)
    volumes = lengths.prod(1, keepdims=True) ** (1 / 3)
    first, second = covariances[:2]
    assert np.allclose(volumes, volumes[0]) == (shape[0] == "E")
    assert np.allclose(lengths / volumes, lengths[0] / volumes[0]) == (shape[1] != "V")
    assert np.allclose(lengths, volumes) == (shape[1] == "I")
    assert np.allclose(first @ second, second @ first) == (shape[2] != "V")
    assert np.allclose(covariances, covariances * np.eye(3)) == (shape[2] == "I")


@pytest.mark.parametrize("shape", SHAPES)
@settings(derandomize=True, deadline=None, max_examples=20)
@given(
    seed=st.integers(0, 10_000),
    d=st.integers(1, 5),
    k=st.integers(1, 4),
    missing=st.sampled_from([0.0, 0.25]),
    step=st.sampled_from([0.0, 0.7]),
    family=st.tuples(st.booleans(), st.booleans()),
    tolerance=st.sampled_from([0.0, 1e-9]),
)
def test_the_objective_never_falls(shape, seed, d, k, missing, step, family, tolerance):
    X, _ = tilted_groups(200, d, 3, seed, separation=1.0, missing=missing)
    table = FitTable(X, np.random.default_rng(seed).exponential(size=200), step)
    start = start_from_labels(table, k_means_labels(table, k, seed), k)
    run = EMRun(table, MixtureSpec(k, shape, *family), [start], tolerance).run(40)
    # A component may collapse late, as the likelihood climbs, but these starts are all sound.
    assert len(run.objectives) > (5 if run.failure else 1)
    assert np.all(np.diff(run.objectives) > -1e-8)


@pytest.mark.parametrize("shape", ["EII", "VEI", "EEE", "EVE", "VVV"])
@pytest.mark.parametrize(("student", "noise"), [(False, False), (True, False), (False, True)])
def test_densities_integrate_to_one(shape, student, noise):
    rng = np.random.default_rng(0)
    X = np.r_[BLOBS + rng.standard_t(5, (300, 2)), rng.uniform(-8, 16, (30, 2))]
    fit = fit_mixture(X, MixtureSpec(3, shape, student, noise))
    axis = 4 + 4 * np.sinh(np.linspace(-6, 6, 601))  # fine in the middle, wide in the tails
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    density = np.exp(fit.log_density(grid)).reshape(601, 601)
    assert np.trapezoid(np.trapezoid(density, axis), axis) == pytest.approx(1, abs=2e-3)
    margin = np.exp(fit.log_density(np.c_[axis, np.full(601, np.nan)]))
    assert_allclose(margin, np.trapezoid(density, axis, axis=0), atol=2e-4)


def test_degrees_of_freedom_maximise_the_likelihood():
    rng = np.random.default_rng(0)
    truth = Mixture(
        MixtureSpec(2, student=True),
        np.array([0.3, 0.7]),
        np.array([[0.0, 0], [6, 6]]),
        np.array([np.eye(2)] * 2),
        4.0,
    )
    X = truth.simulate(3000, rng)
    X[::7, 0] = np.nan
    fit = fit_mixture(X, truth.spec, tol=1e-10)
    best = optimize.minimize_scalar(
        lambda dof: -replace(fit, dof=dof).log_density(X).sum(), bounds=(1, 50)
    )
    assert fit.dof == pytest.approx(best.x, rel=1e-3)
    assert fit.dof == pytest.approx(4, abs=0.6)
    assert fit_mixture(BLOBS, MixtureSpec(3, student=True)).dof > 30


def test_noise_takes_the_scattered_rows():
    X = np.r_[BLOBS, np.random.default_rng(9).uniform(-30, 38, (60, 2))]
    fit = fit_mixture(X, MixtureSpec(3, noise=True))
    labels = fit.assign(X)
    assert adjusted_rand_score(LABELS, labels[:300]) > 0.97
    assert np.mean(labels[300:] == -1) > 0.9
    assert fit.noise_weight == pytest.approx(1 / 6, abs=0.03)
    assert fit.assign([[1e3, 1e3]]) == [-1]
    drawn, sources = fit.simulate_labelled(20_000, np.random.default_rng(0))
    assert np.mean(sources == -1) == pytest.approx(fit.noise_weight, abs=0.01)
    assert drawn[sources == -1].std(0) == pytest.approx(np.ptp(X, axis=0) / 12**0.5, rel=0.06)


def test_ties_cannot_buy_likelihood():
    fits = search_mixtures(RATINGS, range(1, 8), resolution=1)
    assert min(fits, key=lambda fit: fit.bic).k == 1
    _, counts = np.unique(RATINGS, axis=0, return_counts=True)
    saturated = counts @ np.log(counts / 500)
    for fit in fits:
        assert fit.failure or fit.log_likelihood < saturated
        assert np.linalg.eigvalsh(fit.covariances).min() >= 1 / 12


def test_a_collapse_is_a_failure_and_never_wins():
    X = np.r_[BLOBS[:100], np.full((20, 2), 9.0)]
    fit = fit_mixture(X, MixtureSpec(2), start=np.arange(120) >= 100)
    assert "collapsed" in fit.failure
    assert fit.bic == fit.icl == np.inf
    assert fit_mixture(BLOBS[:3], MixtureSpec(5)).failure


def test_a_tight_group_far_away_keeps_its_digits():
    X = np.r_[BLOBS[:100], BLOBS[:100] * 1e-2 + 1e2] + 1e9
    fit = fit_mixture(X, MixtureSpec(2), start=LABELS[:200])
    assert_allclose(fit.covariances[1], np.cov(X[100:].T, ddof=0), rtol=0.01)


@pytest.mark.parametrize("shape", ["VVI", "EEE", "VEE", "VVV"])
def test_units_offsets_and_order_do_not_matter(shape):
    X, _ = tilted_groups(400, 3, 4, seed=5, separation=1.5)
    scales, order = np.array([1e-6, 1, 1e5]), np.random.default_rng(0).permutation(400)
    moved = ((X + 1e3) * scales)[order, ::-1]
    fit, other = (fit_mixture(table, MixtureSpec(4, shape)) for table in (X, moved))
    assert_array_equal(fit.assign(X)[order], other.assign(moved))
    jacobian = 400 * np.log(scales).sum()
    assert fit.log_likelihood == pytest.approx(other.log_likelihood + jacobian, abs=1e-4)


@pytest.mark.parametrize("kept_cells", [0, 2**24])
def test_blocks_and_threads_do_not_matter(monkeypatch, kept_cells):
    X, labels = tilted_groups(1000, 3, 3, seed=6, missing=0.01)
    specs = [MixtureSpec(3, "EEE"), MixtureSpec(3, "VVE", student=True), MixtureSpec(3, noise=True)]
    starts = [fit_mixture(X, spec, start=labels, max_iter=0) for spec in specs]
    whole = refit_mixtures(X, starts, max_iter=8)
    monkeypatch.setattr(table_module, "_ONE_BLOCK_CELLS", 0)
    monkeypatch.setattr(table_module, "_KEPT_CELLS", kept_cells)
    results = []
    for threads in "13":
        monkeypatch.setenv("CLUSTERVET_THREADS", threads)
        results.append(refit_mixtures(ArrayRows(X, block_rows=70), starts, max_iter=8))
    for expected, one, three in zip(whole, *results, strict=True):
        assert one.to_dict() == three.to_dict()
        assert_allclose(one.covariances, expected.covariances, atol=1e-9)


def test_a_search_on_a_sample_ends_on_all_the_rows():
    X, labels = tilted_groups(25_000, 2, 3, seed=7, separation=4)
    fits = search_mixtures(X.astype("f4"), [2, 3, 4], ["EEE", "VVV"])
    best = min(fits, key=lambda fit: fit.bic)
    assert (best.spec, best.n_rows) == (MixtureSpec(3), 25_000)
    assert best.bic == pytest.approx(fit_mixture(X, best.spec, start=labels).bic, abs=1)


def test_a_split_keeps_the_mean_and_covariance():
    fit = fit_mixture(BLOBS, MixtureSpec(1))
    halves = split_component(fit, 0, BLOBS.var(0))
    assert_allclose(halves.means.mean(0), fit.means[0])
    assert_allclose(halves.covariances[0] + np.cov(halves.means.T, ddof=0), fit.covariances[0])


@pytest.mark.parametrize("spec", [MixtureSpec(3), MixtureSpec(2, "VEV", True, True)])
def test_a_mixture_survives_json(spec):
    fit = fit_mixture(BLOBS, spec, resolution=0.1)
    loaded = Mixture.from_dict(json.loads(json.dumps(fit.to_dict(), allow_nan=False)))
    assert_array_equal(loaded.log_density(BLOBS), fit.log_density(BLOBS))
    assert (loaded.spec, loaded.bic) == (spec, fit.bic)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.empty((0, 2)), {}, "nothing to fit"),
        ([[1, np.inf], [2, 3]], {}, "Column 1 holds infinity"),
        ([[1, np.nan], [2, np.nan]], {}, "Column 1 has no values"),
        (BLOBS, {"start": LABELS + 1}, "Starting labels"),
        (BLOBS, {"resolution": [1, 2, 3]}, "resolution"),
        (BLOBS, {"weights": -LABELS}, "not negative"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(InputError, match=message):
        fit_mixture(data, MixtureSpec(3), **options)


def test_the_search_finds_long_groups_lying_side_by_side():
    rng, labels = np.random.default_rng(0), LABELS[:200]
    X = np.c_[20 * rng.normal(size=200), rng.normal(size=200) + 7 * labels] @ [[1, 1], [-1, 1]]
    best = min(search_mixtures(X, [1, 2]), key=lambda fit: fit.bic)
    assert best.bic < fit_mixture(X, MixtureSpec(2, "EEE"), start=labels).bic + 0.01
    assert adjusted_rand_score(labels, best.assign(X)) > 0.95


@pytest.mark.parametrize("student", [False, True])
def test_packing_the_rows_of_far_groups_changes_no_step(student):
    X, labels = tilted_groups(900, 14, 5, seed=0, separation=3.0)
    X[:40] = (X[:40] + X[40:80][::-1]) / 2  # some rows lie between groups
    table, spec = FitTable(X, floor=0), MixtureSpec(5, "VVV", student)
    before, after = (fit_mixture(table, spec, start=labels, max_iter=n) for n in (0, 1))
    assert_allclose(after.covariances, em_step(X, before, np.ones(900))["scatters"], atol=1e-11)


@pytest.mark.parametrize("block_rows", [None, 64])
@pytest.mark.parametrize("finalists", [1, 2])
def test_short_em_is_won_by_the_best_start_that_does_not_collapse(block_rows, finalists):
    X = np.r_[BLOBS, np.full((5, 2), 4.0)]
    table = FitTable(ArrayRows(X, block_rows=block_rows).transformed(np.copy) if block_rows else X)
    truth, on_ties = np.r_[LABELS, [0] * 5], np.r_[LABELS // 2, [2] * 5]
    poor = np.where(truth == 0, X[:, 0] > 0, 2)
    starts = [start_from_labels(FitTable(X), labels, 3) for labels in (on_ties, poor, truth)]
    alone = [EMRun(table, MixtureSpec(3), [start]).run() for start in starts]
    assert "collapsed" in alone[0].failure
    assert alone[1].objective < alone[2].objective - 1
    chosen = EMRun(table, MixtureSpec(3), starts, finalists=finalists).run()
    assert_array_equal(chosen.objectives, alone[2].objectives)
