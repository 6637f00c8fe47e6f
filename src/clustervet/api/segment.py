"""`segment`: cuts to act on, whether or not the table has natural groups."""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from clustervet.api.explaining import Choice, Progress, selection_of
from clustervet.api.request import open_request
from clustervet.api.result import Offer, Selection
from clustervet.decision.analysis import Analysis, analyse
from clustervet.decision.answer import ONE_GROUP, Bounds, allowed_ranking
from clustervet.decision.records import Evidence
from clustervet.decision.verdicts import NESTED, kept_together, relation
from clustervet.errors import InputError
from clustervet.explain.rules import find_rules
from clustervet.kernels.ahead import compiling_ahead
from clustervet.phrasing import percent
from clustervet.prepare.views import Scale
from clustervet.report import reasons
from clustervet.rows.pool import one_blas_thread, thread_count
from clustervet.selection.labelling import sample_size
from clustervet.tables.table import Table

STABLE = 0.75  # a bootstrap Jaccard (Hennig 2007)
DESCRIBED = 0.82  # of held-out rows, by the rules
_FEWEST_TRIED, _MOST_TRIED = 4, 24
_SAME_CUT = 0.9  # an adjusted Rand index


@compiling_ahead(thread_count)
@one_blas_thread()
def segment(
    data: Any,
    k: int | range | tuple[int, int] = (3, 8),
    min_share: float = 0.05,
    *,
    columns: Any = None,
    exclude: Any = None,
    scale: Scale = "auto",
    outcomes: Any = None,
    show: Any = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Selection:
    """Take the most stable and distinct cut in which every segment is large enough to act on.

    The result's `structure` is "none" if the segments are convenient cuts, and not natural groups.

    Parameters
    ----------
    data
        Any table that `select` takes.
    k
        The number of segments, or a range or a pair (low, high).
    min_share
        The least share of the rows in a segment.
    columns, exclude, scale, outcomes, show, seed, progress
        As for `select`.
    """
    tell, bounds = progress or (lambda stage: None), Bounds.of(k)
    bounds = bounds._replace(low=max(bounds.low, 2))
    if bounds.high < 2:
        raise InputError("Segmenting needs a k of 2 or more.")
    if not isinstance(min_share, Real) or not 0 <= min_share <= 1 / bounds.low:
        raise InputError(
            f"min_share must be from 0 to 1/{bounds.low}, like 0.05, not {min_share!r}."
        )
    tell("Preparing the columns")
    request = open_request(data, exclude, outcomes, show, scale)
    analysis = analyse(request.table, columns, request.exclude, scale, seed)
    tell("Comparing candidates")
    analysis = analysis.without_echoes().covering(bounds, min_share)
    tell("Resampling the best cuts")
    cuts = _ranked_cuts(analysis, request.table, bounds, min_share, int(seed))
    if not cuts:
        raise InputError(
            f"No cut into {bounds.low} or more segments gives each {percent(min_share)} of the "
            "rows, as too many rows are alike. Ask for fewer segments, or lower min_share."
        )
    tell("Assigning the rows")
    settled = _settled(cuts[0], min_share)
    return selection_of(request, cuts[0], settled, partial(_offers, cuts, min_share), refit=False)


def _ranked_cuts(
    analysis: Analysis, table: Table, bounds: Bounds, min_share: float, seed: int
) -> list[Choice]:
    """The highest scorers are resampled, until some are stable and simple rules describe them."""
    schema = analysis.sample.schema
    rows = table.read(schema).sample(sample_size(len(schema.columns)), seed).values
    if len(rows) < table.n_rows:  # leave room for the sample's own error
        min_share += 3 * np.sqrt(min_share / len(rows))
    merits: dict[Choice, tuple[float, float]] = {}
    for index in allowed_ranking(analysis.evidence, analysis.scores, bounds):
        cut, sizes = Choice(analysis, index, seed), np.bincount(analysis.candidates[index].labels)
        is_new = all(
            analysis.evidence.rand[index, c.index] < _SAME_CUT or m[0] < 0
            for c, m in merits.items()
        )
        if not is_new or sizes.min() < min_share * sizes.sum() / 2:
            continue
        model = cut.model
        values = rows[:, [schema.names.index(name) for name in model.schema.names]]
        labels = model.assign(values)[0]
        if not bounds.allow(model.k) or np.bincount(labels + 1, minlength=model.k + 1)[
            1:
        ].min() < min_share * len(rows):
            continue
        accuracy = find_rules(values, labels, model.schema, seed).accuracy
        shortfall = min(min(cut.stability) - STABLE, 0) + min(accuracy - DESCRIBED, 0)
        merits[cut] = shortfall, analysis.scores.agreement[index] + np.mean(cut.stability) / 2
        if len(merits) >= (_FEWEST_TRIED if max(merits.values())[0] == 0 else _MOST_TRIED):
            break
    return sorted(merits, key=merits.__getitem__, reverse=True)


def _settled(cut: Choice, min_share: float) -> Evidence:
    """Segments are natural groups if they are, near enough, an answer that `select` would offer."""
    analysis, answer = cut.analysis, cut.analysis.answer
    evidence = cut.settled([reasons.on_segments(cut.model.k, min_share)], settled_by="segment")
    offered = [analysis.candidate(each)[1] for each in (answer.chosen, *answer.alternatives)]
    is_natural = answer.chosen != ONE_GROUP and any(
        (own is offered[0] or all(border.kind != "none" for border in evidence.borders))
        and own.k >= cut.model.k
        and min(kept_together(cut.labels, own.labels)) >= NESTED
        for own in offered
    )
    if is_natural:
        return evidence
    return replace(
        evidence, structure="none", groups=[replace(g, verdict=None) for g in evidence.groups]
    )


def _offers(cuts: list[Choice], min_share: float) -> list[Offer]:
    """The best cut into each other number of segments."""
    best, names = cuts[0], [str(group) for group in range(cuts[0].model.k)]
    others = {cut.model.k: cut for cut in reversed(cuts) if cut.model.k != best.model.k}
    offers: list[Offer] = [
        (
            cut.model,
            reasons.offering(relation(best.labels, cut.labels), names, cut.model.k, cut.score),
            partial(cut.vetted, _settled(cut, min_share)),
        )
        for cut in cuts
        if cut in others.values()
    ]
    return offers[:3]
