"""The summary as result.json, for programs."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import product
from typing import Any

from clustervet.explain.outcomes import Outcome
from clustervet.explain.rules import RuleSet
from clustervet.report import verdicts
from clustervet.report.rules import rule_text
from clustervet.report.summary import Summary
from clustervet.selection.saving import entry_record, evidence_record, heading, plain

OUTCOME_KEYS = (
    *("outcome", "level", "group", "name", "rows"),
    *("estimate", "low", "high", "observed", "p_value"),
)


def result_json(summary: Summary) -> str:
    return json.dumps(result_record(summary), indent=2, allow_nan=False) + "\n"


def result_record(summary: Summary) -> dict[str, Any]:
    return plain(
        {
            **heading("clustervet-result", summary.k, summary.evidence, summary.seed),
            "verdict": verdicts.verdict(summary.k, summary.evidence),
            "headline": verdicts.headline(summary),
            "source": summary.source,
            "rows": summary.rows,
            "noise_rows": summary.noise_rows,
            "unusable_rows": summary.unusable_rows,
            "columns": _column_records(summary),
            "notes": summary.notes,
            "groups": [_group_record(summary, label) for label in range(summary.k)],
            "outcomes": outcome_records(summary.outcomes, summary.names),
            "rules": summary.rules and _rules_record(summary.rules) | {"sql": summary.sql},
            "alternatives": [{"k": each.k, "reason": each.reason} for each in summary.alternatives],
            "evidence": evidence_record(summary.evidence),
        }
    )


def outcome_records(outcomes: Sequence[Outcome], names: Sequence[str]) -> list[dict[str, Any]]:
    """One for each group, and each outcome's mean or level."""
    records = []
    for outcome in outcomes:
        result = outcome.result
        parts = result.estimates, result.low, result.high, outcome.observed
        for (place, level), (label, name) in product(outcome.reported, enumerate(names)):
            which = outcome.column, level, label, name, outcome.rows[label]
            values = *which, *(part[label, place] for part in parts), result.p_value
            records.append(dict(zip(OUTCOME_KEYS, values, strict=True)))
    return records


def _column_records(summary: Summary) -> list[dict[str, Any]]:
    importance = dict(zip(summary.columns, summary.profiles.importance, strict=True))
    return [
        {"name": r.name, "used": r.used, "reason": r.reason, "importance": importance.get(r.name)}
        for r in summary.roles
    ]


def _group_record(summary: Summary, label: int) -> dict[str, Any]:
    profiles, columns = summary.profiles, summary.columns
    typical = dict(zip(columns, profiles.typical[label], strict=True))
    return {
        **entry_record("groups", summary.group_check(label)),
        "name": summary.group_names[label],
        "title": summary.titles[label],
        "rows": summary.sizes[label],
        "traits": [asdict(trait) for trait in profiles.traits[label]],
        "typical": typical | {columns[i]: profiles.commonest(label, i)[0] for i in profiles.levels},
        "shares": {
            columns[i]: dict(zip(levels, profiles.shares[i][label], strict=True))
            for i, levels in profiles.levels.items()
        },
    }


def _rules_record(found: RuleSet) -> dict[str, Any]:
    rules = [
        {"group": r.label, "text": rule_text(found, r), "share": r.share, "purity": r.purity}
        for r in found.rules
    ]
    return {"accuracy": found.accuracy, "rules": rules}
