"""`check`: the scrutiny that `select` gives its own answer, for a clustering made elsewhere."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from clustervet.api.explaining import (
    Choice,
    Progress,
    evidence_of,
    vet,
    with_stability,
    without_noise,
)
from clustervet.api.given import Given, estimator_stability, given_labels
from clustervet.api.request import open_request
from clustervet.api.result import Offer, Selection, build_selection
from clustervet.checks.stability import cross_table
from clustervet.decision.analysis import Analysis, analyse
from clustervet.decision.answer import ONE_GROUP
from clustervet.decision.candidates import Search
from clustervet.decision.records import Evidence, GroupCheck, Nesting, Ranking
from clustervet.decision.verdicts import Judgement, judge, kept_together, relation, view_for
from clustervet.kernels.ahead import compiling_ahead
from clustervet.prepare.sample import SEARCH_ROWS
from clustervet.prepare.views import Scale
from clustervet.report import reasons
from clustervet.rows.pool import one_blas_thread, thread_count
from clustervet.selection.building import model_following
from clustervet.selection.labelling import rows_of_rare_groups
from clustervet.selection.model import Model

_SAME = 0.99  # of rows, for another answer not to be worth offering


class _Judged(NamedTuple):
    given: Given
    search: Search
    codes: np.ndarray  # of the sample's rows
    judgement: Judgement


@compiling_ahead(thread_count)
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
        Several names of columns are ranked, and the result is that of the best.
    columns, exclude, scale, outcomes, show, seed, progress
        As for `select`.
    """
    request = open_request(data, exclude, outcomes, show, scale)
    tell, table = progress or (lambda stage: None), request.table
    tell("Preparing the columns")
    labellings = given_labels(table, data, labels, columns, request.exclude, seed)
    left_out = request.exclude | {given.column for given in labellings if given.column}
    rare = np.concatenate([_rare_rows(given.codes) for given in labellings])
    analysis = analyse(table, columns, left_out, scale, seed, rare)
    tell("Comparing with one group, and with other answers")
    analysis = analysis.without_echoes()
    judged = sorted((_judged(analysis, given) for given in labellings), key=_merit, reverse=True)
    best = given, search, codes, _ = judged[0]
    model = model_following(analysis.sample, search, codes, len(given.names))
    settled = _settled(analysis, best, model)
    if len(judged) > 1:
        settled = replace(
            settled, rankings=list(map(_ranking, judged)), nesting=_nesting(labellings)
        )
    return build_selection(
        *(table, analysis.roles, model, settled),
        seed=int(seed),
        vet=partial(_vetted, analysis, best, model, settled, int(seed)),
        alternatives=partial(_offers, Choice(analysis, analysis.answer.chosen, int(seed)), best),
        labels=given.codes,
        group_names=given.names,
        label_column=given.column,
        outcomes=request.outcomes,
        show=request.show,
        repeats=analysis.sample.repeats,
    )


def _rare_rows(codes: np.ndarray) -> np.ndarray:
    sizes = np.bincount(codes + 1)[1:]
    return rows_of_rare_groups(codes, sizes * SEARCH_ROWS // len(codes), sizes)


def _judged(analysis: Analysis, given: Given) -> _Judged:
    codes = given.codes_at(analysis.sample.positions)
    search = view_for(analysis, codes)
    return _Judged(
        given,
        search,
        codes,
        judge(analysis, search, without_noise(search, codes), len(given.names)),
    )


def _merit(judged: _Judged) -> tuple[bool, float]:
    return judged.judgement.structure != "none", judged.judgement.score


def _settled(analysis: Analysis, judged: _Judged, model: Model) -> Evidence:
    given, search, _, judgement = judged
    own = analysis.answer.chosen
    on_table = reasons.on_one_group(analysis.grounds(ONE_GROUP), own == ONE_GROUP)
    on_borders = reasons.on_borders(judgement.borders, given.names)
    if not judgement.borders:
        told = [reasons.ONE_LABEL, on_table]
    elif judgement.structure != "none":
        told = [*on_borders, on_table]
    elif own == ONE_GROUP:
        told = [on_table]
    else:
        told = [reasons.on_labels_astray(analysis.candidates[own].k), on_table]
    return replace(
        evidence_of(analysis, search, model),
        structure=judgement.structure,
        reasons=told + reasons.on_noise(float(np.mean(given.codes < 0))),
        borders=judgement.borders,
        groups=[
            GroupCheck(group, verdict=verdict) for group, verdict in enumerate(judgement.verdicts)
        ],
        merges=judgement.merges,
        splits=judgement.splits,
        settled_by="data" if model.k > 1 else "labels",
    )


def _vetted(
    analysis: Analysis, judged: _Judged, model: Model, settled: Evidence, seed: int
) -> Evidence:
    given, search, codes, _ = judged
    evidence = vet(analysis, search, model, codes, settled, seed)
    if not given.refitter or model.k == 1:
        return evidence
    jaccard, baseline, strength = estimator_stability(analysis, given, codes, seed)
    return with_stability(
        replace(evidence, indices=[*evidence.indices, strength]), jaccard, baseline
    )


def _offers(own: Choice, judged: _Judged) -> list[Offer]:
    names, k = judged.given.names, own.model.k
    if k == len(names) and (k == 1 or min(kept_together(judged.codes, own.labels)) > _SAME):
        return []
    return [own.offer(reasons.offering_own(relation(judged.codes, own.labels), names, k))]


def _ranking(judged: _Judged) -> Ranking:
    given, _, _, (structure, score, _, verdicts, _, _) = judged
    counts = {verdict: verdicts.count(verdict) for verdict in verdicts if verdict}
    return Ranking(given.column or "", len(given.names), round(score, 4), structure, counts)


def _nesting(labellings: list[Given]) -> list[Nesting]:
    return [
        Nesting(
            a.column or "",
            b.column or "",
            a.names,
            b.names,
            cross_table(a.codes, b.codes)[1:, 1:].tolist(),
        )
        for a, b in pairwise(sorted(labellings, key=lambda given: len(given.names)))
    ]
