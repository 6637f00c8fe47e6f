"""The clustering that `check` is given: labels, a column of them, or an estimator."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from clustervet.checks.refitting import Refitter, fitted
from clustervet.checks.stability import Assign, bootstrap_jaccard, prediction_strength
from clustervet.checks.uncertainty import mean_with_error
from clustervet.decision.bounds import MOST_GROUPS
from clustervet.decision.inquiry import Inquiry
from clustervet.decision.records import Index
from clustervet.decision.refits import RESAMPLED_ROWS, RESAMPLES
from clustervet.decision.scrutiny import some_rows
from clustervet.errors import InputError
from clustervet.metrics.inputs import encode_labels
from clustervet.tables.roles import choose_columns, find_all
from clustervet.tables.table import Table

_BASELINE_TABLES = 3


class Given(NamedTuple):
    codes: np.ndarray  # (all rows,) 0 to K−1, and −1 for noise
    names: list[str]
    exclude: Any  # the user's, with the column of labels
    refitter: Refitter | None = None

    def codes_at(self, positions: np.ndarray) -> np.ndarray:
        if (self.codes[positions] < 0).all():
            raise InputError("No row has both a label and a number to go by.")
        return self.codes[positions]


def given_labels(table: Table, labels: Any, columns: Any, exclude: Any, seed: int) -> Given:
    refitter = None
    if isinstance(labels, str):
        exclude = {table.find(labels), *find_all(table, exclude)}
        labels = _as_written(table.text(labels))
    elif hasattr(labels, "fit"):
        import pandas as pd

        used = [role.name for role in choose_columns(table, columns, exclude) if role.used]
        values = table.values(used)
        frame = pd.DataFrame(values, columns=used) if table.named else values
        refitter = Refitter(labels, frame, seed)
        labels = _fit(refitter, values)[0]
    codes, names = encode_labels(labels)
    if len(codes) != table.n_rows:
        raise InputError(f"There are {len(codes):,} labels for {table.n_rows:,} rows.")
    if not names:
        raise InputError("The labels hold no group: every row is noise or has no label.")
    if len(names) > min(MOST_GROUPS, table.n_rows // 2):
        raise InputError(
            f"There are {len(names):,} different labels in {table.n_rows:,} rows. A clustering has "
            f"at most {MOST_GROUPS:,} groups, and two rows to a group: is this an identifier?"
        )
    # A column of whole numbers with an empty cell arrives as floats.
    shown = [str(int(n) if isinstance(n, float) and n.is_integer() else n) for n in names]
    return Given(codes, shown, exclude, refitter)


def estimator_stability(
    inquiry: Inquiry, refitter: Refitter, codes: np.ndarray, k: int
) -> tuple[list[float | None], float | None, Index]:
    """Each group's bootstrap Jaccard, its mean on one group, and the prediction strength."""
    study, rows = inquiry.study, some_rows(codes, RESAMPLED_ROWS)
    X, rng = inquiry.sample.observed[rows], np.random.default_rng(study.seed)

    def method(train: np.ndarray) -> Assign:
        return _fit(refitter, train)[1]

    def jaccard(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return bootstrap_jaccard(method, X, labels, n_resamples=RESAMPLES, seed=study.seed)

    def strength(X: np.ndarray) -> float:
        return prediction_strength(method, X, n_splits=3, seed=study.seed)

    slices, strengths = [], []
    for replicate in range(_BASELINE_TABLES):
        single = inquiry.preparation.invert(study.simulate_one_group(replicate, len(rows)), rng)
        with suppress(InputError):  # simulated rows may break a bound that the estimator needs
            labels, names = encode_labels(_fit(refitter, single)[0])
            if len(names) > 1:  # one cluster is perfectly stable, and no slice of anything
                slices.append(jaccard(single, labels).mean())
                strengths.append(strength(single))
    baseline, error = mean_with_error(np.array(strengths)) if strengths else (None, None)
    own = jaccard(X, codes[rows]).tolist()
    return (
        own + [None] * (k - len(own)),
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
