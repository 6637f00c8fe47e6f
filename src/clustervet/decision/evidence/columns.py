"""Which columns tell the groups apart. One column's levels alone are not a clustering."""

import numpy as np

from clustervet.decision.evidence.likelihood import Columns, compressed
from clustervet.graph.partitions import Partitions


def one_hot(codes: np.ndarray, n_levels: np.ndarray) -> np.ndarray:
    """(n, all levels) whether each row has each level."""
    column = np.repeat(np.arange(len(n_levels)), n_levels)
    return codes[:, column] == np.arange(len(column)) - column.searchsorted(column)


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
        ones, firsts = one_hot(values[:, is_code], levels), levels.cumsum() - levels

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
