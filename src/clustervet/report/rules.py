"""A set of rules as plain words, and as SQL."""

import math
from collections.abc import Mapping, Sequence

from clustervet.explain.rules import Rule, RuleSet
from clustervet.explain.tree import Condition
from clustervet.phrasing import counted, listed, percent
from clustervet.report.console import printable


def rules_text(found: RuleSet, names: Sequence[str]) -> str:
    """Each group's rules under its name."""
    lines, previous = [agreement(found)], None
    for rule in found.rules:
        if rule.label != previous:
            lines += ["", printable(names[rule.label]) if rule.label >= 0 else "In no group"]
        lines.append(
            f"  {'or' if rule.label == previous else 'if'} {printable(rule_text(found, rule))}  "
            f"({percent(rule.share)} of rows, {percent(rule.purity)} right)"
        )
        previous = rule.label
    return "\n".join(lines)


def agreement(found: RuleSet) -> str:
    rules = counted(len(found.rules), "rule")
    verb = "agrees" if len(found.rules) == 1 else "agree"
    return f"{rules} {verb} with {percent(found.accuracy)} of held-out labels."


def rule_text(found: RuleSet, rule: Rule) -> str:
    return " and ".join(condition_texts(found, rule))


def condition_texts(found: RuleSet, rule: Rule) -> list[str]:
    return [_in_words(found, condition) for condition in rule.conditions] or ["any row"]


def rules_sql(
    found: RuleSet,
    labels: Sequence[int | str],
    spellings: Mapping[int, Sequence[Sequence[str]]],
    missing: Sequence[float],
) -> str:
    """A CASE expression.

    `labels` has each group's value, and last that of noise. `spellings` has, by column and level,
    the ways in which the table writes it. `missing` are codes that hold for every column.
    """
    if len(found.rules) == 1:
        return _literal(labels[found.rules[0].label])
    lines = []
    for rule in found.rules:
        tests = (_in_sql(found, each, spellings, missing) for each in rule.conditions)
        lines.append(f"  WHEN {' AND '.join(tests)} THEN {_literal(labels[rule.label])}")
    return "\n".join(["CASE", *lines, "END"])


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(value: int | str) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def _number(value: float) -> str:
    """With every digit, so that the rule that is read is the rule that was tested."""
    return repr(float(value) + 0.0).removesuffix(".0")


def _is_empty(condition: Condition) -> bool:
    return condition.low >= condition.high or condition.codes == frozenset()


def _in_words(found: RuleSet, condition: Condition) -> str:
    column = found.schema.columns[condition.column]
    name, low, high = column.name, _number(condition.low), _number(condition.high)
    if _is_empty(condition):
        return f"{name} is missing"
    if condition.codes is not None:
        own = [level for code, level in enumerate(column.levels) if code in condition.codes]
        rest = [level for level in column.levels if level not in own]
        if not rest:
            return f"{name} is known"
        is_negated = len(rest) < len(own) and len(own) > 2
        text = f"{name} is {'not ' * is_negated}{listed(rest if is_negated else own, 99, 'or')}"
    elif math.isinf(condition.low):
        text = f"{name} is known" if math.isinf(condition.high) else f"{name} ≤ {high}"
    else:
        text = f"{name} > {low}" if math.isinf(condition.high) else f"{low} < {name} ≤ {high}"
    is_told = condition.takes_missing and found.has_missing[condition.column]
    return f"{text} (or missing)" if is_told else text


def _in_sql(
    found: RuleSet,
    condition: Condition,
    spellings: Mapping[int, Sequence[Sequence[str]]],
    missing: Sequence[float],
) -> str:
    column = found.schema.columns[condition.column]
    cell = identifier(column.name)
    if condition.codes is not None:
        # A level never seen goes where a missing cell does, so that side lists the other levels.
        levels = [
            _literal(text)
            for code, texts in enumerate(spellings[condition.column])
            if (code in condition.codes) != condition.takes_missing
            for text in texts
        ]
        if condition.takes_missing:
            return f"({cell} IS NULL OR {cell} NOT IN ({', '.join(levels)}))"
        return f"{cell} IN ({', '.join(levels)})"
    for code in dict.fromkeys([*missing, *column.missing]):
        cell = f"NULLIF({cell}, {_number(code)})"
    if _is_empty(condition):
        return f"{cell} IS NULL"
    ends = [(">", condition.low), ("<=", condition.high)]
    tests = [f"{cell} {sign} {_number(end)}" for sign, end in ends if math.isfinite(end)]
    test = " AND ".join(tests) or f"{cell} IS NOT NULL"
    return f"({test} OR {cell} IS NULL)" if condition.takes_missing else test
