"""model.json and result.json: plain JSON, with no pickle and no row of the table."""

import hashlib
import json
import math
import os
from dataclasses import asdict, fields, is_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from clustervet.api.clustering import Clustering
from clustervet.checks.predictive import PredictiveCheck
from clustervet.decision.records import Border, Evidence, GroupCheck, Index, Reason, Structure
from clustervet.errors import InputError
from clustervet.selection.familiarity import Familiarity
from clustervet.selection.model import Model
from clustervet.tables import atomic
from clustervet.tables.schema import ColumnSchema, Schema
from clustervet.version import __version__

if TYPE_CHECKING:
    from clustervet.api.result import Selection

FORMAT_VERSION = 1
_LARGEST_MODEL_BYTES = 2**29


def load(path: str | os.PathLike[str]) -> Clustering:
    """Read a model that `save` or the command line wrote: model.json, or the folder that has it."""
    path = model_path(path)
    saved = _read_json(path)
    kind = saved.get("format") if isinstance(saved, dict) else None
    if kind != "clustervet-model":
        hint = " The model is in model.json, beside it." if kind == "clustervet-result" else ""
        raise InputError(f"{path} is not a clustervet model.{hint}")
    version = saved.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, which is newer than the version "
            f"{FORMAT_VERSION} that clustervet {__version__} reads. Upgrade clustervet."
        )
    try:
        if saved.pop("checksum") != _checksum(saved):
            raise ValueError("its contents do not match its checksum")
        return _clustering(saved)
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged: {cause}. Save the model again.") from error


def model_path(path: str | os.PathLike[str]) -> Path:
    path = Path(path).expanduser()
    return path / "model.json" if path.is_dir() else path


def model_json(found: Clustering) -> str:
    """The text of model.json, with one line for each top-level key."""
    record = _plain(
        {
            **_heading("clustervet-model", found),
            "columns": found.columns,
            "table_columns": found.table_columns,
            "missing": found.missing,
            "group_names": found.group_names,
            "model": found.model.to_dict(),
            "familiarity": found.familiarity,
            "evidence": found.evidence,
        }
    )
    record["checksum"] = _checksum(record)
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def result_json(found: "Selection") -> str:
    return json.dumps(result_record(found), indent=2, allow_nan=False) + "\n"


def result_record(found: "Selection") -> dict[str, Any]:
    return _plain(
        {
            **_heading("clustervet-result", found),
            "verdict": found.verdict,
            "source": found.table.name,
            "rows": len(found.labels),
            "noise_rows": found.noise_rows,
            "unusable_rows": found.labelling.unusable_rows,
            "columns": [{"name": r.name, "used": r.used, "reason": r.reason} for r in found.roles],
            "notes": found.notes,
            "groups": [_group_record(found, label) for label in range(found.k)],
            "alternatives": [{"k": each.k, "reason": each.reason} for each in found.alternatives],
            "evidence": found.evidence,
        }
    )


def _heading(kind: str, found: Clustering) -> dict[str, Any]:
    return {
        "format": kind,
        "format_version": FORMAT_VERSION,
        "clustervet_version": __version__,
        "k": found.k,
        "structure": found.structure,
        "seed": found.seed,
    }


def _group_record(found: "Selection", label: int) -> dict[str, Any]:
    return {
        **asdict(found.group_check(label)),
        "name": found.group_names[label],
        "rows": found.sizes[label],
        "traits": found.profiles.traits[label],
        "typical": dict(zip(found.columns, found.profiles.typical[label], strict=True)),
    }


def _plain(value: Any) -> Any:
    """`value` in JSON's own types. A number that is not finite becomes null."""
    if isinstance(value, PredictiveCheck):
        return _plain(replace(value, margins=[], plane=None).to_dict())  # its plots hold real rows
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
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


def _clustering(saved: dict[str, Any]) -> Clustering:
    model = Model.from_dict(saved["model"], Schema(tuple(map(ColumnSchema, saved["columns"]))))
    columns, names = list(saved["columns"]), list(saved["group_names"])
    if len(names) != model.k or not set(columns) <= set(saved["table_columns"]):
        raise ValueError("its groups or columns do not agree with each other")
    return Clustering(
        model=model,
        evidence=_evidence(saved["evidence"]),
        columns=columns,
        table_columns=list(saved["table_columns"]),
        group_names=names,
        familiarity=Familiarity.from_dict(saved["familiarity"], model.k, len(columns)),
        seed=int(saved["seed"]),
        missing=[float(code) for code in saved["missing"]],
    )


def _evidence(saved: dict[str, Any]) -> Evidence:
    if saved["structure"] not in get_args(Structure):
        raise ValueError(f"{saved['structure']!r} is no structure")
    rebuilt: dict[str, Any] = {
        "reasons": [Reason(**each) for each in saved["reasons"]],
        "borders": [Border(**b | {"groups": tuple(b["groups"])}) for b in saved["borders"]],
        "groups": [GroupCheck(**each) for each in saved["groups"]],
        "indices": [Index(**each) for each in saved["indices"]],
        "merges": [tuple(pair) for pair in saved["merges"]],
        "splits": [tuple(pair) for pair in saved["splits"]],
        "predictive": saved["predictive"] and PredictiveCheck.from_dict(saved["predictive"]),
    }
    return Evidence(**saved | rebuilt)
