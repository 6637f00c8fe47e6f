"""`validate`: check the request, make the folds, and fit every setting on each."""

import itertools
import warnings
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from clustervet.checks.cross_validation import fold_masks
from clustervet.checks.refitting import Refitter, takes_categories
from clustervet.checks.scoring import SIGNS, Outcome, lacks_density
from clustervet.checks.validation.folds import MemoryFold, StreamedFold
from clustervet.checks.validation.records import Setup, Validation, summarise
from clustervet.errors import InputError
from clustervet.rows.base import Rows
from clustervet.rows.folds import shuffled_order
from clustervet.rows.memory import ArrayRows
from clustervet.rows.pool import thread_map

_FEWEST_ROWS = 10


def run_validation(
    refitter: Refitter,
    grid: Any,
    folds: int,
    test: Any,
    scores: str | Iterable[str] | None,
    seed: int,
    sample_size: int,
) -> Validation:
    """The record behind `clustervet.validate`, which describes the arguments."""
    settings, scores = _settings(grid, refitter), _scores(scores, refitter.final_step)
    _require_usable(refitter, settings, scores, folds, test, sample_size)
    rows, model = refitter.rows, refitter.final_step
    held_out = None if test is None or isinstance(test, Real) else refitter.matching_rows(test)
    stored = not isinstance(rows, ArrayRows) or isinstance(rows.values.base, np.memmap)
    is_ours = type(refitter.estimator).__module__.startswith("clustervet.")
    fits_rows = is_ours and not takes_categories(model)
    splits: list[Any]
    if stored and rows.n_rows > sample_size and fits_rows and scores == ["log_likelihood"]:
        splits = _streamed_folds(rows, held_out, folds, test, seed)
        size = rows.n_rows
        run: Any = map  # each fit has the threads to itself
    else:
        # A method with no rule for new rows compares all pairs, as a rule.
        whole = not stored and (hasattr(model, "predict") or "log_likelihood" in scores)
        size = rows.n_rows if whole else min(sample_size, rows.n_rows)
        splits = _memory_folds(
            rows.sample(size, seed).values,
            held_out,
            folds,
            test,
            sample_size,
            seed,
            refitter.is_discrete,
        )
        run = thread_map

    def outcome(task: tuple[dict[str, Any], Any]) -> Outcome:
        try:
            return task[1].outcome(refitter, task[0], scores)
        except (ValueError, ArithmeticError) as error:
            return Outcome({}, {}, problem=str(error).partition("\n")[0])

    with warnings.catch_warnings():  # scikit-learn edits the filters, which threads could leak
        found = list(run(outcome, itertools.product(settings, splits)))
    by_setting = [found[first : first + len(splits)] for first in range(0, len(found), len(splits))]
    in_pipeline = refitter.estimator is not refitter.final_step
    setup = Setup(rows.n_rows, size, sample_size, in_pipeline, lacks_density(model))
    return summarise(settings, by_setting, scores, setup)


def _settings(grid: Any, refitter: Refitter) -> list[dict[str, Any]]:
    """Every combination, in the grid's order. A bare name in a pipeline means its last step's."""
    settings = []
    for part in grid if isinstance(grid, list | tuple) else [grid]:
        if not isinstance(part, Mapping) or not part:
            raise InputError(
                'The grid must name parameters, as {"n_components": range(1, 9)} does.'
            )
        names, options = [refitter.full_name(name) for name in part], []
        for name, values in part.items():
            single = isinstance(values, str) or not isinstance(values, Iterable)
            options.append([values] if single else list(values))
            if not options[-1]:
                raise InputError(f"The grid gives no values for {name}.")
        for values in itertools.product(*options):
            plain = (value.item() if isinstance(value, np.generic) else value for value in values)
            settings.append(dict(zip(names, plain, strict=True)))
    if not settings:
        raise InputError("The grid is empty.")
    return settings


def _scores(wanted: str | Iterable[str] | None, model: Any) -> list[str]:
    probabilistic = hasattr(model, "score_samples")
    if wanted is None:
        wanted = ["log_likelihood"] if probabilistic else ["silhouette", "davies_bouldin"]
    scores = [wanted] if isinstance(wanted, str) else list(dict.fromkeys(wanted))
    if not scores or not set(scores) <= set(SIGNS):
        raise InputError(f"scores must be among {', '.join(SIGNS)}, not {scores}.")
    if "log_likelihood" in scores and not probabilistic:
        raise InputError(f"{type(model).__name__} has no likelihood: it lacks `score_samples`.")
    if scores != ["log_likelihood"] and takes_categories(model):
        raise InputError("Categories have no distances: score latent classes by log_likelihood.")
    if scores != ["log_likelihood"] and not hasattr(model, "fit_predict"):
        raise InputError(f"{type(model).__name__} is not a clusterer: it lacks `fit_predict`.")
    return scores


def _require_usable(
    refitter: Refitter,
    settings: list[dict[str, Any]],
    scores: list[str],
    folds: int,
    test: Any,
    sample_size: int,
) -> None:
    if not isinstance(folds, Integral) or folds < 2:
        raise InputError(f"folds must be 2 or more, not {folds!r}. For one split, pass test=0.3.")
    if isinstance(test, Real) and not 0 < float(test) < 1:
        raise InputError(f"test must be a share between 0 and 1, or a table, not {test}.")
    if (n_rows := min(refitter.rows.n_rows, sample_size)) < _FEWEST_ROWS:
        raise InputError(f"Validation needs at least {_FEWEST_ROWS} rows, and has {n_rows}.")
    model = refitter.final_step
    if any("precomputed" in str(getattr(model, name, "")) for name in ("metric", "affinity")):
        raise InputError("Held-out rows need coordinates: pass the table, not its distances.")
    earlier = {name for setting in settings for name in setting if refitter.is_before_model(name)}
    if earlier and "log_likelihood" in scores:
        raise InputError(
            f"The grid varies {min(earlier)}, which changes the units of the likelihood, so its "
            'values cannot be compared. Vary only the model, or pass scores="silhouette".'
        )


def _memory_folds(
    X: np.ndarray,
    held_out: Rows | None,
    folds: int,
    test: Any,
    sample_size: int,
    seed: int,
    discrete: bool,
) -> list[MemoryFold]:
    if held_out is not None:
        extra = held_out.sample(max(len(X), sample_size), seed).values
        masks, X = [np.arange(len(X) + len(extra)) >= len(X)], np.concatenate([X, extra])
    else:
        X = X[shuffled_order(X, seed)]  # so that no fit depends on the order of the rows
        masks = fold_masks(X, folds if test is None else test, seed, discrete=discrete)
    most_scored = sample_size // len(masks)
    return [MemoryFold(X, mask, most_scored, len(masks) == 1, seed, discrete) for mask in masks]


def _streamed_folds(
    rows: Rows, held_out: Rows | None, folds: int, test: Any, seed: int
) -> list[StreamedFold]:
    if held_out is not None:
        return [StreamedFold(rows, held_out, seed)]
    cuts = np.linspace(0, 1, folds + 1) if test is None else [0, test]
    return [StreamedFold.of(rows, low, high, seed) for low, high in itertools.pairwise(cuts)]
