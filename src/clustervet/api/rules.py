"""`found.rules`: the groups as a few rules that a person can read and a database can run."""

from dataclasses import dataclass

from clustervet.api.clustering import shown_labels
from clustervet.explain.rules import RuleSet
from clustervet.report.rules import identifier, rules_sql, rules_text
from clustervet.tables.levels import as_codes, distinct_texts, level_key
from clustervet.tables.schema import ColumnSchema
from clustervet.tables.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Rules:
    """It prints as plain rules. Every row meets exactly one of them."""

    found: RuleSet
    names: list[str]  # as they are printed
    group_names: list[str]
    cells: Table  # the rows that the rules were made from

    @property
    def accuracy(self) -> float:
        """The share of rows, not used to make the rules, to which they give the model's label."""
        return self.found.accuracy

    def to_sql(self, table: str | None = None) -> str:
        """A CASE expression for the `cluster` column or, given a table's name, a whole SELECT."""
        columns = self.found.schema.columns
        tested = {condition.column for rule in self.found.rules for condition in rule.conditions}
        spellings = {i: _spellings(self.cells, columns[i]) for i in tested if columns[i].is_coded}
        labels = shown_labels(self.group_names).tolist()
        case = rules_sql(self.found, labels, spellings, self.cells.missing)
        if table is None:
            return case
        return f'SELECT *, {case} AS "cluster"\nFROM {identifier(table)}'

    def __len__(self) -> int:
        return len(self.found.rules)

    def __repr__(self) -> str:
        return rules_text(self.found, self.names)


def _spellings(table: Table, column: ColumnSchema) -> list[list[str]]:
    """For each level, the ways in which the table writes it, and a database may store it."""
    found = [{level} for level in column.levels]
    for batch in table.batches():
        texts = distinct_texts(batch[table.names.index(column.name)])[0]
        codes = as_codes(texts, column.levels, column.missing)
        for text, code in zip(texts.to_pylist(), codes, strict=True):
            if code >= 0:
                found[int(code)].add(text)
    # A database keeps True as 1.
    return [
        sorted({*texts, str(key)} if (key := level_key(level)) in (0, 1) else texts)
        for level, texts in zip(column.levels, found, strict=True)
    ]
