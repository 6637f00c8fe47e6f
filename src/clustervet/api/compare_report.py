"""`clustervet compare`: from a table to its fit table, and one model reported in full."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clustervet.api.compare import Compared, prepare_rows, shape_names, tabulate, typed_rows
from clustervet.api.deferred import Deferred
from clustervet.api.outputs import write_outputs
from clustervet.api.predictive import PredictiveResult
from clustervet.api.result import Selection, build_selection
from clustervet.api.select import select
from clustervet.checks.comparison.columns import comparison_schema
from clustervet.checks.comparison.search import Search
from clustervet.checks.comparison.table import LATENT_CLASSES
from clustervet.checks.predictive import FEWEST_ROWS
from clustervet.checks.predictive.mixtures import check_mixture
from clustervet.decision.records import Evidence, Reason
from clustervet.errors import InputError
from clustervet.explain.outcomes import estimate_outcome, read_outcome
from clustervet.explain.three_step import classification_table
from clustervet.mixture.model import Mixture
from clustervet.mixture.spec import shape_code
from clustervet.prepare.preparation import Preparation
from clustervet.prepare.transforms import Transform
from clustervet.report import wording
from clustervet.report.comparison import text
from clustervet.report.comparison.files import comparison_json, comparison_page
from clustervet.report.comparison.record import ComparisonSummary, Indicators, items_of
from clustervet.rows.base import sample_positions
from clustervet.selection.model import Grouping, Model
from clustervet.tables.roles import ColumnRole, choose_columns, find_all
from clustervet.tables.schema import Schema
from clustervet.tables.table import Table
from clustervet.tables.text.census import quoted

_DESCRIBED_CELLS = 2**23  # the classification table and the outcomes see this much of a table


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The options of `clustervet compare`, whose help describes them."""

    sizes: Sequence[int]
    shapes: Sequence[str] | None = None
    take: str | None = None
    columns: Any = None
    exclude: Any = None
    outcomes: Any = None
    categories: Any = None
    weights: str | None = None
    frequencies: bool = False
    held_out: bool = False
    bootstrap: int = 0
    n_init: int = 1
    seed: int = 0


class ComparisonReport(NamedTuple):
    summary: ComparisonSummary
    selection: Selection  # the reported model, which labels the rows and is saved

    def write(self, folder: Path, parquet: bool = False) -> dict[str, Path]:
        """Write all five files, or none, and return their paths."""
        summary, found = self
        texts: dict[str, Callable[[], str]] = {
            "report": partial(comparison_page, summary),
            "result": partial(comparison_json, summary, found.evidence),
            "model": found.model_text,
            "fit": partial(summary.table.to_csv, index=False, lineterminator="\n"),
        }
        return write_outputs(
            folder, parquet, found.table, found.labelling, found.group_names, texts, found.model
        )


def compare_table(table: Table, plan: Plan, tell: Callable[[str], None]) -> ComparisonReport:
    tell("Preparing the columns")
    outcomes = [name for name in table.names if name in find_all(table, plan.outcomes)]
    for name in outcomes:
        read_outcome(table.sample(1000), name)  # refuse now, not after the work
    weight_column = None if plan.weights is None else table.find(plan.weights)
    weights = None if weight_column is None else _weights(table, weight_column, plan.frequencies)
    roles, compared = _prepare(table, plan, outcomes, weight_column, weights)
    schema = compared.schema
    assert schema is not None

    tell("Comparing models")
    shapes = shape_names(plan.shapes or "all", compared.table.n_measurements)
    sizes, (shape, k) = set(plan.sizes), _parse_take(plan.take, shapes)
    shapes += [shape] if shape and shape not in shapes else []
    search = Search(n_init=plan.n_init, seed=plan.seed)
    fits = tabulate(
        compared, sizes | {k or min(sizes)}, shapes, search, plan.held_out, plan.bootstrap
    )
    wanted = fits[fits["covariance_type"].isin([shape] if shape else shapes)]
    wanted = wanted[wanted["k"] == k] if k else wanted
    if wanted["bic"].isna().all():
        which = f"The model {plan.take} could not" if plan.take else "No model could"
        raise InputError(f"{which} be fitted: {wanted['reason'].iloc[0]}.")
    chosen = int(wanted["bic"].idxmin())
    mixture = list(fits.mixtures.values())[chosen].largest_first()

    tell("Checking the model")
    model = Model(schema, _unchanged(len(schema.columns)), Grouping.of(mixture))
    check = _check(compared, mixture, plan.seed)
    select_k = None if plan.frequencies else _select_k(table, schema, plan.seed)
    evidence = Evidence(
        structure="none" if 1 in (mixture.k, select_k) else "overlapping",
        description="",
        reasons=[],
        searched_rows=compared.table.n_rows,
        predictive=check,
        settled_by="request",
    )

    tell("Assigning the rows")
    found = build_selection(table, roles, model, evidence, seed=plan.seed)
    positions = sample_positions(table.n_rows, _DESCRIBED_CELLS // len(table.names), plan.seed)
    cells, labels = table.take(positions), found.labels[positions]
    posteriors = model.probabilities(cells.values(schema)) * (labels >= 0)[:, None]
    own_weights = None if weights is None else weights[positions]
    expected = classification_table(posteriors, own_weights).T
    weighting = {"weights": own_weights, "frequencies": plan.frequencies}
    estimates = [
        estimate_outcome(cells, name, labels, mixture.k, posteriors, **weighting)
        for name in outcomes
    ]
    n_rows, sizes_found = compared.table.n_rows, found.sizes
    if plan.frequencies and weights is not None:
        n_rows = round(compared.table.weight)
        sizes_found = np.bincount(found.labels + 1, weights, mixture.k + 1)[1:]
    summary = ComparisonSummary(
        source=table.name,
        rows=n_rows,
        described_rows=len(positions) if len(positions) < table.n_rows else n_rows,
        has_missing=compared.table.has_missing,
        roles=roles,
        notes=found.notes + wording.on_outcomes(estimates),
        weights=weight_column,
        effective_rows=compared.table.weight if weight_column and not plan.frequencies else None,
        n_init=plan.n_init,
        bootstrap=plan.bootstrap,
        seed=plan.seed,
        table=fits,
        chosen=chosen,
        shares=mixture.weights,
        sizes=sizes_found,
        classification=expected
        / np.where(expected.any(axis=1), expected.sum(axis=1), np.nan)[:, None],
        indicators=_indicators(compared, mixture),
        counts=[column.name for column in schema.columns if column.type == "count"],
        items=items_of(schema, mixture),
        outcomes=estimates,
        check=check,
        select_k=select_k,
    )
    evidence = replace(
        evidence,
        description=text.model_phrase(summary),
        reasons=[Reason("Criteria", line) for line in text.choice(summary)],
    )
    return ComparisonReport(summary, replace(found, _evidence=Deferred.of(evidence)))


def _prepare(
    table: Table, plan: Plan, outcomes: list[str], weight_column: str | None, weights: Any
) -> tuple[list[ColumnRole], Compared]:
    """The columns that `select` would consider, typed, and each column's role."""
    apart = {*find_all(table, plan.exclude), *outcomes, *filter(None, [weight_column])}
    roles = choose_columns(table, plan.columns, apart)
    forced = find_all(table, plan.categories) - apart
    names = [role.name for role in roles if role.used or role.is_eligible or role.name in forced]
    schema = comparison_schema(
        table, names, dict.fromkeys(forced, "nominal"), ratings_are_items=not plan.shapes
    )
    rows = typed_rows(table, schema, weights)
    compared = prepare_rows(
        rows, names, schema, "frequency" if plan.frequencies else "sampling", "auto"
    )
    reasons = {weight_column: "the weights"} | {
        name: f"redundant: it follows from {', '.join(sources)}" if sources else "constant"
        for name, sources in compared.set_aside.items()
    }
    roles = [
        replace(role, used=role.name in compared.names, reason=reasons.get(role.name, role.reason))
        for role in roles
    ]
    return wording.with_purposes(roles, [], outcomes), compared


def _weights(table: Table, name: str, frequencies: bool) -> np.ndarray:
    weights = table.values([name])[:, 0]
    faulty = ~(weights >= 0) | (frequencies & (weights % 1 != 0))
    if faulty.any():
        raise InputError(
            f"Row {faulty.argmax() + 1:,} of {quoted(name)} is no weight: each row needs a "
            f"{'whole ' if frequencies else ''}number of 0 or more."
        )
    return weights


def _parse_take(take: str | None, shapes: list[str]) -> tuple[str | None, int | None]:
    """A shape, a K or both, from the likes of `VVI,3`."""
    if take is None:
        return None, None
    match = re.fullmatch(
        r"(?:([a-z]+?)[\s,:_/-]*)??(?:k\s*=?\s*)?([1-9]\d{0,3})?", take.strip(), re.I
    )
    if not match or not any(match.groups()):
        raise InputError(f"--take needs a K, a shape or both, as in 3 or VVI,3, not {take!r}.")
    shape, k = match[1], int(match[2]) if match[2] else None
    if shape is None or (shape.upper() == LATENT_CLASSES and shapes == [LATENT_CLASSES]):
        return None, k
    if shapes == [LATENT_CLASSES]:
        raise InputError("Categories have no covariance shape: give --take a K alone, as in 3.")
    shape = shape.upper() if len(shape) <= 3 else shape.lower()
    return next((name for name in shapes if shape_code(name) == shape_code(shape)), shape), k


def _unchanged(n_columns: int) -> Preparation:
    zeros, ones = np.zeros(n_columns), np.ones(n_columns)
    return Preparation(np.arange(n_columns), Transform(zeros, ones, zeros, zeros, ones))


def _check(compared: Compared, mixture: Mixture, seed: int) -> PredictiveResult | None:
    if compared.table.weight < FEWEST_ROWS:
        return None
    try:
        return PredictiveResult.of(check_mixture(compared.table, mixture, compared.names, seed))
    except InputError:  # too few rows have a value in some column
        return None


def _select_k(table: Table, schema: Schema, seed: int) -> int | None:
    try:
        return select(table, columns=schema.names, seed=seed).k
    except InputError:
        return None


def _indicators(compared: Compared, mixture: Mixture) -> Indicators:
    table, numbers = compared.table, np.array(compared.table.n_levels) == 0
    means = np.array([mixture.column_parameters(j)[:, 0] for j in range(table.n_columns)]).T
    variances = means.copy()  # as a Poisson count has
    variances[:, table.measured] = mixture.covariances.diagonal(0, 1, 2)
    return Indicators(
        list(compress(compared.names, numbers)),
        means[:, numbers],
        np.sqrt(variances[:, numbers]),
        table.centre[numbers],
        np.sqrt(table.variances[numbers]),
    )
