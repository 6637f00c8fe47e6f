"""`check`: the scrutiny that `select` gives its own winner, for a clustering made elsewhere."""

from typing import Any

import numpy as np

from clustervet.api.given import estimator_stability, given_labels
from clustervet.api.request import Scale, open_request
from clustervet.api.result import Selection, build_selection
from clustervet.api.select import offer
from clustervet.checks.stability import cross_table
from clustervet.decision.borders import structure_of, survey_borders
from clustervet.decision.decision import Answer, beats_one_group, decide, one_group
from clustervet.decision.inquiry import Progress, open_inquiry
from clustervet.decision.nesting import alternatives, kept_together, relation
from clustervet.decision.records import Border, Evidence, Reason, Structure
from clustervet.decision.refits import check_shape
from clustervet.decision.scrutiny import check_groups, score_indices, with_stability
from clustervet.decision.search import TOLERANCE
from clustervet.graph.dbscan import nearest_label
from clustervet.graph.merging import AGREEMENT
from clustervet.mixture.fit import fit_mixture
from clustervet.mixture.model import Mixture
from clustervet.phrasing import percent
from clustervet.prepare.sample import SEARCH_ROWS
from clustervet.report.notes import preparation_steps
from clustervet.report.reasons import against_one_group, describe, on_borders
from clustervet.rows.pool import one_blas_thread
from clustervet.selection.following import following, mixture_of
from clustervet.selection.labelling import rows_of_rare_groups
from clustervet.selection.model import Model

_SAME = 0.99  # of rows, for another answer not to be worth offering


@one_blas_thread()
def check(
    data: Any,
    labels: Any,
    *,
    columns: Any = None,
    exclude: Any = None,
    scale: Scale = "auto",
    outcomes: Any = None,
    show: Any = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Selection:
    """Vet a clustering: are its groups separated, overlapping, or slices of nothing?

    Parameters
    ----------
    data
        Any table that `select` takes.
    labels
        One label a row, as numbers or text, with -1 or a missing value for noise; or the name of
        the column that holds them; or a scikit-learn clusterer, whose stability is measured too.
    columns, exclude, scale, outcomes, show, seed, progress
        As for `select`.
    """
    request = open_request(data, exclude, outcomes, show, scale)
    tell, table = progress or (lambda stage: None), request.table
    tell("Preparing the columns")
    given = given_labels(table, labels, columns, request.exclude, seed)
    k, sizes = len(given.names), np.bincount(given.codes + 1)[1:]
    rare = rows_of_rare_groups(given.codes, sizes * SEARCH_ROWS // table.n_rows, sizes)
    inquiry = open_inquiry(table, columns, given.exclude, seed, wanted=rare)
    study, codes = inquiry.study, given.codes_at(inquiry.sample.positions)
    tell("Comparing with one group, and with other answers")
    own = decide(study)
    tell("Vetting the groups")
    fit = mixture_of(study, codes)
    # Rows called noise are rows all the same: leaving them out would carve gaps anywhere.
    filled, is_noise = codes.copy(), codes < 0
    if is_noise.any():
        filled[is_noise] = nearest_label(study.Z[~is_noise], codes[~is_noise], study.Z[is_noise])
    borders = survey_borders(study.Z, study.near, filled)
    structure, reasons = _verdict(own, codes, fit, borders, given.names)
    if noise := float(np.mean(given.codes < 0)):
        text = f"{percent(noise)} of the rows are in no group. Only DBCV is charged for them."
        reasons.append(Reason("Noise", text))
    grouping = following(study, codes, k, fit) if k > 1 else one_group(study).grouping
    merges, splits = _advice(own, filled, borders)
    evidence = Evidence(
        structure=structure,
        description=describe(grouping),
        reasons=reasons,
        searched_rows=len(study.Z),
        preparation=preparation_steps(inquiry.sample) + inquiry.steps_taken(),
        borders=borders,
        groups=check_groups(study, codes, k),
        indices=score_indices(study, codes, k),
        merges=merges,
        splits=splits,
        settled_by="labels" if k == 1 else "data",
        predictive=check_shape(inquiry, grouping.mixture),
    )
    if given.refitter and k > 1:
        tell("Refitting the estimator")
        jaccard, baseline, strength = estimator_stability(inquiry, given.refitter, codes, k)
        evidence.indices.append(strength)
        evidence.groups[:] = with_stability(evidence.groups, jaccard, baseline)
    change = relation(codes, own.labels, given.names) if own.k > 1 else "it finds no clusters"
    is_same = own.k == k and (k == 1 or min(kept_together(filled, own.labels)) > _SAME)
    return build_selection(
        table,
        inquiry.roles,
        Model(inquiry.schema, inquiry.preparation, grouping),
        evidence,
        seed=study.seed,
        alternatives=[] if is_same else [offer(inquiry, own, f"the answer of select: {change}.")],
        labels=given.codes,
        group_names=given.names,
        label_column=table.find(labels) if isinstance(labels, str) else None,
        outcomes=request.outcomes,
        show=request.show,
        repeats=inquiry.sample.repeats,
    )


def _verdict(
    own: Answer, codes: np.ndarray, fit: Mixture | None, borders: list[Border], names: list[str]
) -> tuple[Structure, list[Reason]]:
    study = own.study
    if not borders:
        return "none", [Reason("Labels", "The labels hold one group."), against_one_group(study)]
    edges = on_borders(borders, names)
    kinds = {border.kind for border in borders}
    strays = "gap" not in kinds and max(kept_together(codes, own.labels)) < AGREEMENT
    if own.structure == "separated" and (kinds == {"none"} or strays):
        text = f"The table has {own.k} separated groups, but these borders cut through them."
        return "none", [Reason("Borders", text)]
    if own.is_supported and kinds != {"none"}:
        return structure_of(borders), [edges, against_one_group(study)]
    # Hard labels clip the tails of overlapping groups, so let the components settle first.
    if fit:
        settled = fit_mixture(study.Z, fit.spec, start=fit, tol=TOLERANCE)
        if not settled.failure and min(kept_together(codes, settled.assign(study.Z))) >= AGREEMENT:
            fit = settled
    if fit and beats_one_group(study, fit):
        return "overlapping", [against_one_group(study, fit), edges]
    if not own.is_supported:
        return "none", [against_one_group(study)]
    text = f"The table holds {own.k} groups, but these labels do not follow them."
    return "none", [Reason("Borders", text), *([against_one_group(study, fit)] if fit else [])]


def _advice(
    own: Answer, codes: np.ndarray, borders: list[Border]
) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """Pairs with no border that lie in one of our groups, and groups that hold several of ours."""
    # Groups that a defensible answer keeps apart are not to be joined.
    finer = [other for other, _ in alternatives(own) if other.is_supported]
    finest = max([own, *finer], key=lambda answer: answer.k)
    homes = cross_table(codes, finest.labels)[1:, 1:].argmax(axis=1)
    shared = cross_table(codes, own.labels)[1:, 1:]
    merges = [
        border.groups
        for border in borders
        if (border.kind == "none" or own.k == 1) and len(set(homes[list(border.groups)])) == 1
    ]
    held = np.count_nonzero(shared >= AGREEMENT * shared.sum(axis=0), axis=1)
    return merges, [(int(group), int(held[group])) for group in np.flatnonzero(held > 1)]
