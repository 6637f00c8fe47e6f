"""The summary as result.json, for programs."""

import json
from dataclasses import asdict
from typing import Any

from clustervet.report.summary import Summary
from clustervet.selection.saving import entry_record, evidence_record, heading, plain


def result_json(summary: Summary) -> str:
    return json.dumps(result_record(summary), indent=2, allow_nan=False) + "\n"


def result_record(summary: Summary) -> dict[str, Any]:
    return plain(
        {
            **heading("clustervet-result", summary.k, summary.evidence, summary.seed),
            "verdict": summary.verdict,
            "source": summary.source,
            "rows": summary.rows,
            "noise_rows": summary.noise_rows,
            "unusable_rows": summary.unusable_rows,
            "columns": [
                {"name": r.name, "used": r.used, "reason": r.reason} for r in summary.roles
            ],
            "notes": summary.notes,
            "groups": [_group_record(summary, label) for label in range(summary.k)],
            "alternatives": [{"k": each.k, "reason": each.reason} for each in summary.alternatives],
            "evidence": evidence_record(summary.evidence),
        }
    )


def _group_record(summary: Summary, label: int) -> dict[str, Any]:
    return {
        **entry_record("groups", summary.group_check(label)),
        "name": summary.group_names[label],
        "rows": summary.sizes[label],
        "traits": [asdict(trait) for trait in summary.profiles.traits[label]],
        "typical": dict(zip(summary.columns, summary.profiles.typical[label], strict=True)),
    }
