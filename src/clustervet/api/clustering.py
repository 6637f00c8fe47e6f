"""A fitted clustering without its table: what is saved, and what assigns new rows."""

import os
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from clustervet.decision.records import Evidence, Structure
from clustervet.errors import InputError
from clustervet.phrasing import counted, listed
from clustervet.rows.base import Block, Rows
from clustervet.selection.familiarity import Drift, DriftWarning, Familiarity
from clustervet.selection.model import Model
from clustervet.tables import atomic
from clustervet.tables.opening import open_table
from clustervet.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

_SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 2_000_000


def sample_size(n_columns: int) -> int:
    """How many rows are enough to describe a table, or to tell that it has drifted."""
    return min(_SAMPLE_ROWS, _SAMPLE_CELLS // n_columns)


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """`load` returns one. The result of `select` or `check` is one, and knows its rows too."""

    model: Model
    evidence: Evidence
    columns: list[str]  # those that the model uses, in its order
    table_columns: list[str]  # all those of the fitted table, to match new ones that lack names
    group_names: list[str]  # "0", "1", ..., or the labels that were given to `check`
    familiarity: Familiarity
    seed: int
    missing: list[float]  # numbers that stood for a missing cell, and will in new rows

    @property
    def k(self) -> int:
        """The number of groups: 1 when `select` finds none."""
        return len(self.group_names)

    @property
    def structure(self) -> Structure:
        return self.evidence.structure

    @property
    def is_imposed(self) -> bool:
        """Whether the user settled the number of groups, and not the data."""
        return self.evidence.settled_by != "data"

    @property
    def verdict(self) -> str:
        """The answer in a few words."""
        if self.structure != "none":
            return f"{counted(self.k, 'group')}, {self.structure}"
        if self.k == 1:
            return "1 group, as asked" if self.is_imposed else "1 group: no clusters found"
        return f"{self.k} groups, but no real structure"

    @property
    def candidates(self) -> "pd.DataFrame":
        """Every model that was tried, with each score and its standard error."""
        import pandas as pd

        return pd.DataFrame(self.evidence.candidates)

    def open(self, data: Any, **options: Any) -> Table:
        """New rows, read as the fitted ones were. `options` are those of `open_table`."""
        options["missing"] = [*self.missing, *options.get("missing", ())]
        return open_table(data, schema=self.model.schema, **options)

    def predict(self, data: Any) -> np.ndarray:
        """The label of each new row, or −1. It warns if the rows have drifted."""
        rows = self._rows(self.open(data))
        self._warn_of_drift(rows)
        return np.concatenate(list(rows.map(partial(_labels, self.model))), dtype=np.int64)

    def assign(self, data: Any) -> "pd.DataFrame":
        """`cluster`, `probability` and `unfamiliar` for each new row. It warns of drift."""
        import pandas as pd

        rows = self._rows(self.open(data))
        self._warn_of_drift(rows)
        blocks = list(rows.map(self._assigner().of_block))
        columns = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        index = data.index if isinstance(data, pd.DataFrame | pd.Series) else None
        return pd.DataFrame(columns, index=index)

    def drift(self, data: Any) -> Drift:
        """How a batch of new rows differs from the fitted ones. It is false if it doesn't."""
        return self._drift(self._rows(self.open(data)))

    def stream_assignments(self, data: Any, destination: str | os.PathLike[str] | IO[bytes]) -> int:
        """Write new rows with what `assign` adds, in bounded memory. Count the unfamiliar ones.

        A path that ends in .parquet gets Parquet; one in .csv, or a binary stream, gets CSV.
        """
        from clustervet.tables.writing import write_assignments

        table, assigner, unfamiliar = self.open(data), self._assigner(), []

        def added(block: Block) -> dict[str, np.ndarray]:
            columns = assigner.of_block(block)
            unfamiliar.append(int(columns["unfamiliar"].sum()))
            return columns | {"probability": rounded(columns["probability"])}

        write = partial(
            write_assignments,
            table,
            added=added,
            schema=self.model.schema,
            among=self.table_columns,
        )
        if isinstance(destination, str | os.PathLike):
            path = Path(destination)
            atomic.refuse_inputs([path], table.paths)
            if path.suffix.lower() not in (".csv", ".parquet"):
                raise InputError(f"Assignments are written to a .csv or .parquet file, not {path}.")
            atomic.refuse_foreign(path, atomic.ends_with_columns(path, _Assigner.COLUMNS))
            atomic.write_together({path: write})
        else:
            write(destination)
        return sum(unfamiliar)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the model as JSON, for `load`. Given a folder, it writes model.json there."""
        from clustervet.selection.saving import model_json, model_path

        return atomic.write_marked(model_path(path), model_json(self), atomic.MODEL_MARK)

    def __repr__(self) -> str:
        return f"<Clustering: {self.verdict}, on {listed(self.columns)}>"

    def _rows(self, table: Table) -> Rows:
        return table.read(self.model.schema, self.table_columns)

    def _assigner(self) -> "_Assigner":
        return _Assigner(self.model, self.familiarity, shown_labels(self.group_names))

    def _drift(self, rows: Rows) -> Drift:
        values = rows.sample(sample_size(rows.n_columns), self.seed).values
        return self.familiarity.drift(self.model, values, self.columns, self.group_names)

    def _warn_of_drift(self, rows: Rows) -> None:
        if drift := self._drift(rows):
            warnings.warn(str(drift), DriftWarning, stacklevel=3)


def shown_labels(group_names: list[str]) -> np.ndarray:
    """What a table's `cluster` column shows for each label. Noise comes last, where −1 finds it."""
    names = [*group_names, "-1"]
    whole = all(n.removeprefix("-").isdecimal() and len(n) < 18 and str(int(n)) == n for n in names)
    if not whole:
        return np.array(names, dtype=object)
    return np.array([int(name) for name in names])


def rounded(probability: np.ndarray) -> np.ndarray:
    """Probabilities for a file, where further digits would only be noise."""
    return np.round(probability.astype(np.float64), 4)


@dataclass(frozen=True)
class _Assigner:
    """All that a worker needs to assign a block."""

    COLUMNS = ("cluster", "probability", "unfamiliar")

    model: Model
    familiarity: Familiarity
    shown: np.ndarray

    def of_block(self, block: Block) -> dict[str, np.ndarray]:
        labels, probability = self.model.assign(block.values)
        unfamiliar = self.familiarity.unfamiliar(self.model, block.values)
        return dict(zip(self.COLUMNS, (self.shown[labels], probability, unfamiliar), strict=True))


def _labels(model: Model, block: Block) -> np.ndarray:
    return model.assign(block.values)[0]
