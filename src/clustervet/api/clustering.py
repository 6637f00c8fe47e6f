"""A fitted clustering without its table: what is saved, and what assigns new rows."""

import os
import warnings
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self

import numpy as np

from clustervet.api.deferred import Deferred
from clustervet.api.predictive import PredictiveResult
from clustervet.decision.records import Confidence, Evidence, Structure
from clustervet.errors import InputError
from clustervet.phrasing import counted, listed
from clustervet.report import verdicts
from clustervet.report.drift import Drift, describe_drift
from clustervet.rows.base import Block, Rows
from clustervet.selection.familiarity import DriftWarning, Familiarity
from clustervet.selection.labelling import sample_size
from clustervet.selection.model import Model
from clustervet.selection.saving import SavedModel, model_json, model_path, read_model
from clustervet.tables import atomic
from clustervet.tables.opening import open_table
from clustervet.tables.sources.reduction import Reduction
from clustervet.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(eq=False, repr=False)
class Clustering:
    """`load` returns one. The result of `select` or `check` is one, and knows its rows too."""

    model: Model
    table_columns: list[str]  # all those of the fitted table, to match new ones that lack names
    group_names: list[str]  # "0", "1", ..., the labels given to `check`, or those from `rename`
    seed: int
    missing: list[float]  # numbers that stood for a missing cell, and will in new rows
    reduction: Reduction | None  # that made the columns out of a sparse or very wide matrix
    _settled: Evidence  # the part of the evidence that the decision itself made
    _evidence: Deferred[Evidence]
    _familiarity: Deferred[Familiarity]
    _names: Deferred[list[str]]

    @property
    def k(self) -> int:
        """The number of groups: 1 when `select` finds none."""
        return len(self.group_names)

    @property
    def structure(self) -> Structure:
        return self._settled.structure

    @property
    def confidence(self) -> Confidence | None:
        """How sure the answer is. A model that was saved in format version 1 has None."""
        return self._settled.confidence

    @property
    def plausible_k(self) -> list[int]:
        """The numbers of groups that the table may well hold, in order, with `k` among them."""
        return sorted({self.k, *self._settled.plausible_k})

    @property
    def verdict(self) -> str:
        """The answer in a few words."""
        return verdicts.verdict(self.k, self._settled)

    @property
    def columns(self) -> list[str]:
        """Those that the model uses, in its order."""
        return self.model.schema.names

    @property
    def names(self) -> list[str]:
        """What to call each group: your own name for it, or else a few words from its traits."""
        return list(self._names())

    @cached_property
    def evidence(self) -> Evidence:
        """All that is behind the answer. Its checks run when it is first asked for."""
        evidence = self._evidence()
        if evidence.predictive:
            evidence = replace(evidence, predictive=PredictiveResult.of(evidence.predictive))
        return evidence

    @property
    def familiarity(self) -> Familiarity:
        return self._familiarity()

    def rename(self, names: Mapping[Any, str] | Sequence[str]) -> Self:
        """Name some groups, as in `{0: "Bargain hunters"}`, or all of them by a list.

        It changes this result, and returns it. From then on the `cluster` column shows the names.
        """
        changes = _name_changes(names, self.group_names)
        group_names = [changes.get(label, name) for label, name in enumerate(self.group_names)]
        if len({*group_names, "-1"}) <= self.k:
            raise InputError("Each group needs a name of its own, and -1 means no group.")
        self._names = Deferred.of([changes.get(g, name) for g, name in enumerate(self.names)])
        self.group_names = group_names
        return self

    @property
    def candidates(self) -> "pd.DataFrame":
        """Every model that was tried, with each score and its standard error."""
        import pandas as pd

        return pd.DataFrame(self.evidence.candidates)

    def open(self, data: Any, **options: Any) -> Table:
        """New rows, read as the fitted ones were. `options` are those of `open_table`."""
        options["missing"] = [*self.missing, *options.get("missing", ())]
        return open_table(data, schema=self.model.schema, reduction=self.reduction, **options)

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
        return atomic.write_marked(model_path(path), self.model_text(), atomic.MODEL_MARK)

    def model_text(self) -> str:
        """The text that `save` writes."""
        saved = SavedModel(
            model=self.model,
            evidence=self.evidence,
            familiarity=self.familiarity,
            table_columns=self.table_columns,
            group_names=self.group_names,
            names=self.names,
            seed=self.seed,
            missing=self.missing,
            reduction=self.reduction,
        )
        return model_json(saved)

    def __repr__(self) -> str:
        return f"<Clustering: {self.verdict}, on {listed(self.columns)}>"

    def _rows(self, table: Table) -> Rows:
        return table.read(self.model.schema, self.table_columns)

    def _assigner(self) -> "_Assigner":
        return _Assigner(self.model, self.familiarity, shown_labels(self.group_names))

    def _drift(self, rows: Rows) -> Drift:
        values = rows.sample(sample_size(rows.n_columns), self.seed).values
        changes = self.familiarity.changes(self.model, values)
        return describe_drift(changes, self.columns, self.group_names)

    def _warn_of_drift(self, rows: Rows) -> None:
        if drift := self._drift(rows):
            warnings.warn(str(drift), DriftWarning, stacklevel=3)


def load(path: str | os.PathLike[str]) -> Clustering:
    """Read a model that `save` or the command line wrote: model.json, or the folder that has it."""
    saved = read_model(path)
    return Clustering(
        model=saved.model,
        table_columns=saved.table_columns,
        group_names=saved.group_names,
        seed=saved.seed,
        missing=saved.missing,
        reduction=saved.reduction,
        _settled=saved.evidence,
        _evidence=Deferred.of(saved.evidence),
        _familiarity=Deferred.of(saved.familiarity),
        _names=Deferred.of(saved.names),
    )


def _name_changes(names: Mapping[Any, str] | Sequence[str], current: list[str]) -> dict[int, str]:
    """The new name for each label that gets one."""
    if hasattr(names, "items"):
        changes = {_label_of(group, current): name for group, name in names.items()}
    elif isinstance(names, str) or not isinstance(names, Sized) or len(names) != len(current):
        raise InputError(f"Give one name for each of the {counted(len(current), 'group')}.")
    else:
        changes = dict(enumerate(names))
    if not all(isinstance(name, str) and name.strip() for name in changes.values()):
        raise InputError("A group's name must be text, and not empty.")
    return {label: str(name) for label, name in changes.items()}


def _label_of(group: Any, current: list[str]) -> int:
    """A group goes by its name, or by its label unless its name is some other number."""
    if str(group) in current:
        return current.index(str(group))
    label = int(group) if isinstance(group, Integral) else -1
    if 0 <= label < len(current) and not current[label].isdecimal():
        return label
    raise InputError(f"There is no group {group!r}: choose from {listed(current, 12)}.")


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
