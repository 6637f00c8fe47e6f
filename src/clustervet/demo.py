"""`clustervet demo`: five routes to K on one real table, then two tables that fool them.

Every figure on the page is computed here, through the public interface.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.cluster import DBSCAN, KMeans
from sklearn.datasets import load_breast_cancer, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split

from clustervet.api import check as vetting
from clustervet.api.predictive import PredictiveResult, predictive_check
from clustervet.api.result import Selection
from clustervet.api.select import select
from clustervet.api.validate import ValidationResult, validate
from clustervet.estimators.bayesian import BayesianGaussianMixture
from clustervet.estimators.gaussian import BoundSplit, GaussianMixture
from clustervet.metrics import silhouette_score
from clustervet.report import figures
from clustervet.report.page import render
from clustervet.report.search_figures import weights_figure
from clustervet.report.style import new_figure, styled

_COLUMNS = ["worst radius", "worst concave points"]
_KS = range(1, 11)
_CONCENTRATIONS = [0.001, 1.0, 100.0]
_OFFERED = 8  # components that each variational fit starts with


@dataclass(frozen=True)
class Lesson:
    found: Selection
    split_sizes: tuple[int, int]
    log_likelihoods: dict[int, float]
    bounds: dict[str, BoundSplit]
    variational: list[BayesianGaussianMixture]  # the full variant at each α₀, then weights-only
    k_means: ValidationResult
    dbscan: ValidationResult
    one_split: ValidationResult
    folds: ValidationResult
    concentrations: ValidationResult
    draws: np.ndarray
    check: PredictiveResult
    smooth_rows: int  # tumours with no concave point at all
    check_without_them: PredictiveResult
    moons: Selection
    moon_silhouettes: dict[str, float]
    moon_folds: ValidationResult
    moon_check: PredictiveResult
    blob: Selection  # one stretched Gaussian
    blob_cuts: Selection  # the check of K-Means' clusters in it
    blob_k_means: ValidationResult

    def outline(self) -> list[tuple[str, str]]:
        """A line for each table, for the terminal."""
        fault = "pass" if self.moon_check.passed else "fail"
        cuts = self.blob_k_means.best_params["n_clusters"]
        return [
            ("Tumours", f"{self.found.verdict}, found without the diagnosis."),
            ("Moons", f"{self.moons.verdict}. Two Gaussians {fault} the predictive check."),
            ("Blob", f"{self.blob.verdict}. The silhouette asks for {cuts}."),
        ]


def work_through(progress: Callable[[str], None]) -> Lesson:
    tumours = load_breast_cancer(as_frame=True)
    measured = tumours.data[_COLUMNS]
    X = (measured - measured.mean()) / measured.std(ddof=0)
    train, test = train_test_split(X, test_size=0.3, random_state=42)
    mixture, sizes = partial(GaussianMixture, n_init=5, random_state=0), {"n_components": _KS}
    bayesian = partial(BayesianGaussianMixture, _OFFERED, random_state=0)

    progress("Route 1 of 5: likelihood")
    fits = {k: mixture(k).fit(X) for k in _KS}
    posterior = fits[2].predict_proba(X)
    guesses = {
        "A coin toss for every row": np.full_like(posterior, 0.5),
        "Each row wholly in its likelier component": posterior.round(),
        "The posterior, as the E-step sets it": posterior,
    }
    progress("Route 2 of 5: variational Bayes")
    variational = [bayesian(weight_concentration_prior=a).fit(X) for a in _CONCENTRATIONS]
    variational.append(bayesian(weight_concentration_prior=0.001, variational="weights").fit(X))
    progress("Route 3 of 5: held-out geometry")
    k_means = validate(KMeans(n_init=10), train, {"n_clusters": range(2, 9)}, test=test)
    scales = {"eps": [0.12, 0.15, 0.18, 0.21, 0.24], "min_samples": [4, 8]}
    dbscan = validate(DBSCAN(), train, scales, test=test, scores="silhouette")
    progress("Route 4 of 5: held-out likelihood")
    with warnings.catch_warnings():  # overfitting is the lesson: at large K, components collapse
        warnings.simplefilter("ignore", ConvergenceWarning)
        one_split = validate(mixture(), train, sizes, test=test)
        folds = validate(mixture(), X, sizes)
    priors = {"weight_concentration_prior": [0.001, 0.01, 0.1, 1.0, 10.0, 100.0]}
    concentrations = validate(bayesian(), X, priors)
    progress("Route 5 of 5: the predictive check")
    dented = measured[_COLUMNS[1]] > 0
    check = predictive_check(mixture(2), measured)
    check_without_them = predictive_check(mixture(2), measured[dented])
    progress("Putting the routes together")
    diagnosis = tumours.target_names[tumours.target]
    found = select(measured.assign(diagnosis=diagnosis), columns=_COLUMNS)
    progress("The two moons")
    points, moon = make_moons(400, noise=0.06, random_state=0)
    moons = pd.DataFrame(points, columns=["x₁", "x₂"])
    progress("A table with no groups")
    cloud = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 500)
    blob = pd.DataFrame(cloud, columns=moons.columns)
    blob_k_means = validate(KMeans(n_init=3), blob, {"n_clusters": range(2, 7)})
    cutter = KMeans(**blob_k_means.best_params, random_state=0)
    return Lesson(
        found=found,
        split_sizes=(len(train), len(test)),
        log_likelihoods={k: fit.score(X) * len(X) for k, fit in fits.items()},
        bounds={name: fits[2].split_likelihood(X, guess) for name, guess in guesses.items()},
        variational=variational,
        k_means=k_means,
        dbscan=dbscan,
        one_split=one_split,
        folds=folds,
        concentrations=concentrations,
        draws=fits[2].sample(len(X))[0],
        check=check,
        smooth_rows=int((~dented).sum()),
        check_without_them=check_without_them,
        moons=select(moons),
        moon_silhouettes={
            "truth": silhouette_score(points, moon),
            "k_means": silhouette_score(points, KMeans(2, random_state=0).fit_predict(points)),
        },
        moon_folds=validate(mixture(), moons, sizes),
        moon_check=predictive_check(mixture(2), moons),
        blob=select(blob),
        blob_cuts=vetting.check(blob, cutter),
        blob_k_means=blob_k_means,
    )


def demo_page(lesson: Lesson) -> str:
    return render(
        "demo.html",
        **vars(lesson),
        rows_figure=_rows_figure,
        likelihood_figure=partial(_likelihood_figure, lesson.log_likelihoods),
        weights_figure=lambda fit: weights_figure(sorted(fit.weights_, reverse=True)),
        check_drawings=figures.check_drawings,
    )


@styled
def _rows_figure(found: Selection) -> Figure:
    figure = new_figure(2.8, 3.4)
    axes = figure.subplots()
    figures.scatter_groups(axes, found.sample.values, np.zeros_like(found.sample.labels))
    axes.set(xlabel=found.columns[0], ylabel=found.columns[1])
    return figure


@styled
def _likelihood_figure(log_likelihoods: dict[int, float]) -> Figure:
    figure = new_figure(3.0)
    axes = figure.subplots()
    axes.plot(list(log_likelihoods), list(log_likelihoods.values()), marker="o")
    axes.set(title="Log-likelihood of the fitted rows", xlabel="K", xticks=list(log_likelihoods))
    axes.grid(axis="y")
    return figure
