"""Fresh fits of a user's scikit-learn estimator or pipeline, on rows of our choosing."""

import functools
import warnings
from typing import Any, NamedTuple

import numpy as np

from clustervet.errors import InputError
from clustervet.mixture.fit import poisson_or_rounded
from clustervet.prepare.typed import open_typed
from clustervet.rows.base import Rows
from clustervet.tables.opening import is_stored, number_columns, open_rows, open_table


class Transform(NamedTuple):
    """The fitted steps of a pipeline that come before its model. None stands for no steps."""

    steps: Any = None
    columns: list[Any] | None = None  # steps may pick columns by name

    def apply(self, X: np.ndarray) -> np.ndarray:
        if self.steps is None:
            return X
        out = self.steps.transform(_framed(X, self.columns))
        return np.asarray(out.toarray() if hasattr(out, "toarray") else out, dtype=np.float64)

    @property
    def has_inverse(self) -> bool:
        return self.steps is None or hasattr(self.steps, "inverse_transform")

    def undo(self, X: np.ndarray) -> np.ndarray:
        """Back to the user's units. A value that no real one maps to becomes NaN."""
        if self.steps is None:
            return X
        with warnings.catch_warnings(action="ignore"):  # of those NaN, and of absent column names
            return np.asarray(self.steps.inverse_transform(X), dtype=np.float64)


class Refitter:
    """Holds a copy of `estimator` with every unset `random_state` seeded, and the data's rows."""

    def __init__(self, estimator: Any, data: Any, seed: int) -> None:
        from sklearn.base import clone

        if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
            raise InputError(
                "Expected a scikit-learn estimator first, such as GaussianMixture(2), "
                f"but got {getattr(estimator, '__name__', type(estimator).__name__)}."
            )
        self._parameters = estimator.get_params()
        unseeded = [
            name
            for name, value in self._parameters.items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        self.estimator = clone(estimator).set_params(**dict.fromkeys(unseeded, seed))
        self._typed, self.is_discrete = None, False
        self._columns: list[Any] | None
        if takes_categories(estimator):  # typed once, so that every fit reads the codes alike
            self._typed = typed = open_typed(data, estimator.columns, estimator.types)
            self.rows, self._columns = typed.rows, typed.schema.names
            types = poisson_or_rounded(self.rows, [column.type for column in typed.schema.columns])
            self.estimator.set_params(columns=None, types=dict(enumerate(types)))
            self.is_discrete = "measurement" not in types
        else:
            self.rows, self._columns = _rows_and_columns(data)
        labels = self._columns or range(self.rows.n_columns)
        self.names = [name if isinstance(name, str) else f"x{name}" for name in labels]
        self._prefix = f"{estimator.steps[-1][0]}__" if hasattr(estimator, "steps") else ""

    @property
    def final_step(self) -> Any:
        return _split(self.estimator)[1]

    def full_name(self, name: str) -> str:
        """The name that `set_params` takes. In a pipeline, a bare name means the model's."""
        for full in (f"{self._prefix}{name}", name):
            if full in self._parameters:
                return full
        raise InputError(
            f"{type(self.final_step).__name__} has no parameter {name!r}. "
            f"It has {', '.join(self.final_step.get_params(deep=False))}."
        )

    def is_before_model(self, name: str) -> bool:
        return not f"{name}__".startswith(self._prefix)

    def matching_rows(self, data: Any) -> Rows:
        """Another table with the same columns, which are matched by name if both have names."""
        if self._typed:
            return self._typed.read(data)
        rows, columns = _rows_and_columns(data)
        if rows.n_columns != self.rows.n_columns or not rows.n_rows:
            raise InputError(
                f"The held-out table has {rows.n_rows} rows of {rows.n_columns} columns; "
                f"it needs some rows, and the data's {self.rows.n_columns} columns."
            )
        if columns is None or self._columns is None or columns == self._columns:
            return rows
        if missing := [name for name in self._columns if name not in columns]:
            raise InputError(f"The held-out table has no column {missing[0]!r}.")
        order = [columns.index(name) for name in self._columns]
        return rows.transformed(functools.partial(np.take, indices=order, axis=1))

    def configured(self, parameters: dict[str, Any]) -> Any:
        """A fresh copy of the estimator, with those parameters set."""
        from sklearn.base import clone

        return clone(self.estimator).set_params(**clone(parameters, safe=False))

    def prepare(
        self, X: np.ndarray, parameters: dict[str, Any]
    ) -> tuple[Transform, Any, np.ndarray]:
        """The steps before the model, fitted to `X`; the model, unfitted; and `X` transformed."""
        steps, model = _split(self.configured(parameters))
        if steps is not None:
            fitted(steps, _framed(X, self._columns))
        transform = Transform(steps, self._columns)
        return transform, model, transform.apply(X)


def takes_categories(estimator: Any) -> bool:
    """Whether it is a latent class model, which types a table's columns for itself."""
    return hasattr(estimator, "types") and hasattr(estimator, "pseudo_count")


def fitted(estimator: Any, X: Any) -> Any:
    """`estimator`, fitted to `X`. What it refuses becomes an `InputError`."""
    try:
        estimator.fit(X)
    except ValueError as error:
        raise InputError(f"{type(estimator).__name__} could not be fitted: {error}") from error
    return estimator


def _rows_and_columns(data: Any) -> tuple[Rows, list[Any] | None]:
    if is_stored(data) and not isinstance(data, Rows):
        table = open_table(data)
        return open_rows(table), number_columns(table) if table.named else None
    columns = (
        getattr(data, "column_names", None) if hasattr(type(data), "schema") else None
    )  # Arrow
    columns = columns or getattr(data, "columns", None)
    return open_rows(data), None if columns is None else list(columns)


def _split(estimator: Any) -> tuple[Any, Any]:
    """The steps before the model, or None, and the model."""
    if not hasattr(estimator, "steps"):
        return None, estimator
    return (estimator[:-1] if len(estimator) > 1 else None), estimator[-1]


def _framed(X: np.ndarray, columns: list[Any] | None) -> Any:
    if columns is None:
        return X
    import pandas as pd

    return pd.DataFrame(X, columns=columns)
