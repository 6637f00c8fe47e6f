"""Cross-validation: the folds, each model's held-out scores, and their paired standard errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clustervet.checks.uncertainty import Estimate
from clustervet.rows.folds import fold_numbers, held_out_mask

# ScoreFold(held_out) fits every model to the rows outside the mask `held_out` (n,). It returns each
# model's score for each row inside it, or None for a model that could not be fitted.
ScoreFold = Callable[[np.ndarray], Sequence[np.ndarray | None]]


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """The scores of several models on the same units: rows, sets of copies, or whole folds."""

    scores: np.ndarray  # (models, units), NaN for a model that failed
    weights: np.ndarray  # (units,)
    counts: np.ndarray | None = None  # the independent rows that a unit stands for, if not one

    @cached_property
    def means(self) -> list[Estimate]:
        return self._estimates(self.scores)

    def best(self, sign: int = 1) -> int:
        """The model with the highest mean or, if `sign` is −1, the lowest."""
        values = sign * np.array([mean.value for mean in self.means])
        return int(np.argsort(-values, kind="stable")[0])  # NaN sorts last

    def differences(self, reference: int) -> list[Estimate]:
        """Each model's mean less that of `reference`. Pairing cancels what both find hard."""
        with np.errstate(invalid="ignore"):  # an infinite score has no difference from itself
            return self._estimates(self.scores - self.scores[reference])

    def _estimates(self, scores: np.ndarray) -> list[Estimate]:
        used = self.weights > 0
        scores, shares = scores[:, used], self.weights[used] / self.weights.sum()
        counts = np.ones(len(shares)) if self.counts is None else self.counts[used]
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            means = scores @ shares
            variances = np.square(scores - means[:, None]) @ (shares**2 / counts)
            errors = np.sqrt(variances * counts.sum() / (counts.sum() - 1))
        return list(map(Estimate, means.tolist(), errors.tolist()))


def fold_masks(
    values: np.ndarray, n_folds: int | float = 5, seed: int = 0, *, discrete: bool = False
) -> list[np.ndarray]:
    """A mask of held-out rows for each fold. `n_folds` below 1 is the share for a single split.

    Copies of a row stay together, unless the table is `discrete`: equal answers are then different
    people, and to hold out all of them would punish every model.
    """
    keys = np.arange(len(values))[:, None] if discrete else values
    if n_folds < 1:
        return [held_out_mask(keys, n_folds, seed)]
    return list(fold_numbers(keys, int(n_folds), seed) == np.arange(n_folds)[:, None])


def cross_validate(
    score_fold: ScoreFold,
    masks: Sequence[np.ndarray],
    weights: np.ndarray | None = None,
    counts: np.ndarray | None = None,
) -> HeldOutScores:
    """Each model's score, such as its log-density, on every row that one of `masks` holds out.

    `weights` (n,) weigh the rows. Pass frequency weights as `counts` too: they shrink the errors.
    """
    folds = [
        [np.full(mask.sum(), np.nan) if own is None else own for own in score_fold(mask)]
        for mask in masks
    ]
    positions = np.concatenate([np.flatnonzero(mask) for mask in masks])
    rows = np.sort(positions)
    return HeldOutScores(
        np.hstack(folds)[:, np.argsort(positions)],
        np.ones(len(rows)) if weights is None else weights[rows],
        None if counts is None else counts[rows],
    )
