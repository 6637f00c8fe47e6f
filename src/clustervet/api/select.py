"""`select`: from a table to a vetted answer."""

from functools import partial
from typing import Any

from clustervet.api.explaining import Choice, Progress, selection_of
from clustervet.api.request import open_request
from clustervet.api.result import Offer, Selection
from clustervet.decision.analysis import Analysis, analyse
from clustervet.decision.answer import ONE_GROUP, Bounds, allowed_ranking
from clustervet.errors import InputError
from clustervet.kernels.ahead import compiling_ahead
from clustervet.prepare.views import Scale
from clustervet.report import reasons
from clustervet.rows.pool import one_blas_thread, thread_count

_MOST_TRIED = 8


@compiling_ahead(thread_count)
@one_blas_thread()
def select(
    data: Any,
    *,
    columns: Any = None,
    exclude: Any = None,
    k: int | range | tuple[int, int] | None = None,
    scale: Scale = "auto",
    outcomes: Any = None,
    show: Any = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Selection:
    """Find how many groups a table holds, which may be one, and vet that answer.

    Parameters
    ----------
    data
        An array, a dataframe of any library, a Dask collection, or a path, folder or glob.
    columns, exclude
        Names, or positions from 0: use only these columns, or leave these out. By default
        identifiers, dates, text, constants and redundant columns are set aside, and categories
        are used only if they carry the groups.
    k
        Fix the number of groups, or bound it by a range or by a pair (low, high).
    scale
        "columns" scales each column by itself; "common" keeps the scale that they share.
    outcomes
        Columns to keep out of the fit, and to estimate in each group.
    show
        Columns whose cells the report quotes for typical rows, such as a title.
    seed
        Draws the sample of a table with over 10,000 rows, and the resamples of the checks.
    progress
        Is called with a few words as each stage begins.
    """
    tell, bounds = progress or (lambda stage: None), Bounds.of(k)
    tell("Preparing the columns")
    request = open_request(data, exclude, outcomes, show, scale)
    analysis = analyse(request.table, columns, request.exclude, scale, seed)
    tell("Comparing candidates")
    analysis = analysis.without_echoes()
    free = Choice(analysis, analysis.answer.chosen, int(seed))
    tell("Assigning the rows")
    if bounds.allow(free.model.k):
        others = [
            i for i in analysis.answer.alternatives if bounds.allow(analysis.candidate(i)[1].k)
        ]
        return selection_of(request, free, free.settled(), partial(free.offers, others))
    choice = _within(analysis, bounds, int(seed))
    settled = choice.settled([reasons.on_request(choice.model.k)], settled_by="request")
    return selection_of(request, choice, settled, partial(_offer_free, free))


def _within(analysis: Analysis, bounds: Bounds, seed: int) -> Choice:
    if bounds.high == 1:
        return Choice(analysis, ONE_GROUP, seed)
    analysis = analysis.covering(bounds)
    for index in allowed_ranking(analysis.evidence, analysis.scores, bounds)[:_MOST_TRIED]:
        choice = Choice(analysis, index, seed)
        if bounds.allow(choice.model.k):
            return choice
    raise InputError(f"The rows do not divide into {bounds.low} groups: ask for fewer.")


def _offer_free(free: Choice) -> list[Offer]:
    return [free.offer(reasons.FREE_ANSWER)]
