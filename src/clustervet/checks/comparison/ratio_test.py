"""The bootstrap likelihood-ratio test of K components against K - 1 (McLachlan 1987)."""

from dataclasses import replace

import numpy as np

from clustervet.errors import InputError
from clustervet.mixture.climbing import Climb
from clustervet.mixture.fit import SEARCH_TOLERANCE, fit_mixture
from clustervet.mixture.model import Mixture
from clustervet.mixture.starts import (
    k_means_starts,
    split_component,
    start_from_mixture,
)
from clustervet.mixture.table import FitTable
from clustervet.rows.pool import thread_map

_BATCH = 20  # replicates drawn at once
_MOST_ROWS = 100_000  # in a replicate
_LEVEL = 0.05  # testing stops at the first K that is not better at this level


def ratio_test_columns(
    table: FitTable, fits: list[Mixture], n_replicates: int, seed: int
) -> dict[str, np.ndarray]:
    """The statistic and p-value of each fit, up to the first of its shape that is not needed."""
    sample = table.sample(seed)
    by_spec = {fit.spec: fit for fit in fits}
    results = np.full((2, len(fits)), np.nan)
    settled = set()
    for position, fit in enumerate(fits):
        if fit.k == 1 or fit.failure or fit.spec.shape in settled:
            continue
        smaller = replace(fit.spec, k=fit.k - 1)
        null = by_spec.get(smaller) or fit_mixture(sample, smaller, seed=seed)
        if not null.failure:
            results[:, position] = ratio_test(sample, null, n_replicates, seed)
        if results[1, position] > _LEVEL:
            settled.add(fit.spec.shape)
    return {"lrt": results[0], "lrt_p_value": results[1]}


def ratio_test(table: FitTable, null: Mixture, n_replicates: int, seed: int) -> tuple[float, float]:
    """Twice the log-likelihood that one more component gains over `null`, and its p-value.

    The real table gets the same search as each replicate: a better one would favour it.
    Replicates are rounded as the table is, and have its gaps.
    """
    values, weights, _ = table.rows.sample(table.rows.n_rows)
    gaps, rounded = np.isnan(values), table.resolution > 0
    origin, steps = np.fmax.reduce(values)[rounded], table.resolution[rounded]
    n_rows = table.effective_rows
    if n_rows > _MOST_ROWS:
        raise InputError(f"For the bootstrap test, row weights must sum to at most {_MOST_ROWS:,}.")

    def replicates(first: int) -> list[float]:
        rng = np.random.default_rng([seed, null.k, first])
        count = min(_BATCH, n_replicates - first)
        drawn = null.simulate(count * n_rows, rng)
        if len(steps):
            drawn[:, rounded] = origin + steps * np.rint((drawn[:, rounded] - origin) / steps)
        if table.has_gaps and weights is None:
            drawn[np.tile(gaps, (count, 1))] = np.nan
        elif table.has_gaps and weights is not None:
            drawn[rng.choice(gaps, len(drawn), p=weights / weights.sum())] = np.nan
        return [_gain(table.with_rows(rows), null, rng) for rows in np.split(drawn, count)]

    observed = _gain(table, null, np.random.default_rng(seed)) * n_rows / table.weight
    gains = np.concatenate(thread_map(replicates, range(0, n_replicates, _BATCH)))
    return 2 * observed, (1 + np.count_nonzero(gains >= observed)) / (1 + n_replicates)


def _gain(table: FitTable, null: Mixture, rng: np.random.Generator) -> float:
    """What the best split of a component gains in log-likelihood; 0 if none can be fitted."""
    smaller = Climb(table, null.spec, [start_from_mixture(null)], SEARCH_TOLERANCE).run()
    if smaller.failure:
        return 0.0
    groups, spec = smaller.summary(), replace(null.spec, k=null.k + 1)
    starts = [split_component(groups, index, table.variances) for index in range(null.k)]
    if null.k == 1:  # one split alone is too narrow a search
        starts += k_means_starts(table, spec, 1, rng)
    larger = Climb(table, spec, starts, SEARCH_TOLERANCE).run()
    return max(larger.objective - smaller.objective, 0.0)
