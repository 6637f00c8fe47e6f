"""Views: the few ways of measuring distance between rows that are worth a search."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from clustervet.prepare.cleaning import level_codes, with_censored_means
from clustervet.prepare.indicators import Indicators
from clustervet.prepare.preparation import Preparation
from clustervet.prepare.projection import fit_projection
from clustervet.prepare.sample import SearchSample
from clustervet.prepare.transforms import Transform, centring, standardising, unskewing
from clustervet.rows.lazy import lazy

Scale = Literal["auto", "columns", "common"]
ViewName = Literal["scaled", "unskewed", "common scale", "with categories"]

WIDEST = 20  # columns; beyond this a covariance costs more rows than most groups have
_FEWEST_OF_ONE_INSTRUMENT = 10
_FEWEST_ITEMS = 3
_SAME_VIEW = 0.04  # of a column's variance: two views that differ by less are searched once
_TIE_BREAK = 0.1  # deviations; rows with the same levels must still have distinct neighbours


class Space(NamedTuple):
    """The sample's rows, and how some of its `columns` were prepared to give them."""

    columns: np.ndarray
    preparation: Preparation
    Z: np.ndarray


@dataclass(frozen=True, eq=False)
class View:
    name: ViewName
    space: Space  # complete and free of ties
    typed: Space | None = None  # the numbers and the codes, for latent classes
    log_jacobian: float | None = None  # per row, if no column was projected away

    @property
    def Z(self) -> np.ndarray:
        return self.space.Z

    @property
    def has_categories(self) -> bool:
        return self.name == "with categories"

    @lazy
    def narrow(self) -> Space:
        """As many principal components as a covariance can be estimated for."""
        columns, preparation, Z = self.space
        rank = min(WIDEST, max(2, len(Z) // 8), Z.shape[1])
        if preparation.projection is None or rank == Z.shape[1]:
            return self.space
        return Space(columns, preparation.leading(rank), np.ascontiguousarray(Z[:, :rank]))


def views_of(sample: SearchSample, scale: Scale, required: np.ndarray) -> list[View]:
    """`required` (d,) marks the columns that every view must use: a category only if asked for."""
    columns = sample.schema.columns
    is_coded = sample.schema.is_coded
    numbers = sample.order[~is_coded[sample.order]]
    views = _views_of_numbers(sample, numbers, scale) if len(numbers) else []
    if not is_coded.any():
        if sum(column.is_categorical for column in columns) >= max(_FEWEST_ITEMS, len(columns) / 2):
            views[0] = replace(views[0], typed=_typed(sample, views[0].space.preparation.transform))
        return views
    transform = (
        views[-1 if views[-1].name == "unskewed" else 0].space.preparation.transform
        if views
        else standardising(sample.observed[:, :0])
    )
    return [
        *views[: 0 if (required & is_coded).any() else None],
        _with_categories(sample, transform),
    ]


def _views_of_numbers(sample: SearchSample, numbers: np.ndarray, scale: Scale) -> list[View]:
    is_wide = len(numbers) > WIDEST
    # Sums of many columns have no ties to break.
    X = with_censored_means(sample.schema, sample.observed).take(numbers, axis=1)
    if not is_wide or sample.blocks or np.isnan(X).any():
        X = sample.smooth.take(numbers, axis=1)
    views: list[View] = []
    for name, transform in _transforms(X, sample.steps[numbers], scale).items():
        Z = transform.apply(X)
        if is_wide and name != "common scale":
            emphasis = _emphasis(Z, sample.steps[numbers] > 0.25 * X.std(axis=0))
            transform, Z = replace(transform, scale=transform.scale / emphasis), Z * emphasis
        if not views:
            first = Z
        elif np.einsum("ij,ij->", Z - first, Z - first) < _SAME_VIEW * Z.size / (
            1 if is_wide else Z.shape[1]
        ):
            continue
        projection = fit_projection(Z, min(WIDEST, len(Z) // 100 + 2)) if is_wide else None
        preparation = Preparation(np.argsort(np.argsort(numbers)), transform, projection)
        space = Space(np.sort(numbers), preparation, projection.apply(Z) if projection else Z)
        jacobian = None if is_wide else float(transform.log_slopes(X).mean())
        views.append(View(name, space, log_jacobian=jacobian))
    return views


def _transforms(X: np.ndarray, steps: np.ndarray, scale: Scale) -> dict[ViewName, Transform]:
    if scale == "common":
        return {"common scale": centring(X)}
    unskewed = unskewing(X, free=np.ptp(X, axis=0) > 2.5 * steps)
    common: dict[ViewName, Transform] = {}
    if scale == "auto" and _is_one_instrument(X):
        common["common scale"] = centring(X)
    if not unskewed.curvature.any() or (common and X.shape[1] > WIDEST):
        return {"scaled": unskewed, **common}
    return {"scaled": standardising(X), "unskewed": unskewed, **common}


def _is_one_instrument(X: np.ndarray) -> bool:
    """Whether many columns are of like size, or are centred as scores and embeddings are."""
    if X.shape[1] < _FEWEST_OF_ONE_INSTRUMENT:
        return False
    low, high = np.quantile(np.abs(X).max(axis=0), [0.1, 0.9])
    is_centred = np.abs(X.mean(axis=0)) < 0.3 * X.std(axis=0)
    return bool(high < 10 * low or is_centred.all())


def _emphasis(Z: np.ndarray, is_coarse: np.ndarray) -> np.ndarray:
    """A weight for each standardised column, which lifts one with plain peaks out of the noise."""
    n, d = Z.shape
    ordered = np.sort(Z, axis=0)
    stride = max(n // 16, 8)
    if n < 6 * stride:
        return np.ones(d)
    # As many rows as `stride` take more room in a valley than at a peak.
    widths = (ordered[stride:] - ordered[:-stride])[:: max(stride // 4, 1)]
    from_left = np.minimum.accumulate(widths)
    from_right = np.minimum.accumulate(widths[::-1])[::-1]
    depth = (widths / (np.maximum(from_left, from_right) + 1e-3)).max(axis=0)
    has_peaks = (
        (np.log(depth + 1e-9) > 1 + 4 / np.sqrt(stride)) & ~is_coarse & (widths > 0).all(axis=0)
    )
    # Where many columns have peaks, they stand out together as they are.
    weight = 2 * (1 + np.sqrt(d / n)) / np.sqrt(has_peaks.sum() or 1)
    return np.where(has_peaks, max(weight, 1.0), 1.0)


def _coded(sample: SearchSample, is_code: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order with those columns last, and the rows with codes in them."""
    order = sample.order[np.argsort(is_code[sample.order], kind="stable")]
    return order, np.where(is_code, level_codes(sample.schema, sample.observed), sample.smooth)


def _typed(sample: SearchSample, transform: Transform) -> Space:
    """`transform` covers all the columns that are not coded, ratings among them."""
    columns = sample.schema.columns
    order, X = _coded(sample, np.array([column.is_categorical for column in columns]))
    kept = np.array(
        [not columns[j].is_categorical for j in sample.order if not columns[j].is_coded], bool
    )
    preparation = Preparation(order, transform.take(kept))
    return Space(np.arange(len(columns)), preparation, preparation.apply(X))


def _with_categories(sample: SearchSample, transform: Transform) -> View:
    columns = sample.schema.columns
    order, X = _coded(sample, sample.schema.is_coded)
    coded = order[len(transform.edge) :]
    n_levels = np.array([columns[j].n_levels for j in coded])
    is_ordered = np.array([columns[j].type == "ordinal" for j in coded])
    preparation = Preparation(
        order, transform, None, Indicators.of(X[:, coded], n_levels, is_ordered)
    )
    Z = preparation.apply(X)
    projection = fit_projection(Z, min(len(columns), 10))
    Z = projection.apply(Z)
    Z += _TIE_BREAK * Z.std(axis=0) * np.random.default_rng(sample.seed).standard_normal(Z.shape)
    space = Space(np.arange(len(columns)), replace(preparation, projection=projection), Z)
    return View("with categories", space, _typed(sample, transform))
