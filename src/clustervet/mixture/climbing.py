"""Fits under way, and the driver that advances any number of them with each pass over the rows."""

import functools
import math
from collections.abc import Sequence
from itertools import compress
from typing import Any, Self

import numpy as np
from scipy.linalg.lapack import dsyev

from clustervet.kernels import ascent, racing
from clustervet.kernels.linking import address_of
from clustervet.kernels.passes import accumulate
from clustervet.kernels.records import (
    COUNTS,
    NO_TILES,
    TAILS,
    TIED,
    Components,
    Moments,
    Tiles,
    moments_in,
    moments_size,
    new_components,
    new_scratch,
)
from clustervet.kernels.rules import LIKELIHOOD, Prior, point_rule, wishart_rule
from clustervet.mixture.density import as_matrices, as_stack, layout_of
from clustervet.mixture.model import Mixture
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.starts import Start
from clustervet.mixture.table import THREAD_WORK, FitTable
from clustervet.rows.pool import thread_map

TOLERANCE = 1e-6  # nats a row, over a cycle of three passes
MOST_STEPS = 1000

NO_PRIOR = Prior(LIKELIHOOD, 0.0, 0.0, 0.0, np.empty(0), np.empty((0, 0)), 0.0)

_FIRST_DOF = 10.0
_FIRST_NOISE_WEIGHT = 0.05
_ON_FLOOR = 0.25  # a variance of which the floor is more than this share has collapsed
_RECORDED_STEPS = 10_000

_FRESH = np.zeros(1, ascent.PROGRESS)
_FRESH["certain"] = _FRESH["dof_stride"] = 1
_FRESH["objective"] = _FRESH["cycle_objective"] = _FRESH["score"] = -math.inf
_FRESH["dof"] = _FRESH["floor_limit"] = math.inf


class Climb:
    """One model's fit. Its `starts` race, the best `finalists` go on, and it reports the winner.

    A `tolerance` of 0 means plain EM. With `rescue`, components may rest on the floor or be empty.
    """

    def __init__(
        self,
        table: FitTable,
        spec: MixtureSpec,
        starts: Sequence[Start],
        tolerance: float = TOLERANCE,
        prior: Prior = NO_PRIOR,
        *,
        rescue: bool = False,
        finalists: int = 1,
    ) -> None:
        self.table, self.spec = table, spec
        n, k, d = len(starts), spec.k, table.n_columns
        letters = spec.letters(d)
        components = new_components(layout_of(letters), k, table.blur, n)
        self._rows_needed = 0
        progress = self._first_progress(letters, tolerance, prior, rescue).repeat(n)
        summaries = np.zeros((n, 5, moments_size(components)))
        n_axes = {"VE": 1, "EV": k}.get(letters[1:], 0)
        memories = np.ones((n, 2, k + n_axes * d * d))
        for rival, start in enumerate(starts):
            summary = moments_in(summaries[rival, 0], components)
            self._summarise(start, summary, components.layout)
            if spec.student:
                progress[rival]["dof"] = dof = start.dof if start.dof < math.inf else _FIRST_DOF
                components.dofs[rival], summary.totals[TAILS] = dof, 1 / dof
            if letters[1:] == "VE":
                pooled = (summary.counts[:-1] @ summary.second.reshape(k, -1)).reshape(d, d)
                memories[rival, :, k:] = dsyev(pooled)[1].T.ravel()
        if letters[1:] == "EV":
            memories[:, :, k:].reshape(n, 2, k, d, d)[:] = np.eye(d)
        self._field = racing.Field(
            np.zeros(1, racing.RACE),
            prior,
            table.collapse_floor,
            _letter_codes(letters),
            progress,
            components,
            summaries,
            memories,
            spreads=np.empty((n, k + 1, d)),
            turned=np.empty((n, k + 2, *components.factors.shape[2:])),
            log_weights=np.empty((n, k + 1)),
            objectives=np.empty((n, _RECORDED_STEPS)),
        )
        self._race = self._field.race[0]
        self._scratch = new_scratch(components)
        self._race["finalists"] = finalists
        self._link(wishart_rule if prior.mean_precision else point_rule)

    def _link(self, rule: Any) -> None:
        def for_pass() -> tuple[Any, ...]:
            return NO_TILES, self.state.components, self._scratch, self.state.moments

        def for_rule() -> tuple[Any, ...]:
            state = self.state
            return state.prior, state.geometry, state.moments, state.components, 1

        self._race["accumulate"] = address_of(accumulate, for_pass)
        self._race["rule"] = address_of(rule, for_rule)

    def _first_progress(
        self, letters: str, tolerance: float, prior: Prior, rescue: bool
    ) -> np.ndarray:
        table, spec, d = self.table, self.spec, self.table.n_columns
        records, correlated = _FRESH.copy(), letters[2] != "I"
        progress = records[0]
        progress["longest_leap"] = tolerance > 0
        progress["weight"], progress["tolerance"] = table.weight, tolerance * table.weight
        progress["closed_form"] = letters[:2] != "VE" and letters[1:] != "VE"
        if prior.mean_precision:
            return records
        if not rescue:
            flat = table.n_flat_directions if correlated else np.count_nonzero(table.constant)
            progress["floor_limit"] = flat + _ON_FLOOR
        if prior.weights != LIKELIHOOD:
            progress["fewest_rows"] = spec.fewest_rows(d) * self._row_weight
        elif not rescue:
            self._rows_needed = spec.k + (d if correlated else 1)
            progress["least_count"] = (max(spec.fewest_rows(d), 1) - 0.5) * self._row_weight
            if table.effective_rows < self._rows_needed:
                progress["least_count"] = math.inf
        return records

    def _summarise(self, start: Start, summary: Moments, layout: int) -> None:
        table = self.table
        noise_weight = (start.noise_weight or _FIRST_NOISE_WEIGHT) if self.spec.noise else 0.0
        scale = table.weight * (1 - noise_weight) / (sum(start.weights.tolist()) or 1)
        np.multiply(start.weights, scale, out=summary.counts[:-1])
        summary.counts[-1] = noise_weight * table.weight
        np.subtract(start.means, table.centre, out=summary.first)
        summary.second[:] = as_stack(start.covariances, layout)
        if not start.blurred:
            summary.second[:] += np.diag(table.blur) if layout >= TIED else table.blur

    def run(self, most_steps: int = MOST_STEPS) -> Self:
        """Go on until the fit stops, or has made `most_steps` steps in all."""
        run([self], most_steps)
        return self

    @property
    def state(self) -> ascent.State:
        return racing.state_of(self._field, self._race["winner"])

    @property
    def progress(self) -> Any:
        return self._field.progress[self._race["winner"]]

    @property
    def objective(self) -> float:
        """The log-likelihood or the ELBO; minus infinity for a fit that has failed."""
        return float(self.progress["score"])

    @property
    def objectives(self) -> np.ndarray:
        """The objective of the start, and after each step."""
        return self._field.objectives[self._race["winner"], : self.progress["steps"]].copy()

    @property
    def converged(self) -> bool:
        return bool(self.progress["status"] == ascent.CONVERGED)

    @property
    def counts(self) -> np.ndarray:
        """(K + 1,): the summed responsibilities from which the present components were made."""
        return self._summary(used=self.progress["steps"] > 0)[COUNTS : COUNTS + self.spec.k + 1]

    @property
    def failure(self) -> str | None:
        """Why the fit cannot be used, if it cannot."""
        if self.objective > -math.inf:
            return None
        if (n_rows := self.table.effective_rows) < self._rows_needed:
            return f"{n_rows} rows are too few: this model needs {self._rows_needed}"
        smallest = self._summary()[COUNTS : COUNTS + self.spec.k].min()
        if smallest < self.progress["least_count"]:
            fewest = max(self.spec.fewest_rows(self.table.n_columns), 1)
            return f"a component has {smallest / self._row_weight:.1f} rows, and needs {fewest}"
        return "a component collapsed onto tied or collinear rows"

    def _summary(self, used: bool = False) -> np.ndarray:
        return self._field.summaries[self._race["winner"], -1 if used else 0]

    @property
    def _row_weight(self) -> float:
        """What counts as one row: weights below 1 are shares, not fractions of a row."""
        return min(1.0, self.table.weight / self.table.n_rows)

    @property
    def _step_work(self) -> int:
        return self.table.n_rows * self.table.n_columns * self.spec.k

    def _has_heat(self) -> bool:
        return racing.judge(self._field.race, self._field.progress)

    def _run_on_one_block(self) -> None:
        field, (tiles,) = self._field, self.table.tiles(self.spec.noise)
        if len(field.progress) == 1 or self._step_work < THREAD_WORK:
            racing.climb(field, racing.ALL, tiles, self._scratch)
            return
        while self._has_heat():
            thread_map(
                lambda rival: racing.climb(field, rival, tiles, new_scratch(field.components)),
                np.flatnonzero(field.progress["steps"] <= field.progress["step_limit"]).tolist(),
            )

    def _needs_pass(self, rival: int) -> bool:
        return racing.climb(self._field, rival, NO_TILES, self._scratch)

    def may_reach(self, objective: float) -> bool:
        return self.objective + racing.PATIENCE * float(self.progress["gain"]) >= objective

    def tighten(self, tolerance: float) -> None:
        """Let a fit that has converged go on, if `tolerance` is smaller than its own."""
        progress, wanted = self.progress, tolerance * self.table.weight
        if wanted < progress["tolerance"]:
            progress["tolerance"], progress["quiet_cycles"] = wanted, 0
            if self.converged:
                progress["status"] = ascent.PAUSED

    def summary(self, used: bool = False) -> Start:
        """The groups that the last pass found or, if `used`, that the components were made from."""
        moments, table = moments_in(self._summary(used), self._field.components), self.table
        shares = moments.counts / table.weight
        means, dof = moments.first + table.centre, float(self.progress["dof"])
        return Start(shares[:-1], means, moments.second.copy(), dof, shares[-1])

    def mixture(self) -> Mixture:
        sets, winner = self._field.components, self._race["winner"]
        table, progress, counts = self.table, self.progress, self.counts
        shares = counts / (counts.sum() or 1)
        return Mixture(
            self.spec,
            shares[:-1],
            sets.means[winner] + table.centre,
            as_matrices(sets.covariances[winner]).copy(),
            dof=float(sets.dofs[winner, 0]),
            noise_weight=float(shares[-1]),
            noise_box=table.box if self.spec.noise else None,
            resolution=table.resolution if table.resolution.any() else None,
            log_likelihood=float(progress["objective"]) if progress["steps"] else math.nan,
            n_rows=table.weight,
            entropy=float(progress["entropy"]),
            doubt=float(progress["doubt"]),
            n_steps=max(int(progress["steps"]) - 1, 0),
            converged=self.converged,
            failure=self.failure,
        )


def run(climbs: Sequence[Climb], most_steps: int = MOST_STEPS) -> None:
    """Take fits of one table on until each stops, or has made `most_steps` steps in all."""
    for climb in climbs:
        climb._race["most_steps"] = most_steps
    if all(climb.table.in_one_block for climb in climbs):
        thread_map(Climb._run_on_one_block, climbs)
        return
    while climbs := [climb for climb in climbs if climb._has_heat()]:
        _run_in_step([(c, rival) for c in climbs for rival in range(len(c._field.progress))])


def _run_in_step(runners: list[tuple[Climb, int]]) -> None:
    """One pass over the blocks serves every rival, of every fit, that is still running."""
    table = runners[0][0].table
    noise = any(climb.spec.noise for climb, _ in runners)
    threaded = table.n_columns**3 > THREAD_WORK  # for the M-steps

    def needs_pass(runner: tuple[Climb, int]) -> bool:
        return Climb._needs_pass(*runner)

    while runners := list(compress(runners, thread_map(needs_pass, runners, threaded))):
        states = [racing.state_of(climb._field, rival) for climb, rival in runners]
        models = [state.components for state in states]
        flat = table.reduce(functools.partial(_gather, models), noise)
        for state in states:
            size = len(state.moments.flat)
            state.moments.flat[:], flat = flat[:size], flat[size:]


def _gather(models: list[Components], tiles: Tiles) -> np.ndarray:
    """The moments of one block under each model, end to end."""
    flat = rest = np.empty(sum(map(moments_size, models)))
    for components in models:
        size = moments_size(components)
        accumulate(tiles, components, new_scratch(components), moments_in(rest[:size], components))
        rest = rest[size:]
    return flat


@functools.cache
def _letter_codes(letters: str) -> tuple[int, int, int]:
    volume, shape, orientation = map("IEV".index, letters)
    return volume, shape, orientation
