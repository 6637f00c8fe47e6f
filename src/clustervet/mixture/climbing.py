"""Fits under way, and the driver that advances any number of them with each pass over the rows."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from clustervet.kernels import ascent
from clustervet.kernels.passes import accumulate
from clustervet.kernels.records import (
    NO_TILES,
    TAILS,
    TIED,
    Components,
    Scratch,
    Tiles,
    new_components,
    new_moments,
    new_scratch,
)
from clustervet.kernels.rules import LIKELIHOOD, Prior
from clustervet.kernels.shapes import Geometry
from clustervet.mixture.density import as_matrices, as_stack, layout_of
from clustervet.mixture.model import Mixture
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.starts import Start
from clustervet.mixture.table import FitTable
from clustervet.rows.pool import thread_map

TOLERANCE = 1e-6  # nats a row, over a cycle of three passes
MOST_STEPS = 1000
FIRST_LOOK = 2  # steps after which a fit's pace can be judged
_HEATS = (6, 18)  # steps after which a race is judged again
_PATIENCE = 20  # a fit is behind for good if this many steps at its pace would not close the gap

NO_PRIOR = Prior(LIKELIHOOD, 0.0, 0.0, 0.0, np.empty(0), np.empty((0, 0)), 0.0)

_FIRST_DOF = 10.0
_FIRST_NOISE_WEIGHT = 0.05
_ON_FLOOR = 0.25  # a variance of which the floor is more than this share has collapsed
_THREAD_WORK = 500_000  # cells × components × steps; less is done before a thread would wake
_RECORDED_STEPS = 10_000


class Climb:
    """One fit, from a start to wherever `run` has taken it.

    A `tolerance` of 0 means plain EM. With `rescue`, components may rest on the floor or be empty.
    """

    def __init__(
        self,
        table: FitTable,
        spec: MixtureSpec,
        start: Start,
        tolerance: float = TOLERANCE,
        prior: Prior = NO_PRIOR,
        *,
        rescue: bool = False,
    ) -> None:
        self.table, self.spec, self._rescue = table, spec, rescue
        self.failure: str | None = None  # why the fit cannot be used, if it cannot
        self._scratch: Scratch | None = None
        letters = spec.letters(table.n_columns)
        components = new_components(layout_of(letters), spec.k, table.blur)
        summary = new_moments(components)
        noise_weight = (start.noise_weight or _FIRST_NOISE_WEIGHT) if spec.noise else 0.0
        summary.counts[:-1] = start.weights * (
            table.weight * (1 - noise_weight) / (start.weights.sum() or 1)
        )
        summary.counts[-1] = noise_weight * table.weight
        summary.first[:] = start.means - table.centre
        summary.second[:] = as_stack(start.covariances, components.layout)
        if not start.blurred:
            summary.second[:] += np.diag(table.blur) if components.layout >= TIED else table.blur
        geometry = _new_geometry(letters, summary.counts[:-1], summary.second)

        records = np.zeros(1, ascent.PROGRESS)
        self.progress = progress = records[0]
        progress["certain"] = progress["dof_stride"] = 1
        progress["longest_leap"] = tolerance > 0
        progress["objective"] = progress["cycle_objective"] = -math.inf
        progress["weight"] = table.weight
        progress["tolerance"] = tolerance * table.weight
        progress["dof"] = dof = math.inf
        if spec.student:
            progress["dof"] = dof = start.dof if start.dof < math.inf else _FIRST_DOF
        summary.totals[TAILS] = 1 / dof
        if rescue or prior.mean_precision:
            progress["floor_limit"] = math.inf
        else:
            flat = table.n_flat_directions if components.layout >= TIED else table.constant.sum()
            progress["floor_limit"] = flat + _ON_FLOOR
        if prior.weights != LIKELIHOOD and not prior.mean_precision:
            progress["fewest_rows"] = spec.fewest_rows(table.n_columns) * self._row_weight
        self.state = ascent.State(
            records,
            prior,
            geometry,
            components,
            summary,
            log_weights=np.empty(spec.k + 1),
            floor=table.collapse_floor,
            history=np.zeros((4, len(summary.flat))),
            memory=geometry.memory.copy(),
            objectives=np.empty(_RECORDED_STEPS),
        )

    @property
    def objective(self) -> float:
        """The log-likelihood or the ELBO; minus infinity for a fit that has failed."""
        return -math.inf if self.failure else float(self.progress["objective"])

    @property
    def objectives(self) -> np.ndarray:
        """The objective of the start, and after each step."""
        return self.state.objectives[: self.progress["steps"]].copy()

    @property
    def converged(self) -> bool:
        return bool(self.progress["status"] == ascent.CONVERGED)

    @property
    def counts(self) -> np.ndarray:
        """(K + 1,): the summed responsibilities from which the present components were made."""
        first = len(self.state.moments.totals)
        return self.state.history[3, first : first + self.spec.k + 1]

    def _climb(self, tiles: Tiles) -> bool:
        self._scratch = self._scratch or new_scratch(self.state.components)
        return ascent.climb(self.state, tiles, self._scratch)

    def _run_compiled(self) -> None:
        self._climb(*self.table.tiles(self.spec.noise))

    def _diagnose(self) -> str | None:
        spec, table, d = self.spec, self.table, self.table.n_columns
        if self.state.prior.weights == LIKELIHOOD and not self._rescue:
            needed = spec.k + (d if self.state.components.layout >= TIED else 1)
            if table.effective_rows < needed:
                return f"{table.effective_rows} rows are too few: this model needs {needed}"
            smallest = min(self.state.moments.counts.tolist()[:-1]) / self._row_weight
            if smallest < (fewest := max(spec.fewest_rows(d), 1)) - 0.5:
                return f"a component has {smallest:.1f} rows, and needs {fewest}"
        if self.progress["status"] == ascent.COLLAPSED:
            return "a component collapsed onto tied or collinear rows"
        return None

    @property
    def _row_weight(self) -> float:
        """What counts as one row: weights below 1 are shares, not fractions of a row."""
        return min(1.0, self.table.weight / self.table.n_rows)

    def may_reach(self, objective: float) -> bool:
        return self.objective + _PATIENCE * float(self.progress["gain"]) >= objective

    def tighten(self, tolerance: float) -> None:
        """Let a fit that has converged go on, if `tolerance` is smaller than its own."""
        if tolerance * self.table.weight < self.progress["tolerance"]:
            self.progress["tolerance"], self.progress["quiet_cycles"] = (
                tolerance * self.table.weight,
                0,
            )
            if self.converged:
                self.progress["status"] = ascent.PAUSED

    def summary(self, used: bool = False) -> Start:
        """The groups that the last pass found or, if `used`, that the components were made from."""
        moments, table = self.state.moments, self.table
        if used:
            moments = new_moments(self.state.components)
            moments.flat[:] = self.state.history[3]
        shares = moments.counts / table.weight
        means, dof = moments.first + table.centre, float(self.progress["dof"])
        return Start(shares[:-1], means, moments.second.copy(), dof, shares[-1])

    def mixture(self) -> Mixture:
        components, table, progress = self.state.components, self.table, self.progress
        failure, counts = self.failure, self.counts
        if not progress["steps"]:
            counts = self.state.moments.counts
        shares = counts / (counts.sum() or 1)
        return Mixture(
            self.spec,
            shares[:-1],
            components.means + table.centre,
            as_matrices(components.covariances).copy(),
            dof=float(components.dofs[0]),
            noise_weight=float(shares[-1]),
            noise_box=table.box if self.spec.noise else None,
            resolution=table.resolution if table.resolution.any() else None,
            log_likelihood=float(progress["objective"]) if progress["steps"] else math.nan,
            n_rows=table.weight,
            entropy=float(progress["entropy"]),
            doubt=float(progress["doubt"]),
            n_steps=max(int(progress["steps"]) - 1, 0),
            converged=self.converged,
            failure=failure,
        )


def run(climbs: Sequence[Climb], most_steps: int = MOST_STEPS) -> None:
    """Take fits of one table on until each stops, or has made `most_steps` steps in all."""
    climbs = [climb for climb in climbs if climb.progress["status"] <= ascent.PAUSED]
    if not climbs:
        return
    table = climbs[0].table
    for climb in climbs:
        climb.progress["step_limit"] = most_steps
    if not table.in_one_block:
        _run_in_step(table, climbs)
    elif table.n_rows * table.n_columns * climbs[0].spec.k * most_steps > _THREAD_WORK:
        thread_map(Climb._run_compiled, climbs)
    else:
        for climb in climbs:
            climb._run_compiled()
    for climb in climbs:
        climb.failure = climb._diagnose()


def race(climbs: Sequence[Climb], most_steps: int = MOST_STEPS, finalists: int = 1) -> Climb:
    """The best of rival fits: each takes a few steps, and only the leaders go on to the end."""
    waiting = list(climbs)
    if len(waiting) > finalists:
        run(waiting, min(FIRST_LOOK, most_steps))
        waiting.sort(key=lambda climb: -climb.objective)
        for steps in _HEATS:
            bar = waiting[finalists - 1].objective
            if len(rivals := [climb for climb in waiting if climb.may_reach(bar)]) <= finalists:
                break
            run(rivals, min(steps, most_steps))
            waiting.sort(key=lambda climb: -climb.objective)
    while True:
        leaders, waiting = waiting[:finalists], waiting[finalists:]
        run(leaders, most_steps)
        best = max(leaders, key=lambda climb: climb.objective)
        if not best.failure or not waiting:
            return best


def _run_in_step(table: FitTable, climbs: Sequence[Climb]) -> None:
    """One pass over the blocks serves every fit that is still running."""
    noise = any(climb.spec.noise for climb in climbs)
    while climbs := [climb for climb in climbs if climb._climb(NO_TILES)]:
        states = [climb.state for climb in climbs]
        flat = table.reduce(
            functools.partial(_gather, [state.components for state in states]), noise
        )
        for state in states:
            size = len(state.moments.flat)
            state.moments.flat[:], flat = flat[:size], flat[size:]


def _gather(models: list[Components], tiles: Tiles) -> np.ndarray:
    """The moments of one block under each model, end to end."""
    parts = []
    for components in models:
        moments = new_moments(components)
        accumulate(tiles, components, new_scratch(components), moments)
        parts.append(moments.flat)
    return np.concatenate(parts)


def _new_geometry(letters: str, counts: np.ndarray, scatters: np.ndarray) -> Geometry:
    k, r, d = scatters.shape
    n_axes = {"VE": 1, "EV": k}.get(letters[1:], 0)
    memory = np.ones(k + n_axes * d * d)
    axes = memory[k:].reshape(n_axes, d, d)
    if letters[1:] == "VE":
        axes[0] = np.linalg.eigh((counts[:, None, None] * scatters).sum(axis=0))[1].T
    elif n_axes:
        axes[:] = np.eye(d)
    volume, shape, orientation = map("IEV".index, letters)
    spreads, turned = np.empty((k + 1, d)), np.empty((k + 2, r, d))
    return Geometry(volume, shape, orientation, memory, memory[:k], axes, spreads, turned)
