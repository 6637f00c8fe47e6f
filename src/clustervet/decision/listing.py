"""A record of every candidate, for `found.candidates` and the report's curves."""

from dataclasses import replace
from typing import Any

import numpy as np

from clustervet.checks.cross_validation import cross_validate, fold_masks
from clustervet.checks.uncertainty import Estimate, mean_with_error, paired_difference
from clustervet.decision import mixtures
from clustervet.decision.analysis import Analysis
from clustervet.decision.answer import ONE_GROUP
from clustervet.decision.candidates import Search
from clustervet.decision.evidence.indices import centroid_scores
from clustervet.graph.partitions import Partitions
from clustervet.mixture.fit import search_mixtures
from clustervet.mixture.model import Mixture

Record = dict[str, Any]

_FOLDS = 3
_FEWEST_HELD_OUT = 10
_MOST_VALIDATED = 8


def candidate_records(
    analysis: Analysis, search: Search, chosen: int | None, seed: int
) -> list[Record]:
    """Likelihoods and indices compare within one view, so only those of `search` have them."""
    best, single = mixtures.best_of(search.fits), search.best_single
    leading = _penalised(search, best)

    def criteria(model: Any) -> Record:
        scores, scale = _penalised(search, model), 2 * len(leading)
        errors = mean_with_error(scores).error, paired_difference(scores, leading).error
        return {"bic": model.bic, "bic_se": scale * errors[0], "bic_gap_se": scale * errors[1]}

    held_out, first = (
        _held_out(search, best, seed),
        {"family": "one group", "k": 1, "view": search.view.name},
    )
    records = [first | {"model": "one population", "chosen": False} | criteria(search.one_group)]
    own = {"model": single.spec.shape, "chosen": chosen == ONE_GROUP}
    records.append(first | own | ({} if single.failure else criteria(single)) | held_out.get(1, {}))
    indices = dict(zip(search.candidates, _indices(search), strict=True))
    for index, candidate in enumerate(analysis.candidates):
        record = {
            "family": candidate.family,
            "model": candidate.model,
            "k": candidate.k,
            "view": analysis.candidate(index)[0].view.name,
            "chosen": index == chosen,
            "score": round(float(analysis.scores.agreement[index].clip(0, 1)), 4),
        }
        if (fit := candidate.mixture) in search.fits and fit and fit.k == candidate.k:
            record |= criteria(fit)
            record |= held_out.get(fit.k, {}) if fit.spec == replace(best.spec, k=fit.k) else {}
        records.append(record | indices.get(candidate, {}))
    return records


def gain_over_one_group(search: Search) -> Estimate | None:
    """The log-likelihood per row by which the best mixture leads, after BIC's penalty."""
    several = [fit for fit in search.fits if fit.k > 1 and not fit.failure]
    if not several:
        return None
    singles: list[Any] = [search.one_group, search.best_single]
    return paired_difference(
        *(_penalised(search, mixtures.best_of(fits)) for fits in (several, singles))
    )


def _penalised(search: Search, model: Any) -> np.ndarray:
    """Each row's log-density less its share of BIC's penalty. They sum to -BIC / 2."""
    rows = search.fitted_rows
    if isinstance(model, Mixture) and model.failure:
        return np.zeros(len(rows))
    density = model.log_density(rows) if isinstance(model, Mixture) else model.log_density
    return density - model.n_parameters * np.log(len(rows)) / (2 * len(rows))


def _indices(search: Search) -> list[Record]:
    if not search.candidates:
        return []
    widths, davies_bouldin, _ = centroid_scores(
        search.view.Z, Partitions.of([c.labels for c in search.candidates])
    )
    return [
        dict(zip(("silhouette", "silhouette_se"), mean_with_error(own), strict=True))
        | {"davies_bouldin": float(index)}
        for own, index in zip(widths, davies_bouldin, strict=True)
    ]


def _held_out(search: Search, best: Mixture, seed: int) -> dict[int, Record]:
    """The best kind of mixture at several K, fitted afresh in each fold."""
    Z, spec = search.fitted_rows, best.spec
    if len(Z) < _FOLDS * _FEWEST_HELD_OUT:
        return {}
    tried = {fit.k for fit in search.fits if fit.spec == replace(spec, k=fit.k) and not fit.failure}
    sizes = sorted(k for k in tried | {1} if k <= _MOST_VALIDATED or abs(k - best.k) <= 1)
    training = np.zeros(len(sizes))

    def score_fold(held: np.ndarray) -> list[np.ndarray | None]:
        fits = search_mixtures(
            *(search.table.with_rows(Z[~held]), sizes, [spec.shape]),
            student=spec.student,
            noise=spec.noise,
            n_starts=1,
            tol=mixtures.TOLERANCE,
            seed=seed,
        )
        training[:] += [fit.log_likelihood / fit.n_rows / _FOLDS for fit in fits]
        return [None if fit.failure else fit.log_density(Z[held]) for fit in fits]

    scores = cross_validate(score_fold, fold_masks(Z, _FOLDS, seed, discrete=True))
    columns = zip(
        sizes, scores.means, scores.differences(scores.best()), training.tolist(), strict=True
    )
    return {
        k: {
            "held_out": mean.value,
            "held_out_se": mean.error,
            "held_out_gap_se": gap.error,
            "training": trained,
        }
        for k, mean, gap, trained in columns
        if np.isfinite(mean.value)
    }
