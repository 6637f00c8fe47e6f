"""The bootstrap likelihood-ratio test of K components against K - 1 (McLachlan 1987)."""

from dataclasses import replace

import numpy as np

from clustervet.mixture.climbing import Climb, race
from clustervet.mixture.fit import SEARCH_TOLERANCE, fit_mixture
from clustervet.mixture.model import Mixture
from clustervet.mixture.starts import (
    k_means_starts,
    split_component,
    start_from_mixture,
    widest_components,
)
from clustervet.mixture.table import FitTable
from clustervet.rows.pool import thread_map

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
    gaps, origin = np.isnan(values), np.fmax.reduce(values)
    rounded = table.resolution > 0
    steps = table.resolution[rounded]
    n_rows = max(round(table.weight), table.n_rows)

    def replicate(index: int) -> float:
        rng = np.random.default_rng([seed, null.k, index])
        drawn = null.simulate(n_rows, rng)
        if len(steps):
            drawn[:, rounded] -= (
                drawn[:, rounded] - origin[rounded] + steps / 2
            ) % steps - steps / 2
        if table.has_gaps:
            like = (
                slice(None)
                if weights is None
                else rng.choice(len(gaps), n_rows, p=weights / weights.sum())
            )
            drawn[gaps[like]] = np.nan
        return _gain(table.with_rows(drawn).sample(seed), null, rng)

    observed = _gain(table, null, np.random.default_rng(seed))
    gains = np.array(thread_map(replicate, range(n_replicates)))
    p_value = (1 + np.count_nonzero(gains >= observed)) / (1 + n_replicates)
    return 2 * observed * table.weight, p_value


def _gain(table: FitTable, null: Mixture, rng: np.random.Generator) -> float:
    """In nats a row; 0 where the larger model cannot be fitted."""
    smaller = race([Climb(table, null.spec, start_from_mixture(null), SEARCH_TOLERANCE)])
    if smaller.failure:
        return 0.0
    groups, spec = smaller.summary(), replace(null.spec, k=null.k + 1)
    starts = [
        split_component(groups, widest_components(groups, table.variances)[0], table.variances),
        *k_means_starts(table, spec, 1, rng),
    ]
    larger = race([Climb(table, spec, start, SEARCH_TOLERANCE) for start in starts])
    return max(larger.objective - smaller.objective, 0.0) / table.weight
