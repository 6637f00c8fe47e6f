"""The predictive check of a scikit-learn estimator, or of a pipeline that ends in one."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clustervet.checks.predictive.core import check_model, checked_sample
from clustervet.checks.predictive.mixtures import check_mixture
from clustervet.checks.predictive.records import PredictiveCheck
from clustervet.checks.refitting import Refitter, Transform, fitted, takes_categories
from clustervet.errors import InputError
from clustervet.mixture.table import FitTable
from clustervet.prepare.rounding import find_resolution
from clustervet.prepare.typed import read_typed

# Rounding finer than this many deviations is a matter of record keeping, and no fault of a model.
_FINE_STEP = 1 / 3
_MOST_DRAWS = 20  # of a variational fit's parameters, in one simulated table
_DRAWN_COLUMNS = 600  # draws times columns: a draw is costly in many columns


def check_estimator(
    estimator: Any, data: Any, seed: int, resolution: Any, sample_size: int
) -> PredictiveCheck:
    """The record behind `clustervet.predictive_check`, which describes the arguments."""
    refitter = Refitter(estimator, data, seed)
    if not hasattr(refitter.final_step, "sample"):
        raise InputError(
            f"{type(refitter.final_step).__name__} cannot simulate rows: a predictive check needs "
            "a model with a `sample` method. To vet a hard clustering, use `clustervet.check`."
        )
    X, n_rows = checked_sample(refitter.rows, sample_size, seed), refitter.rows.n_rows
    if takes_categories(estimator):
        return replace(_check_latent_classes(refitter, X, seed), rows=n_rows)
    transform, _, seen = refitter.prepare(X, {})
    if not _can_undo(transform, seen, X):
        # Simulated rows cannot be brought back to the user's units, so meet them in the model's.
        X, resolution = seen, None
        refitter = Refitter(refitter.final_step, X, seed)
        refitter.names = [f"transformed {name}" for name in refitter.names]

    def fit(train: np.ndarray) -> _Sampler:
        transform, model, seen = refitter.prepare(train, {})
        if _is_variational(model):
            # Count each row twice, so that the prior weighs what it does against the whole table.
            seen = np.repeat(seen, 2, axis=0)
        return _Sampler(transform, fitted(model, seen))

    def assign(rows: np.ndarray) -> np.ndarray:
        # Simulated cells go back within the real range, and are filled in, so any step takes them.
        complete = rows if np.isnan(X).any() else np.where(np.isnan(rows), X.mean(axis=0), rows)
        return whole().assign(complete.clip(np.nanmin(X, axis=0), np.nanmax(X, axis=0)))

    whole = functools.cache(lambda: fit(X))  # only a misfit needs it
    found = check_model(
        fit,
        X,
        refitter.names,
        resolution=_steps(X, resolution),
        assign=assign if hasattr(refitter.final_step, "predict") else None,
        seed=seed,
        sample_size=len(X),
    )
    return replace(found, rows=n_rows)


def _check_latent_classes(refitter: Refitter, X: np.ndarray, seed: int) -> PredictiveCheck:
    model = fitted(refitter.configured({}), X)
    mixture, columns = model.mixture_, model.mixture_.column_types
    table = FitTable(
        read_typed(model.schema_, X).sample(len(X)).values,  # in the fit's own codes
        resolution=mixture.resolution,
        types=columns.types,
        n_levels=columns.n_levels,
        pseudo_count=model.pseudo_count,
    )
    return check_mixture(table, mixture, refitter.names, seed, len(X))


class _Sampler(NamedTuple):
    transform: Transform
    model: Any

    def assign(self, rows: np.ndarray) -> np.ndarray:
        return self.model.predict(self.transform.apply(rows))

    def simulate(self, n: int, rng: np.random.Generator) -> np.ndarray:
        model = self.model
        if hasattr(model, "simulate"):  # a variational fit draws new parameters at each call
            draws = np.clip(_DRAWN_COLUMNS // model.n_features_in_, 2, _MOST_DRAWS)
            parts = np.array_split(np.arange(n), min(n, draws) if _is_variational(model) else 1)
            rows = np.concatenate([model.simulate(len(part), rng) for part in parts])
        else:  # scikit-learn repeats its draws for one `random_state`, and sorts them by component
            model.random_state = int(rng.integers(2**31))
            drawn = model.sample(n)
            rows = np.asarray(drawn[0] if isinstance(drawn, tuple) else drawn)
        return self.transform.undo(rng.permutation(rows))


def _is_variational(model: Any) -> bool:
    return hasattr(model, "mean_precision_prior")


def _can_undo(transform: Transform, seen: np.ndarray, X: np.ndarray) -> bool:
    if not transform.has_inverse:
        return False
    restored = transform.undo(seen)
    tolerance = 1e-6 * (np.nanstd(X, axis=0) + 1e-6 * np.nanmax(np.abs(X), axis=0))
    return restored.shape == X.shape and bool(
        ((np.abs(restored - X) <= tolerance) | np.isnan(X)).all()
    )


def _steps(X: np.ndarray, resolution: Any) -> np.ndarray:
    if resolution is None:
        steps = find_resolution(X).steps
        return np.where(steps < _FINE_STEP * np.nanstd(X, axis=0), steps, 0.0)
    steps = np.asarray(resolution, dtype=np.float64)
    if steps.shape not in ((), X.shape[1:]) or not (np.isfinite(steps) & (steps >= 0)).all():
        raise InputError(f"resolution must be one step, or {X.shape[1]}, each zero or more.")
    return np.broadcast_to(steps, X.shape[1])
