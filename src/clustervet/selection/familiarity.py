"""Whether new rows look like the ones that a model was fitted to: one by one, and as a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from clustervet.phrasing import counted, figure, listed, percent
from clustervet.rows.base import usable_rows
from clustervet.selection.model import Model

# A batch has drifted when a share of its rows has moved by more than chance allows, at this level
# over all the comparisons, and by enough to matter.
_FALSE_ALARMS = 0.001
_SMALLEST_SHIFT = 0.1
_SMALLEST_RISE_IN_UNFAMILIAR = 0.02
_LEVELS = np.linspace(0.1, 0.9, 9)
_MEDIAN = 4  # its place among the levels


class DriftWarning(UserWarning):
    """A batch of new rows differs from the rows that the model was fitted to."""


@dataclass(frozen=True)
class Drift:
    """How a batch differs from the fitted rows. It is false when it doesn't."""

    findings: list[str]

    def __bool__(self) -> bool:
        return bool(self.findings)

    @property
    def summary(self) -> str:
        relation = "have drifted from" if self else "look like"
        return f"These rows {relation} the ones that the model was fitted to."

    def __str__(self) -> str:
        return " ".join([self.summary, *self.findings])


@dataclass(frozen=True)
class Limits:
    """Where familiar rows lie."""

    log_density: float
    lowest: np.ndarray  # (columns,)
    highest: np.ndarray  # (columns,)

    @classmethod
    def around(cls, values: np.ndarray, log_density: np.ndarray, labels: np.ndarray) -> "Limits":
        """As far again beyond the fitted rows as those reach, so that fresh rows rarely fall out.

        A model that reduces or bounds its columns cannot see every wild cell: hence the box.
        """
        scored = np.isfinite(log_density)
        log_density, labels = log_density[scored], labels[scored]
        groups, codes = np.unique(labels, return_inverse=True)
        medians = np.array([np.median(log_density[labels == group]) for group in groups])
        # Measured from the sparsest group, lest a rare one count as unfamiliar.
        sparsest = medians[groups >= min(groups[-1], 0)].min()
        fall = np.quantile(medians[codes] - log_density, 0.99)
        lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
        reach = highest - lowest
        return cls(float(sparsest - 2 * fall), lowest - reach, highest + reach)

    def exclude(self, values: np.ndarray, log_density: np.ndarray) -> np.ndarray:
        outside = ((values < self.lowest) | (values > self.highest)).any(axis=1)
        return outside | ~(log_density >= self.log_density) | ~usable_rows(values)


@dataclass(frozen=True)
class Familiarity:
    """A summary of the fitted rows, against which new ones are judged. It holds none of them."""

    limits: Limits
    rows: int
    unfamiliar_share: float
    group_shares: np.ndarray  # (k + 1,) noise first
    cells: np.ndarray  # (columns,) how many were not missing
    deciles: np.ndarray  # (levels, columns)
    shares_below: np.ndarray  # (levels, columns) at or below each decile: ties make it differ

    @classmethod
    def learn(cls, model: Model, values: np.ndarray) -> "Familiarity":
        """From a sample of the fitted rows, shape (rows, columns)."""
        values = values[usable_rows(values)]
        log_density, labels = model.log_density(values), model.assign(values)[0]
        limits = Limits.around(values, log_density, labels)
        cells = np.count_nonzero(~np.isnan(values), axis=0)
        places = (_LEVELS[:, None] * np.maximum(cells - 1, 0)).round().astype(int)
        deciles = np.take_along_axis(np.sort(values, axis=0), places, axis=0)
        return cls(
            limits,
            len(values),
            float(limits.exclude(values, log_density).mean()),
            _group_shares(labels, model.k),
            cells,
            deciles,
            _shares_below(values, deciles),
        )

    def unfamiliar(self, model: Model, values: np.ndarray) -> np.ndarray:
        """For each row, whether the fitted rows hold next to nothing like it."""
        return self.limits.exclude(values, model.log_density(values))

    def drift(
        self, model: Model, values: np.ndarray, columns: Sequence[str], groups: Sequence[str]
    ) -> Drift:
        """Compare a sample of a batch with the fitted rows."""
        values = values[usable_rows(values)]
        if not len(values):
            return Drift([])
        comparisons = self.deciles.size + len(columns) + len(self.group_shares) + 1
        bar = -NormalDist().inv_cdf(_FALSE_ALARMS / (2 * comparisons))
        findings = [
            self._more_unfamiliar(model, values, bar),
            self._moved_columns(values, columns, bar),
            self._emptier_columns(values, columns, bar),
            self._resized_groups(model, values, groups, bar),
        ]
        return Drift([finding for finding in findings if finding])

    def to_dict(self) -> dict[str, Any]:
        return {
            "limits": {
                "log_density": self.limits.log_density,
                "lowest": self.limits.lowest.tolist(),
                "highest": self.limits.highest.tolist(),
            },
            "rows": self.rows,
            "unfamiliar_share": self.unfamiliar_share,
            "group_shares": self.group_shares.tolist(),
            "cells": self.cells.tolist(),
            "deciles": self.deciles.tolist(),
            "shares_below": self.shares_below.tolist(),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any], k: int, n_columns: int) -> "Familiarity":
        def array(values: Any, *shape: int) -> np.ndarray:
            return np.array(values, dtype=np.float64).reshape(shape)

        limits = saved["limits"]
        return cls(
            Limits(
                float(limits["log_density"]),
                array(limits["lowest"], n_columns),
                array(limits["highest"], n_columns),
            ),
            int(saved["rows"]),
            float(saved["unfamiliar_share"]),
            array(saved["group_shares"], k + 1),
            array(saved["cells"], n_columns).astype(int),
            array(saved["deciles"], len(_LEVELS), n_columns),
            array(saved["shares_below"], len(_LEVELS), n_columns),
        )

    def _more_unfamiliar(self, model: Model, values: np.ndarray, bar: float) -> str | None:
        before, now = self.unfamiliar_share, self.unfamiliar(model, values).mean()
        shift = _sure_shift(before, self.rows, now, len(values), bar)
        if shift < _SMALLEST_RISE_IN_UNFAMILIAR:
            return None
        return f"{percent(now)} of them are unfamiliar, against {percent(before)} then."

    def _moved_columns(self, values: np.ndarray, columns: Sequence[str], bar: float) -> str | None:
        cells = np.count_nonzero(~np.isnan(values), axis=0)
        now = _shares_below(values, self.deciles)
        shifts = np.abs(_sure_shift(self.shares_below, self.cells, now, cells, bar)).max(axis=0)
        moved = _largest_first(shifts)
        if not moved:
            return None
        deciles = self.deciles[:, moved[0]]
        spread = deciles[-1] - deciles[0]
        current = np.nanquantile(values[:, moved[0]], _LEVELS)
        was, is_now = (
            f"{figure(d[_MEDIAN], spread)} (mostly {figure(d[0], spread)} to "
            f"{figure(d[-1], spread)})"
            for d in (deciles, current)
        )
        return (
            f"{counted(len(moved), 'column')} moved: {listed([columns[i] for i in moved])}. "
            f"The median of {columns[moved[0]]} was {was} and is now {is_now}."
        )

    def _emptier_columns(
        self, values: np.ndarray, columns: Sequence[str], bar: float
    ) -> str | None:
        before, now = 1 - self.cells / self.rows, np.isnan(values).mean(axis=0)
        emptier = _largest_first(_sure_shift(before, self.rows, now, len(values), bar))
        if not emptier:
            return None
        changes = [f"{columns[i]} ({percent(before[i])} to {percent(now[i])})" for i in emptier]
        return f"More cells are missing in {listed(changes, 3)}."

    def _resized_groups(
        self, model: Model, values: np.ndarray, groups: Sequence[str], bar: float
    ) -> str | None:
        before, now = self.group_shares, _group_shares(model.assign(values)[0], model.k)
        resized = _largest_first(np.abs(_sure_shift(before, self.rows, now, len(values), bar)))
        if not resized:
            return None
        names = ["noise", *(f"group {name}" for name in groups)]
        changes = [f"{names[i]} from {percent(before[i])} to {percent(now[i])}" for i in resized]
        return f"Shares changed: {listed(changes, 4)}."


def _group_shares(labels: np.ndarray, k: int) -> np.ndarray:
    return np.bincount(labels + 1, minlength=k + 1) / len(labels)


def _shares_below(values: np.ndarray, deciles: np.ndarray) -> np.ndarray:
    cells = np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1)
    return np.array([np.count_nonzero(values <= decile, axis=0) for decile in deciles]) / cells


def _sure_shift(before: Any, n_before: Any, now: Any, n_now: Any, bar: float) -> np.ndarray:
    """`now − before` for shares that differ by `bar` standard errors, else 0.

    The test is the likelihood ratio of two binomials, which stays fair to a handful of rows.
    """
    pooled = (before * n_before + now * n_now) / np.maximum(n_before + n_now, 1)
    deviance = 2 * (n_before * _divergence(before, pooled) + n_now * _divergence(now, pooled))
    return np.where(deviance > bar**2, now - before, 0.0)


def _divergence(share: Any, expected: Any) -> np.ndarray:
    share, expected = (np.clip(p, 1e-12, 1 - 1e-12) for p in (share, expected))
    return share * np.log(share / expected) + (1 - share) * np.log((1 - share) / (1 - expected))


def _largest_first(shifts: np.ndarray) -> list[int]:
    return [int(i) for i in np.argsort(-shifts, kind="stable") if shifts[i] >= _SMALLEST_SHIFT]
