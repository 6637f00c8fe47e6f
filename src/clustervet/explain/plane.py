"""A flat view of the rows, for the map of the groups."""

from typing import Literal, NamedTuple

import numpy as np

from clustervet.explain.layout import neighbour_layout
from clustervet.tables.schema import Schema

WIDE = 30  # columns; past this, no two directions do the rows justice
_LAID_OUT_ROWS = 2500
_FEWEST_LAID_OUT = 20  # rows of each group, where it has as many
_JITTER = 0.04  # of the plane's deviation, for rows that would hide each other
# Added to the scatter within groups, as a share of its mean variance. Without it a direction that
# happens to be thin in this sample would pull any groups apart.
_SHRINKAGE = 0.1
_FAR = 2  # widths of the bulk of the rows; a row further out would squeeze the rest into a line
_LOG_RATIO = 10  # of a column's top to its median, for a logarithmic axis


class Plane(NamedTuple):
    points: np.ndarray  # (rows, 1 or 2)
    axes: list[list[str]]  # the lines of each one's caption
    kind: Literal["columns", "principal", "discriminant", "neighbours"]
    shown: np.ndarray  # (rows,) false for a wild row, or for one that a layout had no time for
    logged: list[bool]  # for each axis, whether it is best drawn logarithmic
    is_jittered: bool = False


def flatten(values: np.ndarray, embedded: np.ndarray, labels: np.ndarray, schema: Schema) -> Plane:
    """Two columns as they are; a few, on the plane that parts the groups best; or a layout."""
    n_coded = sum(column.is_coded for column in schema.columns)
    if len(schema.columns) <= 2 and not n_coded:
        logged = [_wants_log(column) for column in values.T]
        shown = _is_near(np.log(values, out=values.copy(), where=logged), labels)
        return Plane(values, [[name] for name in schema.names], "columns", shown, logged)
    if len(schema.columns) > WIDE and embedded.shape[1] > 2:
        return _by_neighbours(embedded, labels)
    shown = _is_near(embedded, labels)
    values, embedded, labels = values[shown], embedded[shown], labels[shown]
    centred = embedded - embedded.mean(axis=0)
    groups = np.unique(labels[labels >= 0])
    points = _discriminant_scores(centred, labels, groups)
    if points.shape[1] < min(2, centred.shape[1]):
        rest = centred - points @ np.linalg.lstsq(points, centred)[0] if points.size else centred
        points = np.column_stack([points, rest @ _leading_directions(rest.T @ rest)])[:, :2]
    features, captions = _features(values, schema)
    axes = []
    for scores in points.T:
        correlations = _correlations(scores, features)
        if correlations[np.argmax(np.abs(correlations))] < 0:
            scores *= -1
            correlations *= -1
        axes.append(_name_axis(correlations, captions))
    if is_jittered := n_coded == len(schema.columns):
        points += np.random.default_rng(0).normal(size=points.shape) * _JITTER * points.std(axis=0)
    placed = np.full((len(shown), len(axes)), np.nan)
    placed[shown] = points
    kind: Literal["principal", "discriminant"] = "discriminant" if len(groups) > 1 else "principal"
    return Plane(placed, axes, kind, shown, [False] * len(axes), is_jittered)


def _by_neighbours(embedded: np.ndarray, labels: np.ndarray) -> Plane:
    shuffled = np.random.default_rng(0).permutation(len(labels))
    shown = np.zeros(len(labels), bool)
    shown[shuffled[:_LAID_OUT_ROWS]] = True
    for group in np.unique(labels):
        shown[shuffled[labels[shuffled] == group][:_FEWEST_LAID_OUT]] = True
    centred = embedded[shown] - embedded[shown].mean(axis=0)
    start = centred @ _leading_directions(centred.T @ centred)
    reach = np.quantile(np.abs(start), 0.99)  # or a wild row would start the others on one spot
    placed = np.full((len(labels), 2), np.nan)
    placed[shown] = neighbour_layout(centred, start.clip(-reach, reach))
    return Plane(placed, [[], []], "neighbours", shown, [False, False])


def _features(values: np.ndarray, schema: Schema) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """What an axis may be named after, with a caption for each way: columns, or their levels."""
    features, captions = [], []
    for name, column, cells in zip(schema.names, schema.columns, values.T, strict=True):
        if column.is_coded and (column.type == "nominal" or len(column.levels) == 2):
            for code, level in list(enumerate(column.levels))[len(column.levels) == 2 :]:
                features.append(np.where(cells >= 0, cells == code, np.nan))
                captions.append((f"{name} = {level}", f"{name} ≠ {level}"))
        else:
            features.append(cells)
            captions.append((f"higher {name}", f"lower {name}"))
    return np.column_stack(features), captions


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


def _name_axis(correlations: np.ndarray, captions: list[tuple[str, str]]) -> list[str]:
    leading = np.argsort(-np.abs(correlations), kind="stable")[:2]
    strong = [i for i in leading if abs(correlations[i]) >= abs(correlations[leading[0]]) / 2]
    return [f"{captions[i][int(correlations[i] < 0)]} →" for i in strong]
