"""Cells as a model may use them. The schema says how, so new rows get the same treatment."""

import numpy as np

from clustervet.tables.schema import UNSEEN, Schema


def clean(schema: Schema, values: np.ndarray) -> np.ndarray:
    """`values` (n, d) from `Table.read`, with NaN for each cell that no model should see.

    Levels become their codes from 0, and angles are unwrapped. The result may be `values` itself.
    """
    is_wild = wild_cells(schema, values)
    changed = [(j, c) for j, c in enumerate(schema.columns) if c.is_coded or c.period]
    if not (changed or is_wild.any()):
        return values
    cleaned = np.where(is_wild, np.nan, values)
    for j, column in changed:
        if column.period:
            cleaned[:, j] = (cleaned[:, j] - column.cut) % column.period + column.cut
        else:
            cleaned[:, j] = column.pooled(cleaned[:, j])
    return cleaned


def wild_cells(schema: Schema, values: np.ndarray) -> np.ndarray:
    """(n, d): whether each cell from `Table.read` lies beyond its column's limits."""
    lowest, highest = schema.limits
    return (values < lowest) | (values > highest)


def unseen_levels(schema: Schema, values: np.ndarray) -> np.ndarray:
    """(n,): whether a row from `Table.read` has a level that the fitted rows did not."""
    return (values[:, schema.is_coded] == UNSEEN).any(axis=1)


def level_codes(schema: Schema, cleaned: np.ndarray) -> np.ndarray:
    """`cleaned`, with ratings too as codes from 0. Measurements and counts stay as they are.

    A rating that the fitted rows did not have gets the code of the nearest one that they did.
    """
    coded = np.array(cleaned, np.float64)
    for j, column in enumerate(schema.columns):
        if column.is_categorical and not column.is_coded:
            points = np.array(column.levels, np.float64)
            nearest = np.searchsorted((points[1:] + points[:-1]) / 2, cleaned[:, j])
            coded[:, j] = np.where(np.isnan(cleaned[:, j]), np.nan, nearest)
    return coded


def with_censored_means(schema: Schema, cleaned: np.ndarray) -> np.ndarray:
    """`cleaned`, with each cell at a floor or ceiling moved to the mean of what it stands for.

    That is where a model fitted to `SearchSample.smooth` expects it.
    """
    moved = cleaned
    for j, column in enumerate(schema.columns):
        for limit, mean in (column.floor, column.floor_mean), (column.ceiling, column.ceiling_mean):
            if mean is not None:
                moved = cleaned.copy() if moved is cleaned else moved
                moved[cleaned[:, j] == limit, j] = mean
    return moved
