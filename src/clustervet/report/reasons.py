"""The decision in plain words. Each sentence gives the figures that it rests on."""

from collections.abc import Sequence

import numpy as np

from clustervet.checks.uncertainty import Estimate
from clustervet.decision.records import Border, Grounds, Reason
from clustervet.decision.verdicts import NESTED, Relation
from clustervet.mixture.model import Mixture
from clustervet.phrasing import counted, listed, percent
from clustervet.selection.model import Grouping, Model

FREE_ANSWER = "It is the answer when K is left free."
REFITTED = "The chosen mixture was then refitted to all the rows."
ONE_LABEL = Reason("Labels", "The labels hold one group.")

_KINDS_OF_EVIDENCE = {
    "agreement": "how well unlike methods agree",
    "border": "the borders between groups",
    "classes": "the fit of latent classes against a single trait",
    "columns": "how many columns tell the groups apart",
    "criteria": "BIC and ICL",
    "graph": "cuts in the neighbour graph",
    "index": "the silhouette and its kin",
    "likelihood": "held-out likelihood and the ELBO",
    "size": "the sizes of the groups",
    "split": "the splits left inside groups",
}


def on_one_group(grounds: Grounds, is_one: bool) -> Reason:
    """`is_one` is whether the answer with K left free is one group."""
    if not grounds.for_one_group:
        return Reason("One group", "There are too few rows for any two groups to be told apart.")
    chance, sign = grounds.one_group_probability, 1 if is_one else -1
    why = _mostly_on({kind: sign * weight for kind, weight in grounds.for_one_group.items()})
    text = f"The chance that the rows are one group is put at {_chance(chance)}{why}."
    if is_one and chance < 0.5:
        text += " But no one way of dividing them is likely to be right."
    elif not is_one and chance > 0.5:
        text += " But if there are groups, these are very likely the ones."
    return Reason("One group", text)


def on_the_number(grounds: Grounds) -> list[Reason]:
    if not grounds.compared:
        return []
    (k, score), (other_k, other_score) = grounds.compared
    is_ahead = round(score, 2) > round(other_score, 2)
    relation = "ahead of" if is_ahead else "against"
    why = _mostly_on(grounds.for_choice) if is_ahead else ": a close call"
    text = f"These {k} groups score {score:.2f} out of 1, {relation} {other_score:.2f}"
    return [Reason("Number", f"{text} for the best {other_k}{why}.")]


def on_likelihood(gain: Estimate | None, is_one: bool) -> list[Reason]:
    """How the best mixture compares with one flexible population, whichever way that points."""
    if gain is None:
        return []
    size = f"{gain._replace(value=abs(gain.value))} in log-likelihood per row, after BIC's penalty"
    if gain.value > 0:
        text = f"The best mixture leads one group by {size}."
        text += " Several components can also trace one odd shape." * is_one
    else:
        text = f"One flexible population leads the best mixture by {size}."
        text += " The other evidence outweighs that." * (not is_one)
    return [Reason("Likelihood", text)]


def on_borders(borders: list[Border], names: Sequence[str]) -> list[Reason]:
    """`borders` run from the weakest to the clearest."""
    if not borders:
        return []
    weakest, kinds = borders[0], [border.kind for border in borders]
    pair = " and ".join(names[group] for group in weakest.groups)
    which = f"the weakest border, between {pair}," if len(borders) > 1 else "their border"
    depth = f"has {percent(weakest.depth)} of the density inside the groups"
    if weakest.kind == "gap":
        return [
            Reason(
                "Gaps", f"Gaps part the groups: {which} {depth if weakest.depth else 'is empty'}."
            )
        ]
    if weakest.kind == "valley":
        return [
            Reason("Valleys", f"The rows thin out between the groups, but {which} still {depth}.")
        ]
    if set(kinds) == {"none"}:
        return [Reason("Borders", "The rows do not clearly thin out between any two groups.")]
    real = f"{len(kinds) - kinds.count('none')} of the {len(kinds)} borders"
    return [Reason("Borders", f"The rows thin out at {real}, but not clearly between {pair}.")]


def on_request(k: int) -> Reason:
    return Reason("Request", f"K = {k} is the best that was allowed.")


def on_segments(k: int, min_share: float) -> Reason:
    text = f"Of the cuts that give each segment {percent(min_share)} of the rows, this one into {k}"
    return Reason("Segments", f"{text} is the most stable and distinct.")


def on_labels_astray(own_k: int) -> Reason:
    return Reason(
        "Borders", f"The table holds {own_k} groups, but these labels do not follow them."
    )


def on_noise(share: float) -> list[Reason]:
    text = f"{percent(share)} of the rows are in no group. Only DBCV is charged for them."
    return [Reason("Noise", text)] * (share > 0)


def offering(change: Relation, names: Sequence[str], k: int, score: float) -> str:
    """Why another answer with `k` groups is offered beside the groups called `names`."""
    if k == 1:
        return f"no clusters: the chance of that is put at {_chance(score)}."
    if len(names) == 1:
        return f"a way to divide the rows, if there are groups (score {score:.2f})."
    how = "coarser" if k < len(names) else "finer" if k > len(names) else "different"
    return f"{how}: {changes(change, names)} (score {score:.2f})."


def offering_own(change: Relation, names: Sequence[str], k: int) -> str:
    return f"the answer of select: {changes(change, names) if k > 1 else 'it finds no clusters'}."


def changes(change: Relation, names: Sequence[str]) -> str:
    """As in "it joins 0 and 2"."""
    if change.moved > 1 - NESTED:
        return "it draws the borders elsewhere"
    joins = [listed([names[group] for group in groups]) for groups in change.joins]
    steps = [f"joins {'; '.join(joins[:4])}{'; and more' * (len(joins) > 4)}"] * bool(joins)
    if change.splits:
        split = [names[group] for group in change.splits]
        steps.append(f"splits group{'s' * (len(split) > 1)} {listed(split)}")
    return f"it {', and '.join(steps) or f'moves {percent(change.moved)} of the rows'}"


def describe(grouping: Grouping) -> str:
    """The model, in a phrase."""
    fit = grouping.mixture
    if grouping.prototypes is not None:
        return f"a vote among the nearest of {counted(len(grouping.prototypes), 'prototype')}"
    shape = f" (shape {fit.spec.shape})" * bool(fit.means.size)
    if fit.k == 1:
        return f"{_components(fit)}{shape}"
    joins = "" if grouping.is_plain else f", joined into {counted(grouping.k, 'group')}"
    return f"a mixture of {_components(fit)}{shape}{joins}"


def preparation_of(model: Model, is_common: bool) -> list[str]:
    """What was done to the columns, a sentence for each step."""
    preparation, names = model.preparation, np.array(model.schema.names)
    numbers = names[preparation.order[: len(preparation.transform.edge)]]
    steps = []
    if bent := numbers[preparation.transform.curvature > 0].tolist():
        steps.append(f"Skew was removed from {listed(bent)} by a shifted logarithm.")
    if len(numbers):
        steps.append(
            "The columns kept their common scale."
            if is_common
            else "Each measurement was standardised."
        )
    if preparation.indicators:
        steps.append("Categories were coded as indicators of their levels.")
    if preparation.projection:
        kept = counted(len(preparation.projection.variances), "principal component")
        steps.append(f"The {len(names):,} columns were reduced to {kept}, half whitened.")
    return steps


def _components(fit: Mixture) -> str:
    if fit.columns:
        return f"{fit.k} latent class{'es' * (fit.k > 1)}"
    return (
        counted(fit.k, "Student-t component" if fit.spec.student else "Gaussian")
        + " with noise" * fit.spec.noise
    )


def _chance(probability: float) -> str:
    """The fit does not support finer figures at the ends."""
    return (
        "under 1%"
        if probability < 0.01
        else "over 99%"
        if probability > 0.99
        else percent(probability)
    )


def _mostly_on(weights: dict[str, float]) -> str:
    leading = sorted(
        (k for k in _KINDS_OF_EVIDENCE if weights.get(k, 0) > 0), key=lambda k: -weights[k]
    )
    return f", mostly on {', and on '.join(_KINDS_OF_EVIDENCE[k] for k in leading[:2])}" * bool(
        leading
    )
