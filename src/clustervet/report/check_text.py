"""The sentences of a predictive check and of held-out curves."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from clustervet.checks.predictive.records import Finding, PredictiveCheck
from clustervet.checks.validation.records import Validation
from clustervet.phrasing import figure, percent, plain_number, with_error

if TYPE_CHECKING:
    import pandas as pd

_CONCERNS = {
    "border": "a border runs through dense rows, while an emptier one lies nearby",
    "split": "one group holds two separate clouds of rows",
    "overlap": "they overlap, so their borders rest on a shape that the rows do not have",
}


def p_text(p_value: float) -> str:
    if p_value > 0.99:
        return "p > 0.99"
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def predictive_summary(check: PredictiveCheck) -> str:
    """The result of the test, and then whether a misfit matters."""
    p = p_text(check.p_value)
    if check.checked_rows < check.rows:
        p += f", on a sample of {check.checked_rows:,} rows"
    if check.passed:
        return f"Tables simulated from the model look like yours ({p})."
    if check.negligible:
        return f"The model's mismatch with your table is real ({p}), but too small to matter."
    differ = f"Tables simulated from the model differ from yours ({p})"
    if check.concern:
        return f"{differ}, which puts the groups in doubt: {_CONCERNS[check.concern]}."
    return f"{differ}."


def severity_sentence(check: PredictiveCheck) -> str:
    """What the check means for the groups, with no statistic."""
    if check.passed:
        return "Tables simulated from the model look like yours."
    if check.concern:
        return (
            f"The model fits badly enough to put the groups in doubt: {_CONCERNS[check.concern]}."
        )
    return (
        f"The model's shape is off for about {percent(check.size)} of the rows. "
        "The check found no sign that this changes the groups."
    )


def finding_text(finding: Finding) -> str:
    """Where a mismatch lies, how large it is, and what to try."""
    return finding.text or _FINDINGS[finding.kind](finding, **finding.figures)


def finding_lines(check: PredictiveCheck) -> list[str]:
    more = [f"And {check.unlisted_findings:,} more."] if check.unlisted_findings else []
    return [*map(finding_text, check.findings), *more]


def _ties(
    of: Finding, value: float, distinct: int, real: float, model: float, spread: float
) -> str:
    return (
        f"{percent(real)} of {of.columns[0]} values are tied at {figure(value, spread)}, one of "
        f"{distinct:,} distinct values, against {percent(model)} of simulated ones; if the column "
        "is rounded, give its resolution, and else model that value apart."
    )


def _bounds(of: Finding, below: bool, value: float, model: float, spread: float) -> str:
    values = f"{percent(model)} of simulated {of.columns[0]} values"
    if below and value == 0:
        return f"{values} are negative, and no real one is; try a log transform."
    return (
        f"{values} lie {'below' if below else 'above'} {figure(value, spread)}, and no real one "
        "does; try a transform that respects the bound, or more components."
    )


def _skew(of: Finding, real: float, model: float, spread: float) -> str:
    side, more = "right" if max(real, model, key=abs) > 0 else "left", abs(real) > abs(model)
    transform = {"right": "a log", "left": "a power"}[side] if more else "another"
    return (
        f"{of.columns[0]} is {'more' if more else 'less'} skewed to the {side} than the model "
        f"(skewness {figure(real, 1)} against {figure(model, 1)}); "
        f"try {transform} transform, or more components."
    )


def _tails(of: Finding, real: float, model: float, spread: float) -> str:
    weight, remedy = ("heavier", "Student-t") if real > model else ("lighter", "more")
    return (
        f"{of.columns[0]} has {weight} tails than the model (kurtosis {figure(real)} against "
        f"{figure(model)}); try {remedy} components."
    )


def _shape(of: Finding, low: float, high: float, real: float, model: float, spread: float) -> str:
    return (
        f"{percent(real)} of {of.columns[0]} values lie between {figure(low, spread)} and "
        f"{figure(high, spread)}, against {percent(model)} of simulated ones; "
        "try more components, or a freer covariance shape."
    )


def _dependence(of: Finding, real: float, model: float) -> str:
    return (
        f"{' and '.join(of.columns)} have a robust correlation of {figure(real, 1)}, against "
        f"{figure(model, 1)} in simulated rows; try a freer covariance shape, or more components."
    )


def _association(of: Finding, g_squared: float, df: int) -> str:
    return (
        f"{' and '.join(of.columns)} break local independence (G² = {plain_number(g_squared)} on "
        f"{df} df, {percent(of.size)} of rows); drop or merge one, or try more classes."
    )


def _region(of: Finding, places: list[list[tuple[str, float, float]]]) -> str:
    first, *other = (
        ", ".join(f"{name} = {figure(value, 10 * spread)}" for name, value, spread in place)
        for place in places
    )
    these, those = ("simulated", "real") if of.kind == "empty" else ("real", "simulated")
    instead = f", while real rows crowd near ({other[0]})" if other else ""
    return (
        f"About {percent(of.size)} of {these} rows lie where {those} ones are scarce, most of all "
        f"near ({first}){instead}; try more components, or a method for groups of any shape."
    )


_FINDINGS: dict[str, Callable[..., str]] = {
    "ties": _ties,
    "bounds": _bounds,
    "skew": _skew,
    "tails": _tails,
    "shape": _shape,
    "dependence": _dependence,
    "association": _association,
    "empty": _region,
    "crowded": _region,
}


def validation_verdict(validation: Validation) -> list[str]:
    best, simplest = (
        ", ".join(f"{name}={value}" for name, value in setting.items())
        for setting in (validation.best_params, validation.simplest_params)
    )
    lines = [f"Best by held-out {validation.scores[0]}: {best}"]
    return lines + [f"Simplest within one standard error: {simplest}"] * (best != simplest)


def validation_table(validation: Validation) -> "pd.DataFrame":
    """The scores as text, each with its standard error."""
    table, (first, *others) = validation.table, validation.scores
    shown = table.loc[:, :"clusters"].copy()
    if table["noise"].any():
        shown["noise"] = table["noise"].round(3)
    shown["training"] = table[f"{first}_train"].map(plain_number)
    columns = {"held out": first, "from the best": f"{first}_gap"}
    for title, name in (columns | {score: score for score in others}).items():
        shown[title] = list(map(with_error, table[name], table[f"{name}_se"]))
    return shown


def validation_failures(validation: Validation) -> list[str]:
    problems = validation.table["note"][validation.table["note"] != ""].value_counts()
    return [f"{count} not scored: {why}" for why, count in problems.items()]


def validation_notes(validation: Validation) -> list[str]:
    """Any sample or substitution, and what the scores cannot say."""
    setup, by_likelihood = validation.setup, "log_likelihood" in validation.scores
    notes = (
        [] if by_likelihood else ["These scores cannot choose one group: clustervet.select can."]
    )
    if setup.rescored and by_likelihood:
        notes.append("Scored by the posterior predictive density: scikit-learn's score is not one.")
    if setup.in_pipeline and by_likelihood:
        notes.append("Likelihoods are in the units that the pipeline's last step sees.")
    if setup.fitted_rows < setup.rows:
        notes.append(f"Fitted on a sample of {setup.fitted_rows:,} of the {setup.rows:,} rows.")
    if "silhouette" in validation.scores and setup.fitted_rows > setup.sample_size:
        notes.append(f"The silhouette saw at most {setup.sample_size:,} held-out rows.")
    return notes
