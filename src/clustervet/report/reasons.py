"""The decision's reasons, in plain words. Each sentence gives the figures that settled it."""

from clustervet.checks.predictive import PredictiveCheck
from clustervet.checks.uncertainty import Estimate
from clustervet.decision.decision import (
    LEAST_GAIN,
    Answer,
    beats_one_group,
    is_outline,
    mixtures_win,
)
from clustervet.decision.parsimony import RENT, advantage, best_by_size, earnings
from clustervet.decision.records import Border, Reason
from clustervet.decision.search import best_of
from clustervet.decision.study import Study
from clustervet.mixture.model import Mixture
from clustervet.phrasing import counted, percent
from clustervet.report.check_text import p_text
from clustervet.selection.model import Grouping


def reasons_for(answer: Answer, gaussians: PredictiveCheck | None = None) -> list[Reason]:
    """`gaussians` is the check of one Gaussian a group, if the groups have other shapes."""
    study, names = answer.study, [str(group) for group in range(answer.k)]
    if answer.k == 1 and answer.basis != "request":
        gaps = "No gap between the rows is clearer than those that one group leaves by chance."
        return [against_one_group(study), Reason("Gaps", gaps)]
    if answer.basis == "borders" and not mixtures_win(study):
        text = "No mixture clearly beats one group, but tables drawn from one group have no gaps."
        reasons = [Reason("One group", text)]
    else:
        reasons = [against_one_group(study)]
    if answer.borders:
        reasons.insert(0 if answer.basis == "borders" else 1, on_borders(answer.borders, names))
    if gaussians and not gaussians.passed:
        text = (
            f"The groups are not Gaussian: a mixture of {answer.k} Gaussians fails the predictive "
            f"check ({p_text(gaussians.p_value)}), so the borders follow the rows."
        )
        reasons.insert(1, Reason("Shape", text))
    if (
        answer.basis != "request"
        and answer.grouping.is_plain
        and (number := _on_the_number(answer))
    ):
        reasons.insert(2 if answer.basis == "borders" else 1, number)
    if answer.basis == "request":
        reasons.insert(0, Reason("Request", f"K = {answer.k} is the nearest that was allowed."))
    return reasons


def against_one_group(study: Study, fit: Mixture | None = None) -> Reason:
    """How `fit`, by default the best mixture, compares with the one-group model."""
    if not study.rivals and fit is None:
        return Reason("One group", "No mixture has two components with enough rows to be groups.")
    rival = fit or best_of(study.rivals)
    name = "a mixture that follows the labels" if fit else f"the best mixture ({_kind(rival)})"
    gain = study.gain(rival)
    size = f"{gain._replace(value=abs(gain.value))} nats a row"
    if gain.value <= 0:
        text = f"One group fits better than {name} by {size}, after a charge for parameters."
    elif not beats_one_group(study, rival):
        bar = "too little to matter" if gain.value <= LEAST_GAIN else "within chance"
        text = f"One group fits about as well as {name}, whose lead of {size} is {bar}."
    elif fit is None and is_outline(study):
        text = (
            f"One group trails {name} by {size}, but those components overlap so much that "
            "they only trace an outline."
        )
    else:
        text = f"One group, however skewed, fits worse than {name} by {size}."
    return Reason("One group", text)


def on_borders(borders: list[Border], names: list[str]) -> Reason:
    """`borders` run from the weakest to the clearest."""
    weakest, kinds = borders[0], [border.kind for border in borders]
    pair = " and ".join(names[group] for group in weakest.groups)
    which = f"the weakest border, between {pair}," if len(borders) > 1 else "their border"
    depth = f"has {percent(weakest.depth)} of the density inside the groups (z = {weakest.z:.1f})"
    if weakest.kind == "gap":
        found = depth if weakest.depth else "is empty"
        return Reason("Gaps", f"Gaps part the groups: {which} {found}.")
    if weakest.kind == "valley":
        return Reason(
            "Valleys", f"The rows thin out between the groups, but {which} still {depth}."
        )
    if set(kinds) == {"none"}:
        return Reason("Borders", "The rows do not clearly thin out between any two groups.")
    real = f"{len(kinds) - kinds.count('none')} of the {len(kinds)} borders"
    return Reason("Borders", f"The rows thin out at {real}, but not clearly between {pair}.")


def describe(grouping: Grouping) -> str:
    """The model, in a phrase."""
    fit = grouping.mixture
    if grouping.landmarks is not None:
        return f"a vote among the nearest of {counted(len(grouping.landmarks), 'landmark')}"
    joins = "" if grouping.is_plain else f", joined into {counted(grouping.k, 'group')}"
    return f"a mixture of {_kind(fit)} (shape {fit.spec.shape}){joins}"


def describe_one_group(study: Study) -> str:
    if study.is_copula_better:
        return "one population, with a single-peaked margin for each column and a copula"
    return f"{_kind(study.ellipse)} (shape {study.ellipse.spec.shape})"


def _change(lead: Estimate, sign: int = 1) -> str:
    return f"{'gains' if sign * lead.value > 0 else 'loses'} {lead._replace(value=abs(lead.value))}"


def _kind(fit: Mixture) -> str:
    noun = "Student-t component" if fit.spec.student else "Gaussian"
    return counted(fit.k, noun) + " with noise" * fit.spec.noise


def _on_the_number(answer: Answer) -> Reason | None:
    """What one component fewer loses, and what one more gains."""
    study, k, best = answer.study, answer.k, best_by_size(answer.study.rivals)
    if k not in best:
        return None
    clauses, compare = [], earnings if answer.basis == "components" else advantage
    if fewer := [size for size in best if size < k]:
        lead = compare(study, best[k], best[fewer[-1]])
        clauses.append(f"going down to {fewer[-1]} groups {_change(lead, -1)} nats a row")
    if more := [size for size in best if size > k]:
        lead = compare(study, best[more[0]], best[k])
        clauses.append(f"going up to {more[0]} {_change(lead)}{'' if fewer else ' nats a row'}")
        if lead.value > 0 and answer.basis == "components":
            clauses[-1] += f", and a group must clearly earn over {RENT}"
        elif lead.value > 0 and answer.basis == "borders":
            clauses[-1] += ", but adds no clear border"
    text = "; ".join(clauses)
    return Reason("Number", f"{text[0].upper()}{text[1:]}.") if clauses else None
