"""Kernels of the nominal and ordinal families.

The levels of all a family's columns are numbered in one sequence, and one more number stands for a
missing cell. Tables have a row for each, and a column for each component, padded to whole cache
lines. So a cell costs one vector addition for every eight components, however many levels it has.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from clustervet.kernels.algebra import copy, digamma, keep_positive
from clustervet.kernels.jit import inlined, lean_kernel, routine
from clustervet.kernels.lanes import LINE, WIDTH, add_lines, load, load_code, log, store
from clustervet.kernels.linking import (
    PARAMETERS,
    STATISTICS,
    WORK,
    Matrix,
    Vector,
    flat,
    reader,
)
from clustervet.kernels.records import EMPTY, loop_part, pass_part, posteriors_in

MOST_LEVELS = 2**16 - 1
LEAST_PROBABILITY = 1e-100  # stands for 0, so that every logarithm is finite
_FIRST_ROUNDS, _LATER_ROUNDS = 300, 3  # of an ordinal column's M-step
_MATCHED = 1e-18  # a row: the squared misfit at which those rounds end


class Levels(NamedTuple):
    n_components: int
    bounds: Vector  # (columns + 1,) the number of each column's first level
    prior_counts: Vector  # (levels,) pseudo-counts, or the Dirichlet's parameters
    margins: Vector  # (levels,) each level's share of its column, above 0
    probabilities: Matrix  # (levels + 1, K), padded in both directions
    log_probabilities: Matrix  # likewise; expected values in a variational fit
    accepted: Matrix  # an ordinal family's probabilities as of the last step that was kept
    spare: Matrix  # (2, K)


class LevelCounts(NamedTuple):
    level_counts: Matrix  # summed responsibilities, in the shape of `probabilities`


class RowMajor(NamedTuple):
    by_row: Matrix  # (WIDTH, K) a batch's log-densities or responsibilities


levels_in = reader(Levels, PARAMETERS, 0)
counts_in = reader(LevelCounts, STATISTICS, 1)
by_row_in = reader(RowMajor, WORK, 2)

RECORDS = (Levels, LevelCounts, RowMajor)


def shapes(k: int, n_columns: int, n_levels: int, ordered: bool) -> dict[str, Any]:
    padded = -(-k // LINE) * LINE
    table = (-(-(n_levels + 1) // LINE) * LINE, padded)  # a whole number of vectors of any WIDTH
    return {
        "n_components": k,
        "bounds": (n_columns + 1,),
        **dict.fromkeys(("prior_counts", "margins"), (n_levels,)),
        **dict.fromkeys(("probabilities", "log_probabilities", "level_counts"), table),
        "accepted": table if ordered else (0, 0),
        "spare": (2, padded),
        "by_row": (WIDTH, padded),
    }


@lean_kernel
def encode(
    values: np.ndarray,
    order: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    codes: np.ndarray,
) -> int:
    """Number the levels in `values[order][:, columns]`, into `codes` (batches, columns, WIDTH).

    An empty `order` takes the rows as they stand. A cell that is no level of its column is missing.
    Returns a column that holds a fraction, or -1.
    """
    fractional, missing = -1, bounds[len(columns)]
    for t in range(len(codes)):
        for lane in range(WIDTH):
            place = min(t * WIDTH + lane, len(values) - 1)
            row = order[place] if len(order) else place
            for j in range(len(columns)):
                value, code = values[row, columns[j]], missing
                if 0.0 <= value < bounds[j + 1] - bounds[j]:
                    code = bounds[j] + int(value)
                    if int(value) != value:
                        fractional = columns[j]
                codes[t, j, lane] = code
    return fractional


@pass_part
def add_log_density(block: Any, parameters: Any, _: Any, work: Any, cells: Any, t: int) -> float:
    levels, by_row = levels_in(block, parameters), by_row_in(block, work).by_row
    log_joint, codes = posteriors_in(block, work).responsibilities, cells[t]
    padded = by_row.shape[1]
    for i in range(padded):
        store(by_row, i, 0.0)
    table, whole = levels.log_probabilities, len(codes) - len(codes) % 4
    for first in range(0, padded, LINE):
        for j in range(0, whole, 4):  # stores are the bottleneck, so sum four cells for each
            for cell in range(j * WIDTH, (j + 1) * WIDTH):
                four = (
                    load_code(codes, cell) * padded + first,
                    load_code(codes, cell + WIDTH) * padded + first,
                    load_code(codes, cell + 2 * WIDTH) * padded + first,
                    load_code(codes, cell + 3 * WIDTH) * padded + first,
                )
                add_lines(table, four, by_row, (cell - j * WIDTH) * padded + first)
        for j in range(whole, len(codes)):
            for lane in range(WIDTH):
                level = load_code(codes, j * WIDTH + lane) * padded + first
                add_lines(table, (level,), by_row, lane * padded + first)
    for k in range(levels.n_components):
        for lane in range(WIDTH):
            log_joint[k, lane] += by_row[lane, k]
    return 0.0


@pass_part
def add_statistics(
    block: Any, parameters: Any, statistics: Any, work: Any, cells: Any, t: int
) -> float:
    counts, by_row = counts_in(block, statistics).level_counts, by_row_in(block, work).by_row
    responsibilities, codes = posteriors_in(block, work).responsibilities, cells[t]
    padded = by_row.shape[1]
    for k in range(levels_in(block, parameters).n_components):  # the padding is left at 0
        for lane in range(WIDTH):
            by_row[lane, k] = responsibilities[k, lane]
    for first in range(0, padded, LINE):
        for lane in range(WIDTH):  # a row's cells add to different levels, and so need not queue
            for j in range(len(codes)):
                level = load_code(codes, j * WIDTH + lane) * padded
                add_lines(by_row, (lane * padded + first,), counts, level + first)
    return 0.0


@loop_part
def squared_length(block: Any, parameters: Any, changes: Any, at: Any, progress: Any) -> float:
    change = flat(counts_in(block, changes).level_counts)
    counts = counts_in(block, at).level_counts
    length, least = 0.0, EMPTY * progress.weight
    for i in range(len(levels_in(block, parameters).margins) * counts.shape[1]):
        length += change[i] * change[i] / (flat(counts)[i] + least)
    return length


@loop_part
def nominal_m_step(block: Any, parameters: Any, summary: Any, plain: Any, _: Any) -> float:
    """Each level's share of its column, in each component."""
    levels, counts = levels_in(block, parameters), counts_in(block, summary).level_counts
    keep_positive(flat(counts), flat(counts_in(block, plain).level_counts))
    probabilities, sums = levels.probabilities, levels.spare
    for j in range(len(levels.bounds) - 1):
        first, end = int(levels.bounds[j]), int(levels.bounds[j + 1])
        for k in range(levels.n_components):
            sums[0, k] = 0.0
        for level in range(first, end):
            added = levels.prior_counts[level] + LEAST_PROBABILITY * levels.margins[level]
            for k in range(levels.n_components):
                probabilities[level, k] = counts[level, k] + added
                sums[0, k] += probabilities[level, k]
        for level in range(first, end):
            for k in range(levels.n_components):
                probability = probabilities[level, k] / sums[0, k]
                probabilities[level, k] = max(probability, LEAST_PROBABILITY)
    return _take_logarithms(levels)


@loop_part
def ordinal_m_step(block: Any, parameters: Any, summary: Any, plain: Any, progress: Any) -> float:
    """The adjacent-category logit: ln p(level | k) is a term of the level's plus a slope of k's.

    It is fitted when each level has its total and each component its mean level. The two take
    turns, from the last accepted values, and neither can lower the likelihood.
    """
    levels, counts = levels_in(block, parameters), counts_in(block, summary).level_counts
    keep_positive(flat(counts), flat(counts_in(block, plain).level_counts))
    copy(flat(levels.accepted), flat(levels.probabilities))
    sizes, means = levels.spare[0], levels.spare[1]
    for j in range(len(levels.bounds) - 1):
        first, end = int(levels.bounds[j]), int(levels.bounds[j + 1])
        for k in range(levels.n_components):
            size = mean = 0.0
            for level in range(first, end):
                count = counts[level, k] + levels.prior_counts[level] + LEAST_PROBABILITY
                size += count
                mean += count * (level - first)
            sizes[k], means[k] = size, mean / size
        for _ in range(_LATER_ROUNDS if progress.steps else _FIRST_ROUNDS):
            _match_totals(levels, counts, first, end)
            if _match_means(levels, first, end) < _MATCHED * progress.weight:
                break
    return _take_logarithms(levels)


@inlined
def _match_totals(levels: Levels, counts: np.ndarray, first: int, end: int) -> None:
    """A step of iterative proportional fitting. It leaves the probabilities to be normalised."""
    for level in range(first, end):
        observed, expected = levels.n_components * levels.prior_counts[level], 0.0
        for k in range(levels.n_components):
            observed += counts[level, k]
            expected += levels.spare[0, k] * levels.probabilities[level, k]
        for k in range(levels.n_components):
            scaled = levels.probabilities[level, k] * (observed / expected)
            levels.probabilities[level, k] = max(scaled, LEAST_PROBABILITY)


@inlined
def _match_means(levels: Levels, first: int, end: int) -> float:
    """A Newton step in each slope, damped so that it cannot overshoot. Returns the misfit."""
    probabilities, reach, misfit = levels.probabilities, max(end - first - 1, 1), 0.0
    for k in range(levels.n_components):
        whole = mean = variance = 0.0
        for level in range(first, end):
            whole += probabilities[level, k]
            mean += probabilities[level, k] * (level - first)
        mean /= whole
        for level in range(first, end):
            variance += probabilities[level, k] * (level - first - mean) * (level - first - mean)
        difference = levels.spare[1, k] - mean
        misfit += levels.spare[0, k] * difference * difference
        growth = 1.0 + reach * abs(difference) / (variance / whole + 1e-12)
        ratio = math.pow(growth, math.copysign(1.0, difference) / reach)
        whole, tilt = 0.0, 1.0
        for level in range(first, end):
            probabilities[level, k] *= tilt
            whole += probabilities[level, k]
            tilt *= ratio
        for level in range(first, end):
            probabilities[level, k] = max(probabilities[level, k] / whole, LEAST_PROBABILITY)
    return misfit


@loop_part
def accept_ordinal(block: Any, parameters: Any, _summary: Any, _other: Any, _: Any) -> float:
    levels = levels_in(block, parameters)
    copy(flat(levels.probabilities), flat(levels.accepted))
    return 0.0


@routine
def _take_logarithms(levels: Levels) -> float:
    """Write the log-probabilities, and return what the pseudo-counts charge for them."""
    for i in range(levels.probabilities.size // WIDTH):  # padding holds 1
        store(levels.log_probabilities, i, log(load(levels.probabilities, i)))
    penalty = 0.0
    for level in range(len(levels.margins) if levels.prior_counts[0] else 0):
        summed = 0.0
        for k in range(levels.n_components):
            summed += levels.log_probabilities[level, k]
        penalty -= levels.prior_counts[level] * summed
    return penalty


@loop_part
def dirichlet_m_step(block: Any, parameters: Any, summary: Any, plain: Any, _: Any) -> float:
    """The Dirichlet posterior's means and expected logarithms. The penalty is its KL divergence."""
    levels, counts = levels_in(block, parameters), counts_in(block, summary).level_counts
    keep_positive(flat(counts), flat(counts_in(block, plain).level_counts))
    penalty = 0.0
    for j in range(len(levels.bounds) - 1):
        first, end = int(levels.bounds[j]), int(levels.bounds[j + 1])
        prior = log_beta = 0.0
        for level in range(first, end):
            prior += levels.prior_counts[level]
            log_beta += math.lgamma(levels.prior_counts[level])
        log_beta -= math.lgamma(prior)
        for k in range(levels.n_components):
            whole = prior
            for level in range(first, end):
                whole += counts[level, k]
            penalty += log_beta + math.lgamma(whole)
            log_whole = digamma(whole)
            for level in range(first, end):
                own = levels.prior_counts[level] + counts[level, k]
                expected = digamma(own) - log_whole
                levels.probabilities[level, k] = own / whole
                levels.log_probabilities[level, k] = expected
                penalty += counts[level, k] * expected - math.lgamma(own)
    return penalty
