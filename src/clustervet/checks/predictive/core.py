"""The check itself, for any model that can be fitted and can simulate.

Each half of the rows is compared with rows simulated from a fit to the other half. An error in
the parameters that comes from one half's luck enters the two comparisons with opposite signs, and
cancels in their sum. The test of the joint shape cannot count on that, and refits instead.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from clustervet.checks.predictive.columns import ColumnTests, Half
from clustervet.checks.predictive.dependence import DependenceTests
from clustervet.checks.predictive.joint import JointTests
from clustervet.checks.predictive.pictures import margin_of, plane_of
from clustervet.checks.predictive.result import LEVEL, Finding, PredictiveCheck
from clustervet.errors import InputError
from clustervet.rows.base import Rows
from clustervet.rows.folds import shuffled_order
from clustervet.rows.memory import as_rows
from clustervet.rows.pool import one_blas_thread

FEWEST_ROWS = 20
_MOST_CELLS = 400_000  # a wide table is checked on fewer rows
_SIMULATED_RATIO = 5  # simulated rows for each real one, so that their own noise is small
_MOST_SIMULATED_CELLS = 600_000
_FEWEST_SIMULATED = 4000
_MOST_FINDINGS = 12
_MOST_MARGINS = 6
_LEADING_SHARE = 0.05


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
    seed: int = 0,
    sample_size: int = 4000,
) -> PredictiveCheck:
    """Check the model that `fit` makes against `X` (n, d), in which NaN marks a missing cell.

    `resolution` (d,) is each column's rounding step, or 0 for none; simulated values are rounded
    to it. `fit` is called six times, on half of at most `sample_size` rows.
    """
    rows, rng = as_rows(X), np.random.default_rng(seed)
    X = checked_sample(rows, sample_size, seed)
    # Copies must part here: keeping a rounded table's equal rows together makes unlike halves.
    X = rng.permutation(X[shuffled_order(X, seed)])
    rounded = _rounding(X, resolution)

    def simulator(train: np.ndarray) -> Callable[[int], np.ndarray]:
        model = fit(train)
        return lambda n: rounded(np.asarray(model.simulate(n, rng), dtype=np.float64))

    first, second = np.array_split(X, 2)
    simulators = simulator(second), simulator(first)
    wanted = max(_SIMULATED_RATIO * len(first), _FEWEST_SIMULATED)
    n_simulated = max(min(wanted, _MOST_SIMULATED_CELLS // X.shape[1]), len(first))
    halves = [
        Half.of(rounded(real), simulate(n_simulated))
        for real, simulate in zip((first, second), simulators, strict=True)
    ]
    columns = ColumnTests(halves, names)
    joint = JointTests(halves[0].real, second, simulators[0], simulator, names, rng)
    # Each family of tests gets its share of the level, and splits it evenly (Šidák).
    families: list[tuple[Any, float]] = [
        (columns, 0.5),
        (DependenceTests(halves, names), 0.2),
        (joint, 0.3),
    ]
    p_value, findings = 1.0, []
    for family, share in families:
        adjusted = 1 - (1 - np.minimum(family.p_values, 1.0)) ** (family.p_values.size / share)
        p_value = min(p_value, float(adjusted.min(initial=1.0)))
        findings += family.findings(adjusted, LEVEL)
    findings.sort(key=_importance, reverse=True)
    result = PredictiveCheck(p_value, findings[:_MOST_FINDINGS], rows.n_rows, len(X))

    real = np.concatenate([half.real for half in halves])
    simulated = np.concatenate([half.simulated for half in halves])
    worst_first = np.argsort(columns.p_values.min(axis=0), kind="stable")
    return replace(
        result,
        unlisted_findings=len(findings) - len(result.findings),
        margins=[
            margin_of(names[j], real[:, j], simulated[:, j]) for j in worst_first[:_MOST_MARGINS]
        ],
        plane=plane_of(names, real, simulated, worst_first, findings, rng),
    )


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
        origin, step = least[gridded], steps[gridded]
        values[:, gridded] = origin + np.rint((values[:, gridded] - origin) / step) * step
        return values

    return rounded
