"""The clusterings that `check` is given: labels, columns of them, or an estimator."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from clustervet.checks.refitting import Refitter, fitted
from clustervet.checks.stability import Assign, bootstrap_jaccard, prediction_strength
from clustervet.checks.uncertainty import mean_with_error
from clustervet.decision.analysis import Analysis
from clustervet.decision.candidates import MOST_GROUPS
from clustervet.decision.indices import some_rows
from clustervet.decision.records import Index
from clustervet.decision.stability import RESAMPLED_ROWS, RESAMPLES
from clustervet.errors import InputError
from clustervet.metrics.inputs import encode_labels
from clustervet.phrasing import natural_key
from clustervet.tables.roles import choose_columns
from clustervet.tables.table import Table

_BASELINE_TABLES = 3


class Given(NamedTuple):
    codes: np.ndarray  # (all rows,) 0 to K−1, and −1 for noise
    names: list[str]
    column: str | None = None  # that held them
    refitter: Refitter | None = None

    def codes_at(self, positions: np.ndarray) -> np.ndarray:
        if (self.codes[positions] < 0).all():
            raise InputError("No row has both a label and a number to go by.")
        return self.codes[positions]


def given_labels(
    table: Table, data: Any, labels: Any, columns: Any, exclude: Any, seed: int
) -> list[Given]:
    """`data` is what `table` was opened from."""
    import pandas as pd

    is_list = isinstance(labels, list | tuple) and 0 < len(labels) != table.n_rows
    if isinstance(labels, str) or (is_list and all(isinstance(name, str) for name in labels)):
        if is_list and len(labels) > len(table.names):
            raise _miscounted(len(labels), table)
        names = dict.fromkeys(map(table.find, labels if is_list else [labels]))
        return [
            _encoded(table, _as_written(table.text(name)))._replace(column=name) for name in names
        ]
    if hasattr(labels, "fit"):
        roles = choose_columns(table, columns, exclude)
        used = [
            role.name for role in roles if role.used and role.schema and not role.schema.is_coded
        ]
        if not used:
            raise InputError("An estimator needs columns of numbers: pass its labels instead.")
        values = table.values(used)
        refitter = Refitter(
            labels, pd.DataFrame(values, columns=used) if table.named else values, seed
        )
        refitter.names = used
        return [_encoded(table, _fit(refitter, values)[0])._replace(refitter=refitter)]
    if isinstance(labels, pd.Series) and isinstance(data, pd.DataFrame | pd.Series):
        labels = _aligned(labels, data.index)
    return [_encoded(table, labels)]


def _aligned(labels: Any, index: Any) -> Any:
    """A Series follows its index, as in pandas."""
    import pandas as pd

    if labels.index.equals(index):
        return labels
    if labels.index.is_unique and index.isin(labels.index).all():
        return labels.reindex(index)
    if labels.index.equals(pd.RangeIndex(len(index))):  # it was made from an array
        return labels
    raise InputError(
        "The index of the labels does not match that of the table. To take them in order, "
        "pass labels.to_numpy()."
    )


def _encoded(table: Table, labels: Any) -> Given:
    codes, names = encode_labels(labels)
    if len(codes) != table.n_rows:
        raise _miscounted(len(codes), table)
    if not names:
        raise InputError("The labels hold no group: every row is noise or has no label.")
    if len(names) > min(MOST_GROUPS, table.n_rows // 2):
        raise InputError(
            f"There are {len(names):,} different labels in {table.n_rows:,} rows. A clustering has "
            f"at most {MOST_GROUPS:,} groups, and two rows to a group: is this an identifier?"
        )
    if all(isinstance(name, str) for name in names):
        order = sorted(range(len(names)), key=lambda code: natural_key(names[code]))
        codes, names = np.append(np.argsort(order), -1)[codes], [names[code] for code in order]
    # A column of whole numbers with an empty cell arrives as floats.
    return Given(
        codes, [str(int(n) if isinstance(n, float) and n.is_integer() else n) for n in names]
    )


def _miscounted(count: int, table: Table) -> InputError:
    return InputError(f"There are {count:,} labels for {table.n_rows:,} rows.")


def estimator_stability(
    analysis: Analysis, given: Given, codes: np.ndarray, seed: int
) -> tuple[list[float | None], float | None, Index]:
    """Each group's bootstrap Jaccard, its mean on one group, and the prediction strength."""
    refitter, sample, rows = given.refitter, analysis.sample, some_rows(codes, RESAMPLED_ROWS)
    assert refitter
    X = refitter.rows.sample(refitter.rows.n_rows).values[sample.positions[rows]]

    def method(train: np.ndarray) -> Assign:
        return _fit(refitter, train)[1]

    def jaccard(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return bootstrap_jaccard(method, X, labels, n_resamples=RESAMPLES, seed=seed)

    def strength(X: np.ndarray) -> float:
        return prediction_strength(method, X, n_splits=3, seed=seed)

    slices, strengths, search = [], [], analysis.searches[0]
    columns, preparation, _ = search.view.space
    rng, is_comparable = (
        np.random.default_rng(seed),
        sample.schema.take(columns).names == refitter.names,
    )
    for replicate in range(_BASELINE_TABLES * is_comparable):
        single = preparation.invert(search.simulate_one_group(len(rows), [seed, replicate]), rng)
        with suppress(InputError):  # simulated rows may break a bound that the estimator needs
            labels, names = encode_labels(_fit(refitter, single)[0])
            if len(names) > 1:  # one cluster is perfectly stable, and no slice of anything
                slices.append(jaccard(single, labels).mean())
                strengths.append(strength(single))
    baseline, error = mean_with_error(np.array(strengths)) if strengths else (None, None)
    own = jaccard(X, codes[rows]).tolist()
    return (
        own + [None] * (len(given.names) - len(own)),
        float(np.mean(slices)) if slices else None,
        Index("Prediction strength", strength(X), baseline, error, higher_is_better=True),
    )


def _fit(refitter: Refitter, train: np.ndarray) -> tuple[np.ndarray, Assign]:
    """The labels that a fresh fit gives `train`, and its rule for other rows."""
    from clustervet.checks.validation.assigning import labels_of

    transform, model, seen = refitter.prepare(train, {})
    fitted(model, seen)
    if not hasattr(model, "predict") and not hasattr(model, "labels_"):
        raise InputError(f"{type(model).__name__} gives no labels, so it is no clusterer.")
    labels = labels_of(model, seen, seen[:1])[0]
    return labels, lambda rows: labels_of(model, seen, transform.apply(rows))[1]


def _as_written(cells: np.ndarray) -> Any:
    """Labels from a column's text. If all are numbers they sort as numbers, and 1.0 is 1."""
    import pandas as pd

    text = pd.Series(cells, dtype="str").str.strip()
    text = text.mask(text.isin(["", "NA", "NaN", "nan"]))
    distinct = text.dropna().unique()
    numbers = pd.to_numeric(distinct, errors="coerce")
    if np.isnan(numbers).any() or len(set(numbers)) < len(distinct):
        return text
    return text.map(dict(zip(distinct, numbers, strict=True)))
