"""A flat view of the rows, for the map of the groups."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

# Added to the scatter within groups, as a share of its mean variance. Without it a direction that
# happens to be thin in this sample would pull any groups apart.
_SHRINKAGE = 0.1
_FAR = 2  # widths of the bulk of the rows; a row further out would squeeze the rest into a line
_LOG_RATIO = 10  # of a column's top to its median, for a logarithmic axis


class Plane(NamedTuple):
    points: np.ndarray  # (rows, 1 or 2)
    axes: list[list[str]]  # the lines of each one's caption
    kind: Literal["columns", "principal", "discriminant"]
    shown: np.ndarray  # (rows,) false for a wild row
    logged: list[bool]  # for each axis, whether it is best drawn logarithmic


def flatten(
    values: np.ndarray, embedded: np.ndarray, labels: np.ndarray, names: Sequence[str]
) -> Plane:
    """One or two columns as they are; more, on the plane that shows the groups best."""
    if len(names) <= 2:
        logged = [_wants_log(column) for column in values.T]
        shown = _is_near(np.log(values, out=values.copy(), where=logged), labels)
        return Plane(values, [[name] for name in names], "columns", shown, logged)
    shown = _is_near(embedded, labels)
    values, embedded, labels = values[shown], embedded[shown], labels[shown]
    centred = embedded - embedded.mean(axis=0)
    groups = np.unique(labels[labels >= 0])
    points = _discriminant_scores(centred, labels, groups)
    if points.shape[1] < min(2, centred.shape[1]):
        rest = centred - points @ np.linalg.lstsq(points, centred)[0] if points.size else centred
        points = np.column_stack([points, rest @ _leading_directions(rest.T @ rest)])[:, :2]
    axes = []
    for scores in points.T:
        correlations = _correlations(scores, values)
        if correlations[np.argmax(np.abs(correlations))] < 0:
            scores *= -1
            correlations *= -1
        axes.append(_name_axis(correlations, names))
    placed = np.full((len(shown), len(axes)), np.nan)
    placed[shown] = points
    kind: Literal["principal", "discriminant"] = "discriminant" if len(groups) > 1 else "principal"
    return Plane(placed, axes, kind, shown, [False] * len(axes))


def _wants_log(column: np.ndarray) -> bool:
    low, median, high = np.nanquantile(column, [0, 0.5, 0.99], method="lower")
    return bool(low > 0 and high > _LOG_RATIO * median)


def _is_near(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Whether each row is within reach of the bulk, which takes in the middle of every group."""
    filled = np.where(np.isnan(points), np.nanmedian(points, axis=0), points)
    tail = max(1, len(filled) // 200)
    ends = np.sort(filled, axis=0)[[min(tail, len(filled) - 1), -min(tail + 1, len(filled))]]
    middles = [np.median(filled[labels == g], axis=0) for g in np.unique(labels[labels >= 0])]
    bulk = np.vstack([ends, *middles])
    reach = _FAR * np.where(np.ptp(bulk, axis=0) > 0, np.ptp(bulk, axis=0), np.inf)
    near = ((filled >= bulk.min(axis=0) - reach) & (filled <= bulk.max(axis=0) + reach)).all(axis=1)
    return near | (near.mean() < 0.5)  # with few rows, each may be far out in some column


def _discriminant_scores(centred: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Scores on Fisher's first directions, of which k groups have k − 1."""
    if len(groups) < 2:
        return np.empty((len(centred), 0))
    members, codes = centred[labels >= 0], np.searchsorted(groups, labels[labels >= 0])
    means = np.array([members[codes == code].mean(axis=0) for code in range(len(groups))])
    residuals = members - means[codes]
    variances, directions = np.linalg.eigh(residuals.T @ residuals / len(members))
    whiten = directions / np.sqrt(np.abs(variances) + (_SHRINKAGE * variances.mean() or 1.0))
    between = (means - members.mean(axis=0)) @ whiten * np.sqrt(np.bincount(codes))[:, None]
    return centred @ (whiten @ _leading_directions(between.T @ between)[:, : len(groups) - 1])


def _leading_directions(scatter: np.ndarray) -> np.ndarray:
    return np.linalg.eigh(scatter)[1][:, :-3:-1]


def _correlations(scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    means = np.nansum(values, axis=0) / np.maximum(known.sum(axis=0), 1)
    offsets = np.where(known, values - means, 0)
    norms = np.linalg.norm(offsets, axis=0) * np.linalg.norm(scores)
    return scores @ offsets / np.where(norms > 0, norms, 1)


def _name_axis(correlations: np.ndarray, names: Sequence[str]) -> list[str]:
    first, second = np.argsort(-np.abs(correlations), kind="stable")[:2]
    parts = [f"higher {names[first]} →"]
    if abs(correlations[second]) > abs(correlations[first]) / 2:
        parts.append(f"{'higher' if correlations[second] > 0 else 'lower'} {names[second]} →")
    return parts
