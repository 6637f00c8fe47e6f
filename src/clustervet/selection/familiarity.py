"""Whether new rows look like the ones that a model was fitted to: one by one, and as a batch."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from clustervet.prepare.cleaning import clean, unseen_levels, wild_cells
from clustervet.rows.base import usable_rows
from clustervet.selection.model import Model
from clustervet.tables.schema import Schema

# A batch has drifted when a share of its rows has moved by more than chance allows, at this level
# over all the comparisons, and by enough to matter.
_FALSE_ALARMS = 0.001
_SMALLEST_SHIFT = 0.1
_SMALLEST_RISE_IN_UNFAMILIAR = 0.02
_LEVELS = np.linspace(0.1, 0.9, 9)


class DriftWarning(UserWarning):
    """A batch of new rows differs from the rows that the model was fitted to."""


class Change(NamedTuple):
    """A share of the rows, among the fitted ones and in the batch."""

    which: int  # of the column; or of the group, with -1 for noise
    before: float
    now: float


@dataclass(frozen=True)
class Changes:
    """How a batch differs from the fitted rows, the largest change of each kind first."""

    unfamiliar: Change | None = None
    moved: tuple[int, ...] = ()  # columns
    # Of the first of those that holds numbers: its index, and its deciles before and now.
    deciles: tuple[int, np.ndarray, np.ndarray] | None = None
    emptier: tuple[Change, ...] = ()
    resized: tuple[Change, ...] = ()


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

    def exclude(self, schema: Schema, values: np.ndarray, log_density: np.ndarray) -> np.ndarray:
        cleaned = clean(schema, values)
        outside = (cleaned < self.lowest) | (cleaned > self.highest) | wild_cells(schema, values)
        is_odd = outside.any(axis=1) | unseen_levels(schema, values)
        return is_odd | ~(log_density >= self.log_density) | ~usable_rows(cleaned)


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
        schema = model.schema
        values = values[usable_rows(values)]
        log_density, labels = model.log_density(values), model.assign(values)[0]
        cleaned, compared = clean(schema, values), _comparable(schema, values)
        is_usable = usable_rows(cleaned)
        limits = Limits.around(cleaned[is_usable], log_density[is_usable], labels[is_usable])
        cells = np.count_nonzero(~np.isnan(compared), axis=0)
        places = (_LEVELS[:, None] * np.maximum(cells - 1, 0)).round().astype(int)
        deciles = np.take_along_axis(np.sort(compared, axis=0), places, axis=0)
        for j in np.flatnonzero(schema.is_coded):  # true deciles would all be the commonest level
            deciles[:, j] = np.floor(_LEVELS * (schema.columns[j].n_levels - 1))
        return cls(
            limits,
            len(values),
            float(limits.exclude(schema, values, log_density).mean()),
            _group_shares(labels, model.k),
            cells,
            deciles,
            _shares_below(compared, deciles),
        )

    def unfamiliar(self, model: Model, values: np.ndarray) -> np.ndarray:
        """For each row, whether the fitted rows hold next to nothing like it."""
        return self.limits.exclude(model.schema, values, model.log_density(values))

    def changes(self, model: Model, values: np.ndarray) -> Changes:
        """Compare a sample of a batch with the fitted rows."""
        values = values[usable_rows(values)]
        if not len(values):
            return Changes()
        comparisons = self.deciles.size + len(self.cells) + len(self.group_shares) + 1
        bar = -NormalDist().inv_cdf(_FALSE_ALARMS / (2 * comparisons))

        def shift(before: Any, now: Any) -> np.ndarray:
            return _sure_shift(before, self.rows, now, len(values), bar)

        odd = Change(0, self.unfamiliar_share, float(self.unfamiliar(model, values).mean()))
        compared = _comparable(model.schema, values)
        cells = np.count_nonzero(~np.isnan(compared), axis=0)
        below = _shares_below(compared, self.deciles)
        shifts = np.abs(_sure_shift(self.shares_below, self.cells, below, cells, bar))
        moved = _largest_first(shifts.max(axis=0))
        deciles = (
            (j, self.deciles[:, j], np.nanquantile(compared[:, j], _LEVELS))
            for j in moved
            if not model.schema.is_coded[j]
        )
        was_empty, is_empty = 1 - self.cells / self.rows, 1 - cells / len(values)
        was, now = self.group_shares, _group_shares(model.assign(values)[0], model.k)
        return Changes(
            odd if shift(odd.before, odd.now) >= _SMALLEST_RISE_IN_UNFAMILIAR else None,
            tuple(moved),
            next(deciles, None),
            tuple(
                Change(j, was_empty[j], is_empty[j])
                for j in _largest_first(shift(was_empty, is_empty))
            ),
            tuple(Change(g - 1, was[g], now[g]) for g in _largest_first(np.abs(shift(was, now)))),
        )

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


def _comparable(schema: Schema, values: np.ndarray) -> np.ndarray:
    """Clean cells, with the wild ones put back: a batch in other units has moved, not emptied."""
    return np.where(wild_cells(schema, values), values, clean(schema, values))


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
