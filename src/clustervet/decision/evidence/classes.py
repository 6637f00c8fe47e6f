"""Latent classes against the one-group model for items: a single continuous trait."""

import numpy as np

from clustervet.decision.candidates import Search
from clustervet.decision.evidence.columns import one_hot
from clustervet.decision.evidence.likelihood import Columns, compressed

_MOST_INDICATORS = 300
_REPLICATES = 4


def latent_class_evidence(searches: list[Search], k: np.ndarray) -> Columns:
    """Gains at each `k` and at the best, and how the trait misfits: all 0 without categories."""
    search = next((each for each in searches if each.view.typed), None)
    fits = sorted(search.latent_classes if search else [], key=lambda fit: -fit.bic)
    by_k = dict(sorted({fit.k: fit.bic for fit in fits if not fit.failure}.items()))
    gains, scale, has_trait, dependence, misfits = np.zeros(len(k)), 0, False, 0.0, (0.0, 0.0)
    if search and len(by_k) > 1:
        scale, single = 2 * len(search.fitted_rows), search.one_trait.bic
        gains = (single - np.interp(k, list(by_k), list(by_k.values()))) / scale
        has_trait, misfits = search.one_trait.has_trait, _misfits(search)
        dependence = (
            max(fit.bic for fit in fits if fit.k == min(by_k) and not fit.failure) - single
        ) / scale
    columns = {
        "gain": compressed(gains),
        "behind": compressed(gains.max() - gains),
        "best_gain": compressed(gains.max()),
        "best_z": np.arcsinh(gains.max() * scale / 10),
        "has_trait": has_trait,
        "trait_gain": compressed(dependence),
        "residual_association": misfits[0],
        "misshapen_scores": misfits[1],
    }
    return {name: np.broadcast_to(value, len(k)) for name, value in columns.items()}


def _misfits(search: Search) -> tuple[float, float]:
    """How much further the table lies from the trait's simulated ones than those from each other.

    The log ratios are for the pairs of columns, and for the rows' spread along the first axis.
    """
    assert search.view.typed
    real, n_levels = search.view.typed.Z[: len(search.fitted_rows)], np.array(search.types[1])
    is_code, rng = n_levels > 0, np.random.default_rng(0)
    simulated = [search.one_trait.simulate(len(real), rng) for _ in range(_REPLICATES)]
    column = np.repeat(np.flatnonzero(is_code), n_levels[is_code])[:_MOST_INDICATORS]
    owners, is_missing = np.r_[column, np.flatnonzero(~is_code)], np.isnan(real)

    def centred(rows: np.ndarray) -> np.ndarray:
        ones = one_hot(rows[:, is_code], n_levels[is_code])[:, :_MOST_INDICATORS]
        cells, known = np.column_stack([ones, rows[:, ~is_code] / 2]), ~is_missing[:, owners]
        cells = np.where(known, cells, 0.0)
        return (cells - cells.sum(axis=0) / np.maximum(known.sum(axis=0), 1)) * known

    tables = [centred(rows) for rows in (real, *simulated)]
    covariances = np.array([table.T @ table / len(table) for table in tables])
    # Pairs of measurements are left to the copula, which allows them any correlation.
    covariances *= (owners != owners[:, None]) & (is_code[owners] | is_code[owners, None])
    items = slice(len(column))
    axis = np.linalg.eigh(covariances[1:, items, items].mean(axis=0))[1][:, -1]
    quantiles = np.sort([table[:, items] @ axis for table in tables], axis=1)

    def log_ratio(statistics: np.ndarray) -> float:
        chance = statistics[1:].var(axis=0, ddof=1).sum() * (1 + 1 / _REPLICATES)
        seen = ((statistics[0] - statistics[1:].mean(axis=0)) ** 2).sum()
        return float(np.log((seen + 1e-9) / (chance + 1e-9)))

    return log_ratio(covariances), log_ratio(quantiles)
