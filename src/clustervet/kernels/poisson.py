"""Kernels of the count family.

A batch has a vector of counts for each of its p columns, with 0 for a missing cell, and then one of
-Σ ln(count!). If any cell is missing, p more follow, with 1 for each cell that is observed.
"""

import math
from typing import Any, NamedTuple

from clustervet.kernels.algebra import digamma, keep_positive
from clustervet.kernels.lanes import load, store, total
from clustervet.kernels.linking import PARAMETERS, STATISTICS, Matrix, Stack, Vector, flat, reader
from clustervet.kernels.records import EMPTY, loop_part, pass_part, posteriors_in

LEAST_RATE = 1e-100  # stands for 0, so that every logarithm is finite


class Rates(NamedTuple):
    variational: int
    prior_events: Vector  # (p,) of the pseudo-rows, or the Gamma's shape
    prior_rows: Vector  # (p,) their number, or the Gamma's rate
    margins: Vector  # (p,) each column's mean, above 0
    rates: Matrix  # (K, p)
    log_rates: Matrix  # (K, p) expected values in a variational fit


class Events(NamedTuple):
    events: Stack  # (2, K, p) summed counts, and the weight of the cells that they came from


rates_in = reader(Rates, PARAMETERS, 0)
events_in = reader(Events, STATISTICS, 1)

RECORDS = (Rates, Events)


def shapes(k: int, p: int, variational: bool) -> dict[str, Any]:
    return {
        "variational": variational,
        **dict.fromkeys(("prior_events", "prior_rows", "margins"), (p,)),
        **dict.fromkeys(("rates", "log_rates"), (k, p)),
        "events": (2, k, p),
    }


@pass_part
def add_log_density(block: Any, parameters: Any, _: Any, work: Any, cells: Any, t: int) -> float:
    model, log_joint = rates_in(block, parameters), posteriors_in(block, work).responsibilities
    batch, (n_components, p) = cells[t], model.rates.shape
    for k in range(n_components):
        density, expected = load(batch, p), 0.0
        for j in range(p):
            density += load(batch, j) * model.log_rates[k, j]
            if len(batch) > p + 1:
                density -= load(batch, p + 1 + j) * model.rates[k, j]
            else:
                expected += model.rates[k, j]
        store(log_joint, k, load(log_joint, k) + (density - expected))
    return 0.0


@pass_part
def add_statistics(
    block: Any, _rates: Any, statistics: Any, work: Any, cells: Any, t: int
) -> float:
    events, posteriors = events_in(block, statistics).events, posteriors_in(block, work)
    batch, (_, n_components, p) = cells[t], events.shape
    for k in range(n_components):
        weights = load(posteriors.responsibilities, k)
        for j in range(p):
            events[0, k, j] += total(weights * load(batch, j))
            if len(batch) > p + 1:
                events[1, k, j] += total(weights * load(batch, p + 1 + j))
            else:
                events[1, k, j] += posteriors.batch_counts[k]
    return 0.0


@loop_part
def squared_length(block: Any, _: Any, changes: Any, at: Any, progress: Any) -> float:
    change, events = events_in(block, changes).events, events_in(block, at).events
    length, least = 0.0, EMPTY * progress.weight
    for k in range(events.shape[1]):
        for j in range(events.shape[2]):
            excess = change[0, k, j] - change[1, k, j] * events[0, k, j] / (events[1, k, j] + least)
            length += excess * excess / (events[0, k, j] + least)
    return length


@loop_part
def m_step(block: Any, parameters: Any, summary: Any, plain: Any, _: Any) -> float:
    """Each component's mean count, or its Gamma posterior, whose penalty is its KL divergence."""
    model, events = rates_in(block, parameters), events_in(block, summary).events
    keep_positive(flat(events), flat(events_in(block, plain).events))
    penalty = 0.0
    for k in range(events.shape[1]):
        for j in range(events.shape[2]):
            prior_shape, prior_rate = model.prior_events[j], model.prior_rows[j]
            shape = events[0, k, j] + prior_shape + LEAST_RATE * model.margins[j]
            rate = events[1, k, j] + prior_rate + LEAST_RATE
            mean = model.rates[k, j] = shape / rate
            if model.variational:
                model.log_rates[k, j] = digamma(shape) - math.log(rate)
                penalty += events[0, k, j] * digamma(shape) - events[1, k, j] * mean
                penalty += prior_shape * math.log(rate / prior_rate)
                penalty += math.lgamma(prior_shape) - math.lgamma(shape)
            else:
                model.log_rates[k, j] = math.log(mean)
                penalty += prior_rate * mean - prior_shape * model.log_rates[k, j]
    return penalty
