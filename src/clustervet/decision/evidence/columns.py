"""Which columns tell the groups apart. One column's levels alone are not a clustering."""

import numpy as np

from clustervet.decision.candidates import Search
from clustervet.decision.evidence.likelihood import Columns, compressed
from clustervet.graph.partitions import Partitions


def information(values: np.ndarray, n_levels: np.ndarray, partitions: Partitions) -> np.ndarray:
    """(P, d) what each partition tells of each column, per row, less what chance would.

    `values` (n, d) holds codes where `n_levels` is not 0, and else complete numbers.
    """
    n, is_code = len(values), n_levels > 0
    told, k = np.zeros((len(partitions.k), len(n_levels))), partitions.k[:, None]
    if not is_code.all():
        Z = values[:, ~is_code] - values[:, ~is_code].mean(axis=0)
        between = partitions.total(
            partitions.sums(Z) ** 2 / np.maximum(partitions.sizes, 1)[:, None]
        )
        told[:, ~is_code] = -np.log(1.01 - between / ((Z**2).sum(axis=0) + 1e-300)) / 2 - (
            k - 1
        ) / (2 * n)
    if is_code.any():
        levels = n_levels[is_code]
        column, firsts = np.repeat(np.arange(len(levels)), levels), levels.cumsum() - levels
        ones = values[:, is_code][:, column] == np.arange(len(column)) - firsts[column]

        def log_likelihood(counts: np.ndarray) -> np.ndarray:
            totals = np.add.reduceat(counts, firsts, axis=1)
            within = np.add.reduceat(counts * np.log(np.maximum(counts, 1)), firsts, axis=1)
            return within - totals * np.log(np.maximum(totals, 1))

        split = partitions.total(log_likelihood(partitions.sums(ones.astype(np.float32))))
        gain = split - log_likelihood(ones.sum(axis=0, keepdims=True))
        told[:, is_code] = (gain - (k - 1) * (levels - 1) / 2) / n
    return np.maximum(told, 0)


def column_evidence(values: np.ndarray, n_levels: np.ndarray, partitions: Partitions) -> Columns:
    told, is_code = information(values, n_levels, partitions), n_levels > 0
    entropy = 0.02 - partitions.mean(np.log(np.maximum(partitions.sizes, 1) / len(values)))
    ranked = np.sort(np.column_stack([told, np.zeros((len(told), 2))]), axis=1)[:, ::-1]
    total = told.sum(axis=1) + 1e-3
    shared = total - entropy  # the dependence between columns that the groups explain
    return {
        "first": np.log1p(ranked[:, 0] / entropy),
        "second": np.log1p(ranked[:, 1] / entropy),
        "third": np.log1p(ranked[:, 2] / entropy),
        "spread": total**2 / ((told**2).sum(axis=1) + 1e-6) / (told.shape[1] + 1),
        "shared": compressed(shared),
        "shared_behind": compressed(shared.max() - shared),
        "one_category": told[:, is_code].max(axis=1, initial=0) / entropy,
        "by_categories": told[:, is_code].sum(axis=1) / total,
        "other_categories": compressed(
            told[:, is_code].sum(axis=1) - told[:, is_code].max(axis=1, initial=0)
        ),
        "categories": np.full(len(told), is_code.mean()),
    }


def latent_class_evidence(searches: list[Search], k: np.ndarray) -> Columns:
    """How latent classes, at each `k` and at their best, compare with one continuous trait."""
    search = next((each for each in searches if each.view.typed), None)
    fits = sorted(search.latent_classes if search else [], key=lambda fit: -fit.bic)
    by_k = dict(sorted({fit.k: fit.bic for fit in fits if not fit.failure}.items()))
    gains, has_trait, dependence = np.zeros(len(k)), False, 0.0
    if search and len(by_k) > 1:
        scale, single = 2 * len(search.fitted_rows), search.one_trait.bic
        gains = (single - np.interp(k, list(by_k), list(by_k.values()))) / scale
        has_trait, dependence = (
            search.one_trait.has_trait,
            (next(iter(by_k.values())) - single) / scale,
        )
    return {
        "gain": compressed(gains),
        "best_gain": np.full(len(k), compressed(gains.max())),
        "behind": compressed(gains.max() - gains),
        "has_trait": np.full(len(k), has_trait),
        "trait_gain": np.full(len(k), compressed(dependence)),
    }
