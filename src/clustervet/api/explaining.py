"""The evidence and the offers that go with a candidate, for `select`, `segment` and `check`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from clustervet.api.request import Request
from clustervet.api.result import Offer, Selection, build_selection
from clustervet.decision.analysis import Analysis
from clustervet.decision.answer import ONE_GROUP
from clustervet.decision.borders import structure_of, survey_borders
from clustervet.decision.candidates import Candidate, Search
from clustervet.decision.indices import check_groups, score_indices
from clustervet.decision.listing import candidate_records, gain_over_one_group
from clustervet.decision.records import Evidence, GroupCheck, Reason
from clustervet.decision.stability import baseline_stability, stability
from clustervet.decision.verdicts import group_verdicts, homes_in, relation
from clustervet.graph.dbscan import nearest_label
from clustervet.report import reasons
from clustervet.report.notes import preparation_steps
from clustervet.rows.lazy import lazy
from clustervet.rows.pool import thread_map
from clustervet.selection.building import model_of, on_all_rows
from clustervet.selection.model import Model
from clustervet.selection.predictive import check_shape

Progress = Callable[[str], None]


@dataclass(frozen=True, eq=False)
class Choice:
    """One candidate, or ONE_GROUP, taken as the answer. Each part is worked out when asked for."""

    analysis: Analysis
    index: int
    seed: int

    @lazy
    def search(self) -> Search:
        return self.analysis.candidate(self.index)[0]

    @lazy
    def candidate(self) -> Candidate:
        return self.analysis.candidate(self.index)[1]

    @property
    def score(self) -> float:
        """The expected agreement with the truth or, for one group, its probability."""
        scores = self.analysis.scores
        return (
            scores.one_group
            if self.index == ONE_GROUP
            else float(scores.agreement[self.index].clip(0, 1))
        )

    @lazy
    def model(self) -> Model:
        return model_of(self.analysis.sample, self.search, self.candidate)

    @lazy
    def labels(self) -> np.ndarray:
        """Those that the model gives the sample's rows, as the search saw them."""
        view = self.search.view
        spaces = [view.space, view.narrow, *[view.typed] * bool(view.typed)]
        space = next(each for each in spaces if each and each.preparation is self.model.preparation)
        return self.model.grouping.assign(space.Z)

    @lazy
    def stability(self) -> list[float]:
        """Each of the model's groups takes that of the candidate's group that it stands for."""
        own = stability(self.search, self.candidate, self.seed)
        return own[homes_in(self.labels, self.candidate.labels, self.model.k)].tolist()

    def settled(self, first: Sequence[Reason] = (), **changes: Any) -> Evidence:
        """What the decision itself has to say. `first` are reasons that come before its own."""
        analysis, k = self.analysis, self.model.k
        borders = survey_borders(self.search, without_noise(self.search, self.labels))
        is_one, grounds = analysis.answer.chosen == ONE_GROUP, analysis.grounds(self.index)
        # Where one group was the close winner, groups that are taken instead are no empty cuts.
        is_real = bool(borders) and (not is_one or grounds.one_group_probability < 0.5)
        on_borders = reasons.on_borders(borders, [str(group) for group in range(k)])
        told = [reasons.on_one_group(grounds, is_one), *reasons.on_the_number(grounds), *on_borders]
        evidence = evidence_of(analysis, self.search, self.model)
        if is_real and self.candidate.k != analysis.candidate(analysis.answer.chosen)[1].k:
            is_fair = k in evidence.plausible_k and evidence.confidence != "low"
            evidence = replace(evidence, confidence="medium" if is_fair else "low")
        verdicts = group_verdicts(k, borders if is_real else [], [], [])
        return replace(
            evidence,
            structure=structure_of(borders) if is_real else "none",
            reasons=[*first, *told],
            borders=borders,
            groups=[GroupCheck(group, verdict=verdict) for group, verdict in enumerate(verdicts)],
            **changes,
        )

    def vetted(self, settled: Evidence | None = None) -> Evidence:
        """With everything that is shown beside an answer. None of it changes the answer."""
        settled, k = settled or self.settled(), self.model.k
        evidence = vet(
            self.analysis, self.search, self.model, self.labels, settled, self.seed, self.index
        )
        if k == 1:
            return evidence
        baseline = baseline_stability(self.search, k, self.seed)
        return with_stability(evidence, self.stability, baseline)

    def offer(self, reason: str) -> Offer:
        return self.model, reason, self.vetted

    def offers(self, indices: Sequence[int]) -> list[Offer]:
        """Other candidates, each told in terms of this one's groups."""
        names, offers = [str(g) for g in range(self.model.k)], []
        for index in indices:
            other = replace(self, index=index)
            if other.model.k == other.candidate.k:
                change = relation(self.labels, other.labels)
                offers.append(
                    other.offer(reasons.offering(change, names, other.model.k, other.score))
                )
        return offers


def selection_of(
    request: Request,
    choice: Choice,
    settled: Evidence,
    offers: Callable[[], list[Offer]],
    refit: bool = True,
) -> Selection:
    """Label every row of the table, after a `refit` to all of them if the search saw a sample."""
    model = (
        on_all_rows(choice.model, request.table, choice.analysis.sample) if refit else choice.model
    )
    if model is not choice.model:
        settled = replace(settled, preparation=[*settled.preparation, reasons.REFITTED])
    return build_selection(
        *(request.table, choice.analysis.roles, model, settled),
        seed=choice.seed,
        vet=partial(choice.vetted, settled),
        alternatives=offers,
        outcomes=request.outcomes,
        show=request.show,
        repeats=choice.analysis.sample.repeats,
    )


def evidence_of(analysis: Analysis, search: Search, model: Model) -> Evidence:
    """What holds of the table, whichever groups are taken."""
    answer = analysis.answer
    return Evidence(
        structure="none",
        description=reasons.describe(model.grouping),
        reasons=[],
        searched_rows=len(search.view.Z),
        preparation=reasons.preparation_of(model, search.view.name == "common scale"),
        confidence=answer.confidence,
        plausible_k=answer.plausible_k,
        k_probabilities=[(k, round(p, 4)) for k, p in answer.k_probabilities.items()],
        one_group_probability=round(analysis.scores.one_group, 4),
    )


def vet(
    analysis: Analysis,
    search: Search,
    model: Model,
    labels: np.ndarray,
    settled: Evidence,
    seed: int,
    chosen: int | None = None,
) -> Evidence:
    """`settled`, with the predictive check, the indices and the record of the candidates."""
    sample, k = analysis.sample, model.k
    tasks: list[Callable[[], Any]] = [
        lambda: check_shape(sample, search, model, labels, seed),
        lambda: candidate_records(analysis, search, chosen, seed),
        lambda: score_indices(search, labels, k, seed),
        lambda: check_groups(search, labels, k),
    ]
    predictive, candidates, indices, groups = thread_map(lambda task: task(), tasks)
    if predictive and settled.structure == "separated" and predictive.concern != "split":
        predictive = replace(predictive, concern=None)  # gaps place the borders, and not the model
    likelihood = reasons.on_likelihood(
        gain_over_one_group(search), analysis.answer.chosen == ONE_GROUP
    )
    return replace(
        settled,
        reasons=settled.reasons + likelihood,
        preparation=preparation_steps(sample.take(search.view.space.columns)) + settled.preparation,
        candidates=candidates,
        pruned_weights=analysis.searches[0].pruned[1],
        groups=[
            replace(own, verdict=g.verdict) for own, g in zip(groups, settled.groups, strict=True)
        ],
        indices=indices,
        predictive=predictive,
    )


def with_stability(
    evidence: Evidence, jaccard: Sequence[float | None], baseline: float | None
) -> Evidence:
    groups = zip(evidence.groups, jaccard, strict=True)
    return replace(
        evidence,
        groups=[replace(g, stability=own, stability_baseline=baseline) for g, own in groups],
    )


def without_noise(search: Search, labels: np.ndarray) -> np.ndarray:
    """Noise goes with its nearest labelled row: leaving it out would carve gaps anywhere."""
    Z, is_noise, filled = search.view.Z, labels < 0, labels.copy()
    if is_noise.any():
        filled[is_noise] = nearest_label(Z[~is_noise], labels[~is_noise], Z[is_noise])
    return filled
