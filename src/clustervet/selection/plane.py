"""A flat view of the rows, for the map of the groups."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

# Added to the scatter within groups, as a share of its mean variance. Without it a direction that
# happens to be thin in this sample would pull any groups apart.
_SHRINKAGE = 0.1


class Plane(NamedTuple):
    points: np.ndarray  # (rows, 1 or 2)
    axes: list[list[str]]  # the lines of each one's caption
    kind: Literal["columns", "principal", "discriminant"]


def flatten(
    values: np.ndarray, embedded: np.ndarray, labels: np.ndarray, names: Sequence[str]
) -> Plane:
    """One or two columns as they are; more, on the plane that shows the groups best."""
    if len(names) <= 2:
        return Plane(values, [[name] for name in names], "columns")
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
    return Plane(points, axes, "discriminant" if len(groups) > 1 else "principal")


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
