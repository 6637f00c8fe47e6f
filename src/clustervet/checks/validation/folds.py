"""Fitting and scoring one setting on one fold: held in memory, or streamed."""

import functools
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from clustervet.checks.refitting import Refitter, fitted
from clustervet.checks.scoring import (
    Outcome,
    Units,
    davies_bouldin,
    jackknifed,
    log_densities,
    mixture_size,
    silhouettes,
)
from clustervet.checks.validation.assigning import (
    distance_of,
    is_plain_dbscan,
    labels_of,
)
from clustervet.errors import InputError
from clustervet.graph.dbscan import DensityTree
from clustervet.rows.base import Block, Result, Rows, sample_positions
from clustervet.rows.folds import content_keys, scramble

_MOST_TRAINING_ROWS_SCORED = 2000  # by the quadratic scores: that curve is only for the eye
_STREAMED_UNITS = 1000


class MemoryFold:
    """The rows of `X`, split by the mask `held_out`.

    The quadratic scores see at most `most_scored` held-out rows. `alone` is for a single split,
    where no other fold can show an index's error. Equal rows of a `discrete` table are not copies.
    """

    def __init__(
        self,
        X: np.ndarray,
        held_out: np.ndarray,
        most_scored: int,
        alone: bool,
        seed: int,
        discrete: bool,
    ) -> None:
        self._X, self._held_out, self._alone = X, held_out, alone
        keys = np.flatnonzero(held_out) if discrete else content_keys(X[held_out])
        self._units = np.unique(keys, return_inverse=True)[1]  # copies share one
        self._scored = sample_positions(len(self._units), most_scored, seed)
        self._shown = sample_positions(len(X) - len(self._units), _MOST_TRAINING_ROWS_SCORED, seed)
        self._trees: dict[tuple[int, int], DensityTree] = {}

    def outcome(self, refitter: Refitter, setting: dict[str, Any], scores: list[str]) -> Outcome:
        transform, model, train = refitter.prepare(self._X[~self._held_out], setting)
        test = transform.apply(self._X[self._held_out])
        found = Outcome({}, {}, noise=0.0)
        if not is_plain_dbscan(model):
            _require_sound(fitted(model, train))
        if "log_likelihood" in scores:
            found.held_out["log_likelihood"] = Units.of(log_densities(model, test), self._units)
            found.training["log_likelihood"] = float(log_densities(model, train).mean())
            clusters, complexity = mixture_size(model)
            found = found._replace(clusters=clusters, complexity=complexity)
        if scores == ["log_likelihood"]:
            return found
        labels, test_labels = self._labels(model, train, test)
        if "log_likelihood" not in scores:
            clusters = int(np.count_nonzero(np.bincount(labels[labels >= 0])))
            found = found._replace(clusters=clusters, complexity=clusters)
        found = found._replace(noise=float(np.mean(test_labels < 0)))
        try:
            self._add_geometry(found, scores, model, (train, labels), (test, test_labels))
        except InputError as error:
            return found._replace(problem=str(error))
        return found

    def _labels(self, model: Any, train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, ...]:
        if not is_plain_dbscan(model):
            return labels_of(model, train, test)
        eps, fewest = model.eps, model.min_samples
        if not (isinstance(eps, Real) and isinstance(fewest, Integral)):
            raise InputError("DBSCAN needs a number for eps, and a whole one for min_samples.")
        if min(float(eps), int(fewest)) <= 0:
            raise InputError("DBSCAN needs eps and min_samples above 0.")
        if not (np.isfinite(train).all() and np.isfinite(test).all()):
            raise InputError("DBSCAN cannot take missing or infinite values.")
        key = int(fewest), hash(train.tobytes())  # a pipeline's steps may vary over the grid
        if key not in self._trees:
            self._trees[key] = DensityTree(train, int(fewest))
        return self._trees[key].labels(float(eps), test)

    def _add_geometry(
        self,
        found: Outcome,
        scores: list[str],
        model: Any,
        train: tuple[np.ndarray, np.ndarray],
        test: tuple[np.ndarray, np.ndarray],
    ) -> None:
        if "silhouette" in scores:
            distance = distance_of(model)
            widths = silhouettes(test[0][self._scored], test[1][self._scored], **distance)
            found.held_out["silhouette"] = Units.of(widths, self._units[self._scored])
            widths = silhouettes(train[0][self._shown], train[1][self._shown], **distance)
            found.training["silhouette"] = float(widths.mean())
        if "davies_bouldin" in scores:
            found.held_out["davies_bouldin"] = (
                jackknifed(davies_bouldin, *test, self._units)
                if self._alone
                else Units(np.array([davies_bouldin(*test)]), np.array([len(self._units)]))
            )
            found.training["davies_bouldin"] = davies_bouldin(*train)


class StreamedFold:
    """Likelihood alone, for a mixture that fits `Rows`. No more than a block is ever in memory."""

    def __init__(self, train: Rows, test: Rows, seed: int) -> None:
        self._train, self._test, self._seed = train, test, seed

    @classmethod
    def of(cls, rows: Rows, low: float, high: float, seed: int) -> "StreamedFold":
        """Holds out the rows whose hash, as a share of its range, is from `low` up to `high`."""
        chosen = functools.partial(_hashed_within, low, high, seed)
        counts = np.array(list(rows.map(functools.partial(_count_chosen, chosen))))
        starts, sizes, held_out = counts.T
        if held_out.sum() in (0, rows.n_rows):
            raise InputError("The table has too few distinct rows to hold some out.")
        train = _SomeRows(rows, chosen, False, starts, sizes - held_out)
        return cls(train, _SomeRows(rows, chosen, True, starts, held_out), seed)

    def outcome(self, refitter: Refitter, setting: dict[str, Any], scores: list[str]) -> Outcome:
        model = _require_sound(fitted(refitter.configured(setting), self._train))
        sums, counts = self._test.reduce(functools.partial(_unit_totals, model, self._seed))
        held_out = {"log_likelihood": Units(sums / np.maximum(counts, 1), counts)}
        training = {"log_likelihood": float(model.score(self._train))}
        return Outcome(held_out, training, *mixture_size(model), 0.0)


def _require_sound(model: Any) -> Any:
    """A mixture that was rescued by a variance floor is not the setting that was asked for."""
    if failure := getattr(model, "failure_", None):
        raise InputError(f"The fit is degenerate: {failure}.")
    return model


class _SomeRows(Rows):
    """The rows of `source` for which `chosen` is `wanted`: `sizes` of the blocks at `starts`."""

    def __init__(
        self,
        source: Rows,
        chosen: Callable[[np.ndarray], np.ndarray],
        wanted: bool,
        starts: np.ndarray,
        sizes: np.ndarray,
    ) -> None:
        self.n_rows, self.n_columns = int(sizes.sum()), source.n_columns
        new_starts = dict(zip(starts.tolist(), (np.cumsum(sizes) - sizes).tolist(), strict=True))
        self._source, self._rule = source, (chosen, wanted, new_starts)

    def map(self, function: Callable[[Block], Result]) -> Iterable[Result]:
        return self._source.map(functools.partial(_on_some, self._rule, function))


def _on_some(rule: tuple[Any, ...], function: Callable[[Block], Result], block: Block) -> Result:
    chosen, wanted, new_starts = rule
    kept = block.values.compress(chosen(block.values) == wanted, axis=0)
    return function(Block(kept, None, new_starts[block.start]))


def _hashed_within(low: float, high: float, seed: int, values: np.ndarray) -> np.ndarray:
    shares = (scramble(content_keys(values), seed) >> np.uint64(11)) / 2**53
    return (low <= shares) & (shares < high)


def _count_chosen(chosen: Callable[[np.ndarray], np.ndarray], block: Block) -> tuple[int, ...]:
    return block.start, len(block.values), int(chosen(block.values).sum())


def _unit_totals(model: Any, seed: int, block: Block) -> np.ndarray:
    """Summed log-densities and counts, (2, units). A hash gives all copies of a row one unit."""
    units = (scramble(content_keys(block.values), seed) % _STREAMED_UNITS).astype(np.int64)
    densities = model.score_samples(block.values) if len(units) else np.empty(0)
    return np.array([np.bincount(units, weights, _STREAMED_UNITS) for weights in (densities, None)])
