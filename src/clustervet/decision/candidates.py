"""The record of every model tried, and the routes that are run to be shown beside the winner."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from clustervet.checks.scoring import davies_bouldin, silhouettes
from clustervet.checks.uncertainty import mean_with_error, paired_difference
from clustervet.decision.decision import Answer
from clustervet.decision.search import GRID_TOP, TOLERANCE
from clustervet.decision.study import Study
from clustervet.graph.dbscan import DensityTree, nearest_label
from clustervet.metrics import UndefinedIndexError
from clustervet.mixture.fit import search_mixtures
from clustervet.mixture.model import Mixture
from clustervet.mixture.posterior import LIVE_WEIGHT, Priors
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.starts import k_means_labels
from clustervet.mixture.table import FitTable
from clustervet.mixture.variational import fit_variational

Record = dict[str, Any]

ROUTE_ROWS = 3000
FOLDS = 3
FEWEST_HELD_OUT = 10
_OFFERED = 8  # components that the variational fit starts with, at the least


def searched(study: Study) -> dict[MixtureSpec | None, Record]:
    """A record for each mixture, and under None for the one-group model."""
    best, scale = study.scores(study.fits[0]), 2 * len(study.Z)

    def bic_errors(scores: np.ndarray) -> Record:
        gap = paired_difference(scores, best)
        return {"bic_se": scale * mean_with_error(scores).error, "bic_gap_se": scale * gap.error}

    single = {"family": "one group", "model": "margins and copula", "k": 1, "bic": study.copula.bic}
    records: dict[MixtureSpec | None, Record] = {None: single | bic_errors(study.copula_scores)}
    for fit in sorted(study.fits, key=lambda fit: (fit.spec.student, fit.k, fit.bic)):
        spec = fit.spec
        records[spec] = {
            "family": "student" if spec.student else "gaussian",
            "model": spec.shape + " + noise" * spec.noise,
            "k": fit.k,
        } | (
            {"note": fit.failure}
            if fit.failure
            else {"bic": fit.bic} | bic_errors(study.scores(fit))
        )
    return records


def held_out_likelihood(study: Study, winner: Mixture) -> dict[MixtureSpec, Record]:
    """The winner's kind of mixture at several K, fitted afresh in each fold."""
    Z, spec = study.Z[:ROUTE_ROWS], winner.spec
    tried = {fit.k for fit in study.fits if fit.spec == replace(spec, k=fit.k) and not fit.failure}
    sizes = sorted(k for k in tried | {1, 2} if k <= GRID_TOP or abs(k - winner.k) <= 1)
    if len(Z) < FOLDS * FEWEST_HELD_OUT:
        return {}
    scores, training = np.empty((len(sizes), len(Z))), np.zeros(len(sizes))
    options: Record = {"student": spec.student, "noise": spec.noise, "seed": study.seed}
    table = FitTable(Z)  # its box holds the held-out rows too, or noise could not explain them
    for fold in range(FOLDS):
        held = np.arange(len(Z)) % FOLDS == fold
        train = table.with_rows(Z[~held])
        fits = search_mixtures(train, sizes, [spec.shape], n_starts=1, tol=TOLERANCE, **options)
        for place, fit in enumerate(fits):
            scores[place, held] = np.nan if fit.failure else fit.log_density(Z[held])
            training[place] += fit.log_likelihood / fit.n_rows / FOLDS
    best = scores[np.nan_to_num(scores.mean(axis=1), nan=-np.inf).argmax()]
    return {
        replace(spec, k=k): {
            **dict(zip(("held_out", "held_out_se"), mean_with_error(own), strict=True)),
            "held_out_gap_se": paired_difference(own, best).error,
            "training": trained,
        }
        for k, own, trained in zip(sizes, scores, training.tolist(), strict=True)
        if np.isfinite(own).all()
    }


def held_out_geometry(study: Study, k: int) -> list[Record]:
    """K-Means and DBSCAN, fitted on two thirds of the rows and scored on the rest."""
    Z = study.Z[:ROUTE_ROWS]
    train, test = Z[len(Z) // FOLDS :], Z[: len(Z) // FOLDS]
    if len(test) < FEWEST_HELD_OUT:
        return []
    records = []
    for record, labels in _hard_clusterings(train, test, k, study.seed):
        try:
            value, error = mean_with_error(silhouettes(test, labels))
            scores = {"silhouette": value, "silhouette_se": error}
            records.append(record | scores | {"davies_bouldin": davies_bouldin(test, labels)})
        except UndefinedIndexError:
            records.append(record | {"note": "too few clusters to score"})
    return records


def pruned_weights(study: Study, k: int) -> list[float]:
    """The weights of a variational fit that was offered more components than `k`."""
    Z = study.Z[:ROUTE_ROWS]
    offered = min(max(_OFFERED, k + 3), len(Z) // 2)
    # The usual prior expects each group to be as wide as the table, which prunes real ones.
    width = np.atleast_2d(np.cov(Z.T)) / offered ** (2 / Z.shape[1]) + 1e-6 * np.eye(Z.shape[1])
    priors = Priors(mean_precision=0.01, covariance=width)
    posterior = fit_variational(Z, offered, priors=priors, tol=TOLERANCE, seed=study.seed)
    return sorted(posterior.weights.tolist(), reverse=True)


def candidate_records(
    answer: Answer,
    held_out: dict[MixtureSpec, Record],
    geometry: list[Record],
    weights: list[float],
) -> list[Record]:
    """All the records, with the one that `answer` stands for marked as chosen."""
    study, grouping = answer.study, answer.grouping
    mixtures = searched(study)
    for spec in held_out.keys() & mixtures.keys():
        mixtures[spec] |= held_out[spec]
    live = sum(weight * len(study.Z) >= 1 and weight >= LIVE_WEIGHT for weight in weights)
    others: list[Record] = [
        {"family": "variational", "model": f"VVV, from {len(weights)}", "k": live},
        {"family": "density", "model": "islands", "k": int(study.islands.max()) + 1},
    ]
    if grouping.k == 1:
        chosen = mixtures[None if study.is_copula_better else study.ellipse.spec]
    elif grouping.is_plain and grouping.mixture.spec in mixtures:
        chosen = mixtures[grouping.mixture.spec]
    else:
        others.append(chosen := {"family": "density", "model": "joined by borders", "k": answer.k})
    return [each | {"chosen": each is chosen} for each in [*mixtures.values(), *others, *geometry]]


def _hard_clusterings(
    train: np.ndarray, test: np.ndarray, k: int, seed: int
) -> Iterator[tuple[Record, np.ndarray]]:
    """A record for each, and the labels that it gives the rows of `test`."""
    table = FitTable(train)
    for size in sorted({*range(2, min(GRID_TOP, len(test) // 2)), min(k, len(test) // 2)} - {1}):
        labels = k_means_labels(table, size, seed)
        centres = np.array([train[labels == label].mean(axis=0) for label in np.unique(labels)])
        record = {"family": "k-means", "model": "k-means", "k": size}
        yield record, nearest_label(centres, np.arange(len(centres)), test)
    for fewest in (5, 15):
        tree = DensityTree(train, fewest)
        for eps in np.quantile(tree.cores, [0.5, 0.75, 0.95]):
            fitted, labels = tree.labels(eps, test)
            model = f"eps {eps:.2g}, min_samples {fewest}"
            yield {"family": "dbscan", "model": model, "k": int(fitted.max()) + 1}, labels
