"""The sentences and tables of a comparison."""

import math

from clustervet.checks.comparison.ratio_test import LEVEL
from clustervet.checks.comparison.table import LATENT_CLASSES
from clustervet.explain.outcomes import Outcome
from clustervet.phrasing import counted, figure, fixed, listed, percent
from clustervet.report.check_text import finding_text, p_text, predictive_summary
from clustervet.report.comparison.record import ComparisonSummary
from clustervet.report.terminal import topic_lines
from clustervet.version import __version__

_SCREEN_ROWS = 18
_CLOSE_BIC = 6.0  # less than this is not strong evidence (Kass and Raftery, 1995)
_LOW_ENTROPY = 0.6
_SMALL_CLASS = 0.05
# Heading and decimals, by column of the fit table.
_COLUMNS = {
    "log_likelihood": ("Log-lik.", 2),
    "parameters": ("Par.", 0),
    "aic": ("AIC", 1),
    "bic": ("BIC", 1),
    "sabic": ("SABIC", 1),
    "icl": ("ICL", 1),
    "g_squared": ("G²", 1),
    "df": ("df", 0),
    "entropy": ("Entropy", 2),
    "smallest_group": ("Smallest", 2),
    "held_out": ("Held out", 3),
    "lrt": ("LRT", 1),
    "lrt_p_value": ("p", 3),
}
_SHAPES = {
    "EEI": "equal variances and no covariances",
    "VVI": "varying variances and no covariances",
    "EEE": "equal variances and covariances",
    "VVV": "varying variances and covariances",
    "E": "equal variances",
    "V": "varying variances",
}


def model_name(shape: str, k: int) -> str:
    """As `--take` reads it."""
    return str(k) if shape == LATENT_CLASSES else f"{shape},{k}"


def noun(found: ComparisonSummary) -> str:
    return "class" if found.items else "profile"


def model_phrase(found: ComparisonSummary) -> str:
    plural = "" if found.k == 1 else "es" if found.items else "s"
    shape = (
        ""
        if found.row["covariance_type"] == LATENT_CLASSES
        else f" ({found.row['covariance_type']})"
    )
    return f"{found.k} latent {noun(found)}{plural}{shape}"


def title(found: ComparisonSummary) -> str:
    return (
        f"{model_phrase(found)}: {'the lowest BIC' if found.chosen == found.best else 'as asked'}"
    )


def fit_cells(found: ComparisonSummary, rows: list[int]) -> tuple[list[str], list[list[str]]]:
    """The headings of the fit table, and the cells of those `rows`."""
    table = found.table
    names = [name for name in _COLUMNS if name in table]
    shaped = table["covariance_type"].iloc[0] != LATENT_CLASSES

    def cell(name: str, value: float) -> str:
        if name == "df" and value >= 1e7:
            return f"{value:.1e}"
        return fixed(value, _COLUMNS[name][1]).replace(",", "")

    return ["Model" if shaped else "K", *(_COLUMNS[name][0] for name in names)], [
        [model_name(row["covariance_type"], row["k"]), *(cell(name, row[name]) for name in names)]
        for row in table.iloc[rows].to_dict("records")
    ]


def leading_rows(found: ComparisonSummary, most: int) -> list[int]:
    """All the rows if they are few, and else the chosen one and the best at each K."""
    table = found.table
    if len(table) <= most:
        return list(range(len(table)))
    rows = {found.chosen, *table.dropna(subset="bic").groupby("k")["bic"].idxmin()}
    return sorted(rows, key=lambda row: (table["k"][row], row))


def choice(found: ComparisonSummary) -> list[str]:
    """What the criteria prefer, and what should give the reader pause."""
    table, row = found.table, found.row

    def name(position: int) -> str:
        shape, k = table["covariance_type"][position], table["k"][position]
        return f"K = {k}" if shape == LATENT_CLASSES else f"{shape} with K = {k}"

    preferring: dict[int, list[str]] = {}
    for criterion in ("bic", "sabic", "icl", "aic"):
        preferring.setdefault(table[criterion].idxmin(), []).append(criterion.upper())
    lines = [
        "; ".join(
            f"{listed(criteria)} {'prefers' if len(criteria) == 1 else 'prefer'} {name(position)}"
            for position, criteria in preferring.items()
        )
        + "."
    ]
    others = table["bic"][table["k"] != table["k"][found.best]].dropna()
    if len(others) and (behind := others.min() - table["bic"].min()) < _CLOSE_BIC:
        lines.append(f"BIC hardly decides: {name(others.idxmin())} is only {behind:.1f} behind.")
    if table["k"][found.best] == table["k"].max() > 1:
        lines.append("BIC is lowest at the largest K tried, so a larger one may be lower still.")
    if found.k > 1 and row["entropy"] < _LOW_ENTROPY:
        lines.append(f"Entropy is only {row['entropy']:.2f}: many rows could be in either of two.")
    if found.shares.min() < _SMALL_CLASS:
        lines.append(
            f"The smallest {noun(found)} holds only {percent(found.shares.min())} of rows."
        )
    if not row["converged"]:
        lines.append("EM stopped at its limit of iterations, before it had converged.")
    return lines


def against_select(found: ComparisonSummary) -> str | None:
    """Why the components of a mixture and the groups of `select` differ in number, if they do."""
    if found.select_k in (None, found.k):
        return None
    opening = f"clustervet select finds {counted(found.select_k or 0, 'group')} in these columns."
    if found.select_k == 1:
        cause = "answers that share one trait" if found.items else "skew, bounds or heavy tails"
        return (
            f"{opening} A mixture also needs several components for one population with {cause}. "
            f"Read these as regions of a continuum, unless theory says that they are kinds."
        )
    if (found.select_k or 0) < found.k:
        cause = "columns go together" if found.items else "shape is not Gaussian"
        return (
            f"{opening} Components describe the density, so a group whose {cause} takes several. "
            "Groups must also stand apart: some of these components may be parts of one."
        )
    if found.chosen != found.best or found.k == found.table["k"].max():
        return f"{opening} This model has fewer components, so it must put some groups together."
    return (
        f"{opening} BIC charges for each component's parameters, and so can miss a small or "
        "curved group that select finds by other evidence."
    )


def outcome_test(outcome: Outcome) -> str:
    result = outcome.result
    if not result.df:
        return "nothing to test"
    if math.isinf(result.statistic):
        return "the classes divide it without exception"
    return f"Wald χ²({result.df}) = {fixed(result.statistic, 1)}, {p_text(result.p_value)}"


def outcome_cells(outcome: Outcome, label: int, place: int) -> tuple[str, str]:
    """One class's estimate, and its interval."""
    result = outcome.result
    values = [part[label, place] for part in (result.estimates, result.low, result.high)]
    if math.isnan(values[0]):
        return "–", ""
    spread = result.errors[label, place]
    estimate, low, high = (percent(v) if outcome.levels else figure(v, 5 * spread) for v in values)
    return estimate, f"{low} to {high}"


def columns_line(found: ComparisonSummary) -> str:
    parts = [
        f"{counted(len(names), kind)} ({listed(names)})"
        for kind, names in (
            ("categorical item", [item.name for item in found.items]),
            ("numeric indicator", found.indicators.names),
        )
        if names
    ]
    return " and ".join(parts)


def methods(found: ComparisonSummary) -> str:
    """A paragraph for a paper."""
    table, row, one = found.table, found.row, noun(found)
    shapes, sizes = list(table["covariance_type"].unique()), sorted(set(table["k"]))
    span = listed([*map(str, sizes)], 99)
    if sizes == list(range(sizes[0], sizes[-1] + 1)) and len(sizes) > 2:
        span = f"{sizes[0]} to {sizes[-1]}"
    text = [
        f"Latent {one} models with K = {span} were fitted by maximum likelihood to "
        f"{columns_line(found)} in {counted(found.rows, 'observation')}, with clustervet "
        f"{__version__} (seed {found.seed})."
    ]
    if found.items:
        text.append("Items were taken to be independent within each class.")
    if found.counts:
        text.append(f"Counts ({listed(found.counts)}) were Poisson.")
    if shapes != [LATENT_CLASSES]:
        text.append(
            "Continuous indicators were Gaussian, under "
            f"{counted(len(shapes), 'covariance structure')} "
            f"({listed(shapes, 14)}; Celeux and Govaert, 1995)."
        )
    text.append(
        "Each model was estimated by EM from several starts"
        + (f", and the best of {found.n_init} such searches was kept." if found.n_init > 1 else ".")
    )
    if found.has_missing:
        text.append("Missing values were handled by full information, as missing at random.")
    if found.effective_rows:
        text.append(
            f"Sampling weights ({found.weights}) were scaled to sum to Kish's effective sample "
            f"size, {found.effective_rows:,.0f}, so likelihoods are pseudo-likelihoods."
        )
    if found.bootstrap:
        text.append(
            f"K was tested against K − 1 by the bootstrap likelihood-ratio test (McLachlan, 1987), "
            f"with {found.bootstrap:,} replicates, until p exceeded {LEVEL}."
        )
    shape = row["covariance_type"]
    structure = (
        "" if shape == LATENT_CLASSES else f" with {_SHAPES.get(shape, f'structure {shape}')}"
    )
    why = "had the lowest BIC" if found.chosen == found.best else "was retained"
    entropy = f", entropy {row['entropy']:.2f}" if found.k > 1 else ""
    text.append(
        f"The {found.k}-{one} model{structure} {why} (log-likelihood "
        f"{fixed(row['log_likelihood'])}, {row['parameters']} parameters, BIC "
        f"{fixed(row['bic'], 1)}{entropy})."
    )
    if found.k > 1:
        text.append(f"Its {one} shares were {listed([*map(percent, found.shares)], 99)}.")
    if found.outcomes:
        text.append(
            f"Outcomes ({listed([each.column for each in found.outcomes], 99)}) were estimated by "
            "the three-step method of Bolck, Croon and Hagenaars (2004), with modal assignment and "
            "sandwich standard errors, and compared by Wald tests."
        )
    return " ".join(text)


def _outcome_line(outcome: Outcome, k: int) -> str:
    (place, level), *others = outcome.reported
    if others:
        return f"{outcome.column}: {outcome_test(outcome)}."
    estimates = listed([outcome_cells(outcome, label, place)[0] for label in range(k)], 20)
    return (
        f"{outcome.column}{f' = {level}' if level else ''}: {estimates}; {outcome_test(outcome)}."
    )


def summary_text(found: ComparisonSummary, width: int, report: str) -> str:
    """The title, the fit table and its reading, for a terminal."""
    rows = leading_rows(found, _SCREEN_ROWS)
    headings, cells = fit_cells(found, rows)
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    marks = [" ", *("*" if row == found.chosen else " " for row in rows)]
    table = [
        f"{mark} " + "  ".join(map(str.rjust, line, widths))
        for mark, line in zip(marks, [headings, *cells], strict=True)
    ]
    if len(rows) < len(found.table):
        table.append(f"  The best shape at each K. fit.csv has all {len(found.table)} models.")
    failed = found.table["reason"].iloc[rows]
    paragraphs = [("Data", f"{counted(found.rows, 'row')}; {columns_line(found)}.")]
    if unused := [role.name for role in found.roles if not role.used]:
        paragraphs.append(("Data", f"Not fitted: {listed(unused)}."))
    paragraphs += [("Choice", line) for line in choice(found)]
    paragraphs += [("Failed", f"{why[:1].upper()}{why[1:]}.") for why in failed.unique() if why]
    if found.k > 1:
        paragraphs.append(("Shares", f"{listed([*map(percent, found.shares)], 20)}."))
    if found.check:
        paragraphs.append(("Check", predictive_summary(found.check)))
        paragraphs += [("Check", finding_text(each)) for each in found.check.findings[:1]]
    if difference := against_select(found):
        paragraphs.append(("Groups", difference))
    paragraphs += [("Outcome", _outcome_line(each, found.k)) for each in found.outcomes]
    paragraphs += [("Note", note) for note in found.notes[:3]]
    return "\n".join(
        [title(found), "", *table, "", *topic_lines([*paragraphs, ("Report", report)], width)]
    )
