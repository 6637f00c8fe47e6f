"""A latent class model's parameters, under the names of the user's columns and levels."""

import numpy as np
import pandas as pd

from clustervet.mixture.model import Mixture
from clustervet.tables.schema import ColumnSchema, Schema


def level_names(column: ColumnSchema) -> list[str]:
    """A name for each code. Rare levels that share one are joined."""
    members: list[list[str]] = [[] for _ in range(column.n_levels)]
    for level, code in zip(column.levels, column.codes or range(len(members)), strict=True):
        if code >= 0:
            members[code].append(level)
    return [" / ".join(levels) for levels in members]


def parameter_frames(schema: Schema, mixture: Mixture) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The probability of each (item, level), and the mean of each other column, in each class."""
    keys, names, classes = [], [], pd.RangeIndex(mixture.k, name="class")
    probabilities, means = [np.empty((0, mixture.k))], [np.empty((0, mixture.k))]
    for position, column in enumerate(schema.columns):
        if column.is_categorical:
            keys += [(column.name, level) for level in level_names(column)]
        else:
            names.append(column.name)
        (probabilities if column.is_categorical else means).append(
            mixture.column_parameters(position).T
        )
    items = pd.MultiIndex.from_tuples(keys, names=["item", "level"])
    return (
        pd.DataFrame(np.concatenate(probabilities), items, classes),
        pd.DataFrame(np.concatenate(means), pd.Index(names, name="column"), classes),
    )
