"""EM runs under way, and the driver that advances any number of them with each pass."""

import functools
import math
from collections.abc import Sequence
from itertools import compress
from typing import Any, Self

import numpy as np

from clustervet.errors import InputError
from clustervet.kernels import records, short_em
from clustervet.kernels.em import PRESENT, USED
from clustervet.kernels.passes import accumulate_block
from clustervet.kernels.records import NO_BATCHES, Batches
from clustervet.kernels.weights import DIRICHLET, STICK_BREAKING
from clustervet.mixture.density import Density
from clustervet.mixture.families import families_of
from clustervet.mixture.families.base import Family, Setting
from clustervet.mixture.model import Mixture, mixture_from
from clustervet.mixture.parameters import Priors, Start, bare_start
from clustervet.mixture.product import FITTING, GATHERING, Arrays, Product, product_of
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.table import THREAD_WORK, FitTable
from clustervet.rows.pool import thread_map

TOLERANCE = 1e-6  # in log-likelihood per row, over a cycle of three passes
MOST_STEPS = 1000

_FIRST_NOISE_WEIGHT = 0.05
_ON_FLOOR = 0.25  # a variance of which the floor is more than this share has collapsed
_RECORDED_STEPS = 10_000

_FRESH = np.zeros(1, records.PROGRESS)
_FRESH["certain"] = _FRESH["stride"] = 1
_FRESH["objective"] = _FRESH["cycle_objective"] = _FRESH["score"] = -math.inf


class EMRun:
    """One model's fit. Its `starts` go through short-EM rounds, and the best `finalists` go on.

    It reports the best of those. A `tolerance` of 0 means plain EM. With `priors` the fit is
    variational. With `rescue`, components may rest on the variance floor or be empty. With
    `keep_small`, one that has too few rows for a covariance keeps the one it had.
    """

    def __init__(
        self,
        table: FitTable,
        spec: MixtureSpec,
        starts: Sequence[Start],
        tolerance: float = TOLERANCE,
        priors: Priors | None = None,
        *,
        rescue: bool = False,
        keep_small: bool = False,
        finalists: int = 1,
    ) -> None:
        if spec.noise and table.columns.has_discrete:
            raise InputError("A noise component needs a table of measurements alone.")
        self.table, self.spec, n = table, spec, len(starts)
        families = families_of(table.columns, spec, bool(priors and priors.full))
        self._product = product = product_of(families, spec.k)
        self._setting = self._new_setting(priors, rescue, keep_small)
        self._runs = self._first_progress(tolerance, priors, rescue or keep_small).repeat(n)
        self._search = np.zeros(1, short_em.SEARCH)
        self._search[0]["finalists"] = finalists
        self._blocks = product.blocks(FITTING, table.has_missing_measurements)
        self._parameters, self._summaries = product.new_parameters(n), product.new_statistics(n, 5)
        self._objectives, self._work = np.empty((n, _RECORDED_STEPS)), product.new_work()
        for family, arrays in product.arrays(self._parameters):
            family.prepare(arrays, self._setting)
        for index, start in enumerate(starts):
            self._write_start(index, start)

    def _new_setting(self, priors: Priors | None, rescue: bool, keep_small: bool) -> Setting:
        table, d = self.table, self.table.n_measurements
        most_on_floor = math.inf
        if d and not rescue and not (priors and priors.full):
            correlated = self.spec.letters(d)[2] != "I"
            most_on_floor = _ON_FLOOR + (
                table.n_flat_directions if correlated else table.n_constant
            )
        fewest = self.spec.fewest_rows(d)
        fewest_rows = fewest if priors and not priors.full else (fewest - 0.5) * keep_small
        return Setting(
            table.centre,
            table.rounding_variance,
            table.collapse_floor,
            most_on_floor,
            fewest_rows * self._row_weight,
            table.margins,
            table.pseudo_count * self._row_weight,
            priors,
        )

    def _first_progress(self, tolerance: float, priors: Priors | None, rescue: bool) -> np.ndarray:
        table, spec, d = self.table, self.spec, self.table.n_measurements
        runs, families = _FRESH.copy(), self._product.families
        progress = runs[0]
        progress["longest_step"] = tolerance > 0
        progress["weight"], progress["tolerance"] = table.weight, tolerance * table.weight
        progress["closed_form"] = all(family.closed_form for family in families)
        progress["monotone"] = all(family.monotone for family in families)
        self._rows_needed = 0
        if priors:
            progress["weights_prior"] = STICK_BREAKING if priors.process else DIRICHLET
            progress["concentration"] = priors.concentration
        elif not rescue:
            self._rows_needed = spec.k + (d if spec.letters(d)[2] != "I" else min(d, 1))
            progress["least_count"] = (max(spec.fewest_rows(d), 1) - 0.5) * self._row_weight
            if table.effective_rows < self._rows_needed:
                progress["least_count"] = math.inf
        return runs

    def _write_start(self, index: int, start: Start) -> None:
        families = self._product.arrays(self._parameters[index], self._summaries[index, PRESENT])
        counts, weight = families[0][1].counts, self.table.weight
        noise_weight = (start.noise_weight or _FIRST_NOISE_WEIGHT) if self.spec.noise else 0.0
        scale = weight * (1 - noise_weight) / (sum(start.weights.tolist()) or 1)
        np.multiply(start.weights, scale, out=counts[:-1])
        counts[-1] = noise_weight * weight
        for family, arrays in families:
            family.write_summary(arrays, start, self._setting)

    def run(self, most_steps: int = MOST_STEPS) -> Self:
        """Go on until the fit stops, or has made `most_steps` steps in all."""
        run([self], most_steps)
        return self

    @property
    def _best(self) -> int:
        return self._search[0]["winner"]

    @property
    def progress(self) -> Any:
        return self._runs[self._best]

    def arrays(self, used: bool = False) -> list[tuple[Family, Arrays]]:
        """The parameters, with the last pass's summary or, if `used`, the one that made them."""
        best = self._best
        summary = self._summaries[best, USED if used and self._runs[best]["steps"] else PRESENT]
        return self._product.arrays(self._parameters[best], summary)

    @property
    def objective(self) -> float:
        """The (penalised) log-likelihood or the ELBO; minus infinity for a fit that has failed."""
        return float(self.progress["score"])

    @property
    def objectives(self) -> np.ndarray:
        """The objective of the start, and after each step."""
        return self._objectives[self._best, : self.progress["steps"]].copy()

    @property
    def converged(self) -> bool:
        return bool(self.progress["status"] == records.CONVERGED)

    @property
    def failure(self) -> str | None:
        """Why the fit cannot be used, if it cannot."""
        if self.objective > -math.inf:
            return None
        if (n_rows := self.table.effective_rows) < self._rows_needed:
            return f"{n_rows} rows are too few: this model needs {self._rows_needed}"
        smallest = self.arrays()[0][1].counts[:-1].min()
        if smallest < self.progress["least_count"]:
            fewest = max(self.spec.fewest_rows(self.table.n_measurements), 1)
            return f"a component has {smallest / self._row_weight:.1f} rows, and needs {fewest}"
        return "a component collapsed onto tied or collinear rows"

    @property
    def _row_weight(self) -> float:
        """What counts as one row: weights below 1 are shares, not fractions of a row."""
        return min(1.0, self.table.weight / self.table.n_rows)

    def _has_round(self) -> bool:
        return short_em.judge_round(self._search, self._runs)

    def _advance(self, only: int, batches: Batches, work: np.ndarray) -> bool:
        buffers = self._parameters, self._summaries, self._objectives
        return short_em.run_starts(
            self._search, self._runs, only, self._blocks, *buffers, batches, work
        )

    def _run_on_one_block(self) -> None:
        runs, (batches,) = self._runs, self.table.batches(self.spec.noise)
        if len(runs) == 1 or self.table.n_cells * self.spec.k < THREAD_WORK:
            self._advance(short_em.ALL, batches, self._work)
            return
        while self._has_round():
            thread_map(
                lambda index: self._advance(index, batches, self._product.new_work()),
                np.flatnonzero(runs["steps"] <= runs["step_limit"]).tolist(),
            )

    def may_reach(self, objective: float) -> bool:
        return self.objective + short_em.PATIENCE * float(self.progress["gain"]) >= objective

    def tighten(self, tolerance: float) -> None:
        """Let a fit that has converged go on, if `tolerance` is smaller than its own."""
        progress, wanted = self.progress, tolerance * self.table.weight
        if wanted < progress["tolerance"]:
            progress["tolerance"], progress["quiet_cycles"] = wanted, 0
            if self.converged:
                progress["status"] = records.PAUSED

    def summary(self, used: bool = False) -> Start:
        """The groups that the last pass found or, if `used`, that the components were made from."""
        families = self.arrays(used)
        weights = families[0][1].counts / self.table.weight
        start = bare_start(weights[:-1], self.table.columns, weights[-1])
        for family, arrays in families:
            start = family.read_summary(arrays, start, self._setting)
        return start

    def density(self) -> Density:
        """What the last pass scored rows by. A variational fit's responsibilities are q(Z)."""
        return Density(self._product, self._parameters[self._best], self.table.centre, None)

    def mixture(self) -> Mixture:
        table, progress, families = self.table, self.progress, self.arrays(used=True)
        counts = families[0][1].counts
        weights = counts / (counts.sum() or 1)
        model = bare_start(weights[:-1], table.columns, float(weights[-1]))
        for family, arrays in families:
            model = family.read_parameters(arrays, model, self._setting)
        reported = progress["objective" if self._setting.priors else "log_likelihood"]
        return mixture_from(
            self.spec,
            model,
            noise_box=table.box if self.spec.noise else None,
            resolution=table.resolution if table.is_rounded else None,
            log_likelihood=float(reported) if progress["steps"] else math.nan,
            n_rows=table.weight,
            entropy=float(progress["entropy"]),
            classification_entropy=float(progress["classification_entropy"]),
            n_steps=max(int(progress["steps"]) - 1, 0),
            converged=self.converged,
            failure=self.failure,
        )


def run(fits: Sequence[EMRun], most_steps: int = MOST_STEPS) -> None:
    """Take fits of one table on until each stops, or has made `most_steps` steps in all."""
    for fit in fits:
        fit._search[0]["most_steps"] = most_steps
    if all(fit.table.in_one_block for fit in fits):
        thread_map(EMRun._run_on_one_block, fits)
        return
    while fits := [fit for fit in fits if fit._has_round()]:
        _run_in_step([(fit, index) for fit in fits for index in range(len(fit._runs))])


def _run_in_step(running: list[tuple[EMRun, int]]) -> None:
    """One pass over the blocks serves every start, of every fit, that is still running."""
    table = running[0][0].table
    noise = any(fit.spec.noise for fit, _ in running)
    threaded = table.n_measurements**3 > THREAD_WORK  # for the M-steps

    def needs_pass(each: tuple[EMRun, int]) -> bool:
        fit, index = each
        return fit._advance(index, NO_BATCHES, fit._work)

    while running := list(compress(running, thread_map(needs_pass, running, threaded))):
        models = [(fit._product, fit._parameters[index]) for fit, index in running]
        gathered = table.reduce(functools.partial(_gather, models), noise)
        for fit, index in running:
            size = fit._summaries.shape[-1]
            fit._summaries[index, PRESENT], gathered = gathered[:size], gathered[size:]


def _gather(models: list[tuple[Product, np.ndarray]], batches: Batches) -> np.ndarray:
    """The statistics of one block under each model, end to end."""
    gathered = [product.new_statistics() for product, _ in models]
    for (product, parameters), statistics in zip(models, gathered, strict=True):
        blocks = product.blocks(GATHERING, batches.incomplete)
        accumulate_block(blocks, parameters, statistics, product.new_work(), batches)
    return gathered[0] if len(gathered) == 1 else np.concatenate(gathered)
