"""model.json: plain JSON, with no pickle and no row of the table.

Every key is spelled out here, so that renaming a class or a field cannot change the file.
"""

import hashlib
import json
import math
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

from clustervet.checks.predictive import PredictiveCheck
from clustervet.decision.records import (
    Border,
    Evidence,
    GroupCheck,
    Index,
    Nesting,
    Ranking,
    Reason,
    Structure,
)
from clustervet.errors import InputError
from clustervet.selection.familiarity import Familiarity
from clustervet.selection.migrations import FORMAT_VERSION, migrate
from clustervet.selection.model import Model
from clustervet.tables import atomic
from clustervet.tables.schema import ColumnSchema, Schema
from clustervet.tables.sources.reduction import Reduction
from clustervet.version import __version__

_LARGEST_MODEL_BYTES = 2**29

# The keys of `evidence`: those that hold plain values, and those that hold lists of records.
_VALUES = (
    "structure",
    "confidence",
    "plausible_k",
    "one_group_probability",
    "settled_by",
    "description",
    "searched_rows",
    "preparation",
    "candidates",
    "pruned_weights",
)
_PAIRS = ("k_probabilities", "merges", "splits")
_RECORDS: dict[str, tuple[type, tuple[str, ...]]] = {
    "reasons": (Reason, ("topic", "text")),
    "borders": (Border, ("groups", "depth", "z", "kind")),
    "groups": (
        GroupCheck,
        ("label", "silhouette", "nearest", "stability", "stability_baseline", "verdict"),
    ),
    "indices": (Index, ("name", "value", "baseline", "baseline_error", "higher_is_better")),
    "rankings": (Ranking, ("name", "k", "score", "structure", "verdicts")),
    "nesting": (Nesting, ("coarse", "fine", "coarse_groups", "fine_groups", "counts")),
}


class SavedModel(NamedTuple):
    """What the file holds."""

    model: Model
    evidence: Evidence
    familiarity: Familiarity
    table_columns: list[str]
    group_names: list[str]
    names: list[str]
    seed: int
    missing: list[float]
    reduction: Reduction | None


def model_path(path: str | os.PathLike[str]) -> Path:
    path = Path(path).expanduser()
    return path / "model.json" if path.is_dir() else path


def model_json(saved: SavedModel) -> str:
    """The text of model.json, with one line for each top-level key."""
    record = plain(
        {
            **heading("clustervet-model", len(saved.group_names), saved.evidence, saved.seed),
            "columns": saved.model.schema.names,
            "schema": [asdict(column) for column in saved.model.schema.columns],
            "table_columns": saved.table_columns,
            "missing": saved.missing,
            "reduction": saved.reduction and saved.reduction.to_dict(),
            "group_names": saved.group_names,
            "names": saved.names,
            "model": saved.model.to_dict(),
            "familiarity": saved.familiarity.to_dict(),
            "evidence": evidence_record(saved.evidence),
        }
    )
    record["checksum"] = _checksum(record)
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_model(path: str | os.PathLike[str]) -> SavedModel:
    """A model.json of any format version up to ours, or the one in a folder."""
    path = model_path(path)
    record = _read_json(path)
    kind = record.get("format") if isinstance(record, dict) else None
    if kind != "clustervet-model":
        hint = " The model is in model.json, beside it." if kind == "clustervet-result" else ""
        raise InputError(f"{path} is not a clustervet model.{hint}")
    version = record.get("format_version")
    if isinstance(version, int | float) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, which is newer than the version "
            f"{FORMAT_VERSION} that clustervet {__version__} reads. Upgrade clustervet."
        )
    try:
        if record.pop("checksum") != _checksum(record):
            raise ValueError("its contents do not match its checksum")
        return _saved_model(migrate(record))
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged: {cause}. Save the model again.") from error


def heading(kind: str, k: int, evidence: Evidence, seed: int) -> dict[str, Any]:
    """The keys with which model.json and result.json both begin."""
    return {
        "format": kind,
        "format_version": FORMAT_VERSION,
        "clustervet_version": __version__,
        "k": k,
        "structure": evidence.structure,
        "confidence": evidence.confidence,
        "plausible_k": evidence.plausible_k,
        "seed": seed,
    }


def evidence_record(evidence: Evidence) -> dict[str, Any]:
    record = {key: getattr(evidence, key) for key in (*_VALUES, *_PAIRS)}
    for key in _RECORDS:
        record[key] = [entry_record(key, entry) for entry in getattr(evidence, key)]
    check = evidence.predictive
    # What the check's plots draw includes real rows.
    record["predictive"] = check and check.to_dict() | {
        "margins": [],
        "plane": None,
        "residuals": None,
    }
    return record


def entry_record(key: str, entry: Any) -> dict[str, Any]:
    """One entry of the list that `evidence` has under `key`."""
    return {name: getattr(entry, name) for name in _RECORDS[key][1]}


def plain(value: Any) -> Any:
    """`value` in JSON's own types. A number that is not finite becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _checksum(record: dict[str, Any]) -> str:
    """Of the values, not their spelling: a tool may indent the file, or write 1.0 as 1."""
    values = json.loads(json.dumps(record), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _read_json(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            # A large table given by mistake is turned away unread.
            if path.stat().st_size > _LARGEST_MODEL_BYTES:
                return None
            return json.load(file)
    except OSError as error:
        raise InputError(f"The model {path} cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        fault = "is damaged" if atomic.bears_mark(path, atomic.MODEL_MARK) else "is not a model"
        raise InputError(f"{path} {fault}: it is not valid JSON ({error}).") from error


def _saved_model(record: dict[str, Any]) -> SavedModel:
    schema = Schema(tuple(ColumnSchema(**_with_tuples(column)) for column in record["schema"]))
    model = Model.from_dict(record["model"], schema)
    if (
        not len(record["group_names"]) == len(record["names"]) == model.k
        or record["columns"] != schema.names
        or not set(schema.names) <= set(record["table_columns"])
    ):
        raise ValueError("its groups or columns do not agree with each other")
    return SavedModel(
        model=model,
        evidence=_evidence(record["evidence"]),
        familiarity=Familiarity.from_dict(record["familiarity"], model.k, len(schema.columns)),
        table_columns=list(record["table_columns"]),
        group_names=list(record["group_names"]),
        names=list(record["names"]),
        seed=int(record["seed"]),
        missing=[float(code) for code in record["missing"]],
        reduction=Reduction.from_dict(record["reduction"]) if record.get("reduction") else None,
    )


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(item) for key, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


def _evidence(record: dict[str, Any]) -> Evidence:
    if record["structure"] not in get_args(Structure):
        raise ValueError(f"{record['structure']!r} is no structure")
    record = record | {"borders": [_with_tuples(border) for border in record["borders"]]}
    parts = {key: record[key] for key in _VALUES}
    parts |= {key: [tuple(pair) for pair in record[key]] for key in _PAIRS}
    for key, (kind, names) in _RECORDS.items():
        parts[key] = [kind(**{name: entry[name] for name in names}) for entry in record[key]]
    check = record["predictive"]
    return Evidence(**parts, predictive=check and PredictiveCheck.from_dict(check))
