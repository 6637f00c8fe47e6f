"""A few rules in the user's units that reproduce the groups, and how well they do on other rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clustervet.explain.tree import Condition, Leaf, classify, grow_tree
from clustervet.tables.schema import Schema

_FOLDS = 5
_MOST_ROWS = 4000  # that a tree is grown on
_FEWEST_SPARE = 1000  # rows beyond those, for them to serve as the test and spare the folds


class Rule(NamedTuple):
    conditions: tuple[Condition, ...]
    label: int  # −1 for noise
    share: float  # of the rows, that meet the conditions
    purity: float  # the share of those that have the label


@dataclass(frozen=True)
class RuleSet:
    """Every row meets exactly one of the `rules`."""

    rules: list[Rule]
    accuracy: float  # agreement with the labels of rows that the tree was not grown on
    schema: Schema
    has_missing: np.ndarray  # (columns,)


def find_rules(values: np.ndarray, labels: np.ndarray, schema: Schema, seed: int) -> RuleSet:
    """`values` (n, d) are as `Table.read` gives them."""
    n_levels = np.array([len(column.levels) * column.is_coded for column in schema.columns])
    is_nominal = (n_levels > 0) & [column.type == "nominal" for column in schema.columns]
    values = np.where((n_levels > 0) & (values < 0), np.nan, values)  # a level not in the schema
    shuffled = np.random.default_rng(seed).permutation(len(labels))

    def grow(rows: np.ndarray) -> list[Leaf]:
        return grow_tree(values[rows], labels[rows], n_levels, is_nominal)

    def hits(leaves: list[Leaf], rows: np.ndarray) -> int:
        return int(np.count_nonzero(classify(leaves, values[rows]) == labels[rows]))

    if len(labels) >= _MOST_ROWS + _FEWEST_SPARE:
        leaves = grow(shuffled[:_MOST_ROWS])
        accuracy = hits(leaves, shuffled[_MOST_ROWS:]) / (len(labels) - _MOST_ROWS)
    else:
        leaves, folds = grow(shuffled), np.array_split(shuffled, _FOLDS)
        accuracy = sum(hits(grow(np.setdiff1d(shuffled, fold)), fold) for fold in folds)
        accuracy /= len(labels)
    rules = []
    for leaf in leaves:
        met = labels[leaf.holds(values)]
        rules.append(Rule(*leaf, len(met) / len(labels), float(np.mean(met == leaf.label))))
    rules.sort(key=lambda rule: (rule.label < 0, rule.label, -rule.share))
    return RuleSet(rules, accuracy, schema, np.isnan(values).any(axis=0))
