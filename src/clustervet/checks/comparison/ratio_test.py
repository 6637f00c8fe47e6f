"""The bootstrap likelihood-ratio test of K components against K − 1 (McLachlan, 1987)."""

from collections.abc import Sequence

import numpy as np

from clustervet.checks.comparison.search import Search, tolerance
from clustervet.errors import InputError
from clustervet.mixture.fit import fit_mixture
from clustervet.mixture.model import Mixture
from clustervet.mixture.table import FitTable
from clustervet.rows.folds import are_frequencies
from clustervet.rows.pool import thread_map

LEVEL = 0.05  # testing stops at the first K that is not better at this level
_BATCH = 20  # replicates drawn at once
_MOST_ROWS = 100_000  # in a replicate


def ratio_test_columns(
    table: FitTable, fits: Sequence[Mixture], search: Search, n_replicates: int
) -> dict[str, np.ndarray]:
    """The statistic and p-value of each fit, up to the first of its shape that is not needed.

    A large table's p-value is that of the sample on which it was searched.
    """
    sample, results = table.sample(search.seed), np.full((2, len(fits)), np.nan)
    listed, settled = {(fit.spec.shape, fit.k): fit for fit in fits}, set()
    for position, fit in enumerate(fits):
        shape = fit.spec.shape
        if fit.k == 1 or fit.failure or shape in settled:
            continue
        null = listed.get((shape, fit.k - 1)) or search.grid(table, [(shape, fit.k - 1)])[0]
        pair = [null, fit]
        if sample is not table:
            pair = search.grid(sample, [(shape, null.k), (shape, fit.k)])
        if not any(each.failure for each in (null, *pair)):
            gains = _replicate_gains(sample, pair[0], search, n_replicates)
            exceeding = np.count_nonzero(gains >= pair[1].log_likelihood - pair[0].log_likelihood)
            results[0, position] = 2 * (fit.log_likelihood - null.log_likelihood)
            results[1, position] = (1 + exceeding) / (1 + n_replicates)
        if results[1, position] > LEVEL:
            settled.add(shape)
    return {"lrt": results[0], "lrt_p_value": results[1]}


def _replicate_gains(table: FitTable, null: Mixture, search: Search, count: int) -> np.ndarray:
    """What one more component gains in log-likelihood on tables drawn from `null`.

    Replicates are rounded as the table is, have its missing cells, and get its search: a better
    one for the real table would favour it.
    """
    values, weights, _ = table.rows.sample(table.rows.n_rows)
    missing, rounded = np.isnan(values), table.resolution > 0
    origin, steps = np.fmax.reduce(values)[rounded], table.resolution[rounded]
    if weights is not None and are_frequencies(weights):  # each copy is drawn afresh
        if weights.sum() > _MOST_ROWS:
            raise InputError(
                f"For the bootstrap test, row weights must sum to at most {_MOST_ROWS:,}."
            )
        missing, weights = np.repeat(missing, weights.astype(np.int64), axis=0), None

    def gain(rows: np.ndarray) -> float:
        rows[:, rounded] = origin + steps * np.rint((rows[:, rounded] - origin) / steps)
        rows[missing] = np.nan
        replicate = table.with_rows(rows, weights)
        smaller = fit_mixture(replicate, null.spec, start=null, tol=tolerance(table))
        larger = search.fit(replicate, null.spec.shape, null.k + 1, smaller)
        failed = smaller.failure or larger.failure
        return 0.0 if failed else max(larger.log_likelihood - smaller.log_likelihood, 0.0)

    def batch(first: int) -> list[float]:
        rng, size = np.random.default_rng([search.seed, null.k, first]), min(_BATCH, count - first)
        return list(map(gain, np.split(null.simulate(size * len(missing), rng), size)))

    return np.concatenate(thread_map(batch, range(0, count, _BATCH)))
