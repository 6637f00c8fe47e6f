"""`select`: from a table to a vetted answer."""

from collections.abc import Callable
from functools import partial
from typing import Any

from clustervet.api.request import Scale, open_request
from clustervet.api.result import Offer, Selection, build_selection
from clustervet.checks.predictive import PredictiveCheck
from clustervet.decision import candidates, nesting, refits
from clustervet.decision.bounds import Bounds, within
from clustervet.decision.decision import Answer, decide
from clustervet.decision.inquiry import Inquiry, Progress, open_inquiry
from clustervet.decision.records import Evidence
from clustervet.decision.scrutiny import check_groups, score_indices, with_stability
from clustervet.errors import InputError
from clustervet.mixture.fit import fit_mixture
from clustervet.mixture.spec import MixtureSpec
from clustervet.report.notes import preparation_steps
from clustervet.report.reasons import describe, describe_one_group, reasons_for
from clustervet.rows.pool import one_blas_thread, thread_map
from clustervet.selection.model import Model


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
        identifiers, dates, text, categories, constants and redundant columns are set aside.
    k
        Fix the number of groups, or bound it by a range or by a pair (low, high).
    scale
        "columns" scales each column by itself; "common" keeps the scale that they share.
    outcomes
        Columns to keep out of the fit, and to estimate in each group.
    show
        Columns whose cells the report quotes for typical rows, such as a title.
    seed
        The same seed gives the same result.
    progress
        Is called with a few words as each stage begins.
    """
    tell, bounds = progress or (lambda stage: None), Bounds.of(k)
    tell("Preparing the columns")
    request = open_request(data, exclude, outcomes, show, scale)
    inquiry = open_inquiry(request.table, columns, request.exclude, seed, bounds.needed)
    tell("Comparing models")
    free = inquiry.realised(decide(inquiry.study))
    held = within(free, bounds)
    if held is free:
        answer, others = free, _alternatives(inquiry, free, bounds)
    else:
        answer, others = inquiry.realised(held), [(free, "It is the answer when K is left free.")]
    if answer.k < bounds.low:
        raise InputError(f"The rows do not divide into {bounds.low} groups: ask for fewer.")
    tell("Vetting the answer")
    evidence = vet(inquiry, answer)
    tell("Assigning the rows")
    model = Model(inquiry.schema, inquiry.preparation, refits.on_all_rows(inquiry, answer))
    if model.grouping is not answer.grouping:
        evidence.preparation.append("The chosen mixture was then refitted to all the rows.")
    offers = [offer(inquiry, *each) for each in others]
    return build_selection(
        inquiry.table,
        inquiry.roles,
        model,
        evidence,
        seed=inquiry.study.seed,
        alternatives=offers,
        outcomes=request.outcomes,
        show=request.show,
        repeats=inquiry.sample.repeats,
    )


def offer(inquiry: Inquiry, answer: Answer, reason: str) -> Offer:
    return (
        Model(inquiry.schema, inquiry.preparation, answer.grouping),
        reason,
        partial(vet, inquiry, answer),
    )


def vet(inquiry: Inquiry, answer: Answer) -> Evidence:
    """Everything that is shown beside an answer. None of it changes the answer."""
    study, k, mixture = inquiry.study, answer.k, answer.grouping.mixture
    checked = mixture if k > 1 else None if study.is_copula_better else study.ellipse
    tasks: list[Callable[[], Any]] = [
        lambda: refits.stability(answer) if k > 1 else ([None], None),
        lambda: candidates.held_out_likelihood(study, mixture),
        lambda: refits.check_shape(inquiry, checked),
        lambda: _check_gaussians(inquiry, answer),
        lambda: candidates.pruned_weights(study, mixture.k),
        lambda: score_indices(study, answer.labels, k),
        lambda: candidates.held_out_geometry(study, k),
    ]
    (jaccard, baseline), held_out, predictive, gaussians, weights, indices, geometry = thread_map(
        lambda task: task(), tasks
    )
    return Evidence(
        structure=answer.structure,
        description=describe(answer.grouping) if k > 1 else describe_one_group(study),
        reasons=reasons_for(answer, gaussians),
        searched_rows=len(study.Z),
        preparation=preparation_steps(inquiry.sample) + inquiry.steps_taken(),
        candidates=candidates.candidate_records(answer, held_out, geometry, weights),
        pruned_weights=weights,
        borders=answer.borders,
        groups=with_stability(check_groups(study, answer.labels, k), jaccard, baseline),
        indices=indices,
        predictive=predictive,
        settled_by="request" if answer.basis == "request" else "data",
    )


def _alternatives(inquiry: Inquiry, answer: Answer, bounds: Bounds) -> list[tuple[Answer, str]]:
    return [
        (other, why)
        for other, why in nesting.alternatives(answer)
        if bounds.low <= other.k <= bounds.high and inquiry.realised(other) is other
    ]


def _check_gaussians(inquiry: Inquiry, answer: Answer) -> PredictiveCheck | None:
    """Would one Gaussian for each group have done, where the answer needs more?"""
    if answer.basis != "borders" or answer.grouping.is_plain:
        return None
    kept = answer.labels >= 0
    fit = fit_mixture(answer.study.Z[kept], MixtureSpec(answer.k), start=answer.labels[kept])
    return None if fit.failure else refits.check_shape(inquiry, fit)
