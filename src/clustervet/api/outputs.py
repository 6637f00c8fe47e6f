"""The files that `select`, `segment`, `check` and `compare` write."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from clustervet.api.clustering import rounded, shown_labels
from clustervet.errors import InputError
from clustervet.rows.base import Block
from clustervet.selection.labelling import Labelling
from clustervet.selection.model import Model
from clustervet.tables import atomic
from clustervet.tables.table import Table
from clustervet.tables.writing import write_assignments

_ADDED = ("cluster", "probability")


def output_paths(
    folder: Path, parquet: bool, inputs: Sequence[Path], with_fit: bool = False
) -> dict[str, Path]:
    """Where each output goes. It raises if an input or someone else's file is in the way."""
    nearest = next(place for place in [folder, *folder.absolute().parents] if place.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, but the results need a folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"The folder {nearest} cannot be written to. Name another with --out.")
    paths = {
        "report": folder / "report.html",
        "assignments": _assignments_path(folder, parquet),
        "result": folder / "result.json",
        "model": folder / "model.json",
    }
    if with_fit:
        paths["fit"] = folder / "fit.csv"
    atomic.refuse_inputs(paths.values(), inputs)
    ours = {
        "report": atomic.bears_mark(paths["report"], atomic.REPORT_MARK),
        "assignments": _is_earlier_assignments(paths["assignments"]),
        "result": atomic.bears_mark(paths["result"], atomic.RESULT_MARK),
        "model": atomic.bears_mark(paths["model"], atomic.MODEL_MARK),
        "fit": with_fit and atomic.ends_with_columns(paths["fit"], ("converged", "reason")),
    }
    for name, path in paths.items():
        atomic.refuse_foreign(path, ours[name])
    return paths


def write_outputs(
    folder: Path,
    parquet: bool,
    table: Table,
    labelling: Labelling,
    group_names: list[str],
    texts: Mapping[str, Callable[[], str]],
    compared: Model | None = None,
) -> dict[str, Path]:
    """Write all the files, or leave the folder as it was. `texts` make all but the assignments.

    With the model of a comparison, the assignments hold its posteriors, and "fit" is a text too.
    """
    paths = output_paths(folder, parquet, table.paths, with_fit=compared is not None)
    other_format = _assignments_path(folder, not parquet)
    outdated = _is_earlier_assignments(other_format)
    outdated = outdated and not atomic.is_among(other_format, table.paths)
    assignments = partial(_write_assignments, table, labelling, group_names, compared)
    writers = {paths[name]: atomic.text_writer(make()) for name, make in texts.items()}
    atomic.write_together({paths["assignments"]: assignments, **writers})
    if outdated:  # its labels would pass for the new model's
        other_format.unlink()
    return paths


def _assignments_path(folder: Path, parquet: bool) -> Path:
    return folder / f"assignments.{'parquet' if parquet else 'csv'}"


def _is_earlier_assignments(path: Path) -> bool:
    """A table has no room for a mark, so it is known by its columns and by the result beside it."""
    beside = atomic.bears_mark(path.with_name("result.json"), atomic.RESULT_MARK)
    return beside and atomic.ends_with_columns(path, _ADDED)


def _write_assignments(
    table: Table, labelling: Labelling, group_names: list[str], compared: Model | None, path: Path
) -> None:
    shown = shown_labels(group_names)

    def added(block: Block) -> dict[str, np.ndarray]:
        span = slice(block.start, block.start + len(block.values))
        columns = shown[labelling.labels[span]], rounded(labelling.probability[span])
        posteriors = {}
        if compared:
            chances = compared.probabilities(block.values).T
            chances = np.where(np.isnan(columns[1]), np.nan, chances.round(6))
            posteriors = {f"posterior_{label}": own for label, own in enumerate(chances)}
        return posteriors | dict(zip(_ADDED, columns, strict=True))

    write_assignments(table, path, added, schema=compared.schema if compared else None)
