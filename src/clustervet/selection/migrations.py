"""Model files of earlier format versions, brought up to date. Each step works on plain JSON."""

from typing import Any

FORMAT_VERSION = 2


def migrate(record: dict[str, Any]) -> dict[str, Any]:
    """The contents of a model.json, as the current format version would hold them."""
    if record["format_version"] == 1:
        record = _from_version_1(record)
    if record["format_version"] != FORMAT_VERSION:
        raise ValueError(f"{record['format_version']!r} is no format version")
    return record


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """Every column was a measurement, and no confidence was worked out: none is made up."""
    evidence = record["evidence"]
    doubt = {"confidence": None, "plausible_k": [record["k"]]}
    added = {
        "settled_by": evidence.get("settled_by", "data"),
        "k_probabilities": [],
        "one_group_probability": None,
        "groups": [group | {"verdict": None} for group in evidence["groups"]],
        "rankings": [],
        "nesting": [],
    }
    return {
        **record,
        **doubt,
        "format_version": 2,
        "schema": [{"name": name} for name in record["columns"]],
        "model": record["model"] | {"preparation": _unscaled(record["model"]["preparation"])},
        "names": record["group_names"],
        "evidence": evidence | doubt | added,
    }


def _unscaled(preparation: dict[str, Any]) -> dict[str, Any]:
    """There were no categories, and principal components kept their own scale."""
    if projection := preparation["projection"]:
        projection = projection | {"scales": [1.0] * len(projection["variances"])}
    return preparation | {"projection": projection, "indicators": None}
