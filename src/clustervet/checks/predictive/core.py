"""The check itself, for any model that can be fitted and can simulate.

Each half of the rows is compared with rows simulated from a fit to the other half. An error in
the parameters that comes from one half's luck enters the two comparisons with opposite signs, and
cancels in their sum. The test of the joint shape cannot count on that, and refits instead.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from clustervet.checks.predictive import severity
from clustervet.checks.predictive.association import AssociationTests
from clustervet.checks.predictive.columns import ColumnTests
from clustervet.checks.predictive.dependence import DependenceTests
from clustervet.checks.predictive.halves import Half
from clustervet.checks.predictive.joint import JointTests
from clustervet.checks.predictive.neighbours import projected
from clustervet.checks.predictive.pictures import Compared, margin_of, plane_of
from clustervet.checks.predictive.records import LEVEL, Concern, Finding, PredictiveCheck
from clustervet.errors import InputError
from clustervet.rows.base import Rows
from clustervet.rows.folds import shuffled_order
from clustervet.rows.memory import as_rows
from clustervet.rows.pool import one_blas_thread

FEWEST_ROWS = 20
_MOST_CELLS = 400_000  # a wide table is checked on fewer rows
_SIMULATED_RATIO = 5  # simulated rows for each real one, so that their own noise is small
_MOST_SIMULATED_CELLS = 600_000
_FEWEST_SIMULATED = 1000
_MOST_PAIRED = 256  # columns, in the tests of pairs and of the joint shape; more are sampled
_MOST_FINDINGS = 12
_MOST_MARGINS = 6
_LEADING_SHARE = 0.05

RowRule = Callable[[np.ndarray], np.ndarray]


class Simulator(Protocol):
    def simulate(self, n: int, rng: np.random.Generator, /) -> np.ndarray:
        """`n` independent rows in random order, shape (n, d), in the units of the fitted rows."""


@one_blas_thread()  # the matrices are small, and BLAS threads would only wait on each other
def check_model(
    fit: Callable[[np.ndarray], Simulator],
    X: np.ndarray | Rows,
    names: Sequence[str],
    *,
    resolution: np.ndarray | None = None,
    types: Sequence[str] | None = None,
    n_levels: Sequence[int] | None = None,
    assign: RowRule | None = None,
    embed: RowRule | None = None,
    seed: int = 0,
    sample_size: int = 4000,
) -> PredictiveCheck:
    """Check the model that `fit` makes against `X` (n, d), in which NaN marks a missing cell.

    `fit` is called two to six times, on half of at most `sample_size` rows. `resolution` (d,) is
    each column's rounding step, or 0 for none; simulated values are rounded to it. Columns whose
    `types` are "nominal" or "ordinal" hold the codes 0 … `n_levels` − 1.

    To judge severity, `assign` gives rows their groups (−1 for noise), and `embed` their place in
    the space where those were found. By default there is one group, in standardised columns.
    """
    rows, rng = as_rows(X), np.random.default_rng(seed)
    X = checked_sample(rows, sample_size, seed)
    levels = np.zeros(X.shape[1], dtype=np.int64)
    if types is not None and n_levels is not None:
        coded = np.isin(types, ["nominal", "ordinal"])
        levels[coded] = np.asarray(n_levels)[coded]
    # Copies must part here: keeping a rounded table's equal rows together makes unlike halves.
    X = rng.permutation(X[shuffled_order(X[:, :_MOST_PAIRED], seed)])
    rounded = _rounding(X, resolution)

    def simulator(train: np.ndarray) -> Callable[[int], np.ndarray]:
        model = fit(train)
        return lambda n: rounded(np.asarray(model.simulate(n, rng), dtype=np.float64))

    first, second = np.array_split(X, 2)
    simulators = simulator(second), simulator(first)
    wanted = max(_SIMULATED_RATIO * len(first), _FEWEST_SIMULATED)
    n_simulated = max(min(wanted, _MOST_SIMULATED_CELLS // X.shape[1]), len(first))
    halves = [
        Half(rounded(real), simulate(n_simulated))
        for real, simulate in zip((first, second), simulators, strict=True)
    ]

    def only(columns: np.ndarray) -> tuple[list[Half], list[str]]:
        return [half.take(columns) for half in halves], [names[j] for j in columns]

    numbers, paired = np.flatnonzero(levels == 0), np.arange(X.shape[1])
    if len(paired) > _MOST_PAIRED:
        paired = np.sort(rng.choice(paired, _MOST_PAIRED, replace=False))
    paired_numbers = paired[levels[paired] == 0]
    families: list[tuple[Any, float]] = []  # each with its part of the level
    if len(numbers):
        families.append((columns := ColumnTests(*only(numbers)), 5))
    if len(paired_numbers):
        some, their_names = only(paired_numbers)
        joint = JointTests(
            halves[0].real, second, simulators[0], simulator, paired_numbers, their_names, rng
        )
        families += [(DependenceTests(some, their_names), 2), (joint, 3)]
    residuals = None
    if len(paired_numbers) < len(paired) > 1:
        families.append((pairs := AssociationTests(*only(paired), levels[paired]), 5))
        residuals = pairs.residuals()

    p_value, findings = _combined(families)
    shown, unlisted = findings[:_MOST_FINDINGS], len(findings[_MOST_FINDINGS:])
    result = PredictiveCheck(p_value, shown, rows.n_rows, len(X), unlisted, residuals=residuals)
    if not (result.passed or result.negligible):
        result = replace(result, concern=_concern(halves, levels, result.size, assign, embed, rng))
    if not len(numbers):
        return result
    worst_first = numbers[np.argsort(columns.p_values.min(axis=0), kind="stable")]
    return _with_plots(result, halves, names, worst_first, rng)


def _combined(families: list[tuple[Any, float]]) -> tuple[float, list[Finding]]:
    """One p-value, and the findings. A family splits its part of the level evenly (Šidák)."""
    p_value, findings, total = 1.0, [], sum(part for _, part in families)
    for family, part in families:
        n_tests = family.p_values.size * total / part
        adjusted = 1 - (1 - np.minimum(family.p_values, 1.0)) ** n_tests
        p_value = min(p_value, float(adjusted.min(initial=1.0)))
        findings += family.findings(adjusted, LEVEL)
    return p_value, sorted(findings, key=_importance, reverse=True)


def _concern(
    halves: list[Half],
    levels: np.ndarray,
    size: float,
    assign: RowRule | None,
    embed: RowRule | None,
    rng: np.random.Generator,
) -> Concern | None:
    most = severity.MOST_ROWS // 2
    real = np.concatenate([half.real[:most] for half in halves])

    def located(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels = assign(rows) if assign else np.zeros(len(rows), dtype=np.int64)
        return embed(rows) if embed else projected(rows, real, levels), labels

    if levels.any():  # levels break any group into pieces
        return severity.find_concern(located(real), None, size, rng)
    simulated = np.concatenate([half.simulated[: len(half.real[:most])] for half in halves])
    simulated[np.isnan(real)] = np.nan
    return severity.find_concern(located(real), located(simulated), size, rng)


def _with_plots(
    result: PredictiveCheck,
    halves: list[Half],
    names: Sequence[str],
    worst_first: np.ndarray,
    rng: np.random.Generator,
) -> PredictiveCheck:
    suspects = [
        list(names).index(name)
        for finding in result.findings
        if len(finding.columns) > 1 and finding.kind != "association"
        for name in finding.columns
    ]
    worst = worst_first[:_MOST_MARGINS].tolist()
    candidates = sorted(list(dict.fromkeys([*suspects[:3], *worst]))[:_MOST_MARGINS])
    columns = {
        j: Compared.of(
            names[j], *(np.concatenate([half[side][:, j] for half in halves]) for side in (0, 1))
        )
        for j in {*worst, *candidates}
    }
    margins = [margin_of(columns[j]) for j in worst]
    return replace(result, margins=margins, plane=plane_of([columns[j] for j in candidates], rng))


def _importance(finding: Finding) -> tuple[bool, float]:
    """Largest first, but a sizeable tie or broken bound leads: it is the cause of much else."""
    return finding.kind in ("ties", "bounds") and finding.size >= _LEADING_SHARE, finding.size


def checked_sample(rows: Rows, sample_size: int, seed: int) -> np.ndarray:
    """The rows that a check looks at."""
    if min(rows.n_rows, sample_size) < FEWEST_ROWS or not rows.n_columns:
        raise InputError(
            f"A predictive check needs at least {FEWEST_ROWS} rows and a column, "
            f"and has {min(rows.n_rows, sample_size)} rows of {rows.n_columns} columns."
        )
    X = rows.sample(min(sample_size, max(_MOST_CELLS // rows.n_columns, 1000)), seed).values
    if np.isinf(X).any():
        raise InputError("The data holds an infinite value, which no model can simulate.")
    if (empty := np.isnan(X).all(axis=0)).any():
        raise InputError(f"Column {empty.argmax()} holds no numbers.")
    return X


def _rounding(X: np.ndarray, resolution: np.ndarray | None) -> Callable[[np.ndarray], np.ndarray]:
    """Moves values onto each column's grid, and infinite ones to where squares stay finite."""
    steps = np.zeros(X.shape[1]) if resolution is None else np.asarray(resolution, np.float64)
    gridded = np.flatnonzero(steps > 0)
    least, most = np.nanmin(X, axis=0), np.nanmax(X, axis=0)
    reach = 1e6 * np.where(most > least, most - least, 1.0)

    def rounded(values: np.ndarray) -> np.ndarray:
        values = np.clip(values, least - reach, most + reach)
        if len(gridded):
            origin, step = least[gridded], steps[gridded]
            values[:, gridded] = origin + np.rint((values[:, gridded] - origin) / step) * step
        return values

    return rounded
