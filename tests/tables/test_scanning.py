"""The compiled scan of a large CSV gives what the reading of every cell as text gives."""

import io

import numpy as np
import pytest

from clustervet import InputError
from clustervet.tables import limits
from clustervet.tables.opening import open_table
from clustervet.tables.text import delimited
from clustervet.tables.text.scanning import scan

ODD_CELLS = [
    *["", "NA", "x1", " 3", "1e", "-", "5.", ".5", "+2", "<0.5", "$4", "é", "1e400", "2.500"],
    *['"7"', '""', '"a""b"', '"x;\ny"', '5" pipe', "1,5", "0." + "3" * 30, "9" * 25, "-0"],
]


def test_every_number_is_read_to_the_last_bit():
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-5, 16, 20_000)
    cells = [form.format(v) for v in values.tolist() for form in ("{!r}", "{:.17e}", "{:.2f}")]
    cells += [str(2**53 + step) + tail for step in range(9) for tail in ("", ".0", ".5")]
    found = scan("".join(f"1,{cell}\n" for cell in cells).encode(), ",", 2).values[:, 1]
    is_read = ~np.isnan(found)
    assert is_read.mean() > 0.98
    np.testing.assert_array_equal(found[is_read], np.array(list(map(float, cells)))[is_read])


def outcome(content):
    try:
        table = open_table(io.StringIO(content, newline=""))
    except InputError as error:
        return str(error)
    numeric = [index for index, column in enumerate(table.columns) if column.holds == "numbers"]
    cells = [table.text(name).tolist() for name in table.names]
    return repr(table.columns), table.notes, cells, repr(table.raw_values(numeric).tolist())


@pytest.mark.parametrize("held_bytes", [0, 2**20])
def test_odd_cells_and_rows_change_nothing(held_bytes, monkeypatch):
    monkeypatch.setattr(delimited, "PART_BYTES", 2**9)
    monkeypatch.setattr(limits, "HELD_TEXT_BYTES", held_bytes)
    rng, scans = np.random.default_rng(held_bytes), []
    for _ in range(15):
        separator, end = rng.choice(list(",;\t")), rng.choice(["\n", "\r\n"])
        mark = "," if separator != "," and rng.random() < 0.5 else "."
        rows = [
            [f"{x:.2f}".replace(".", mark), str(rng.integers(999)), rng.choice(["u", '"v w"'])]
            for x in rng.normal(0, 50, 120)
        ]
        for row in rng.integers(5, 110, 5):
            rows[row][rng.integers(3)] = rng.choice(ODD_CELLS)
        rows[rng.integers(5, 110)] = [[], list("abc"), ["1"], ["", "", ""]][rng.integers(4)]
        content = "".join(separator.join(row) + end for row in [list("abc"), *rows])
        monkeypatch.setattr(delimited, "scan", lambda *given: None)
        expected = outcome(content)
        monkeypatch.setattr(delimited, "scan", lambda *a: scans.append(scan(*a)) or scans[-1])
        assert outcome(content) == expected, content
    assert sum(map(bool, scans)) > len(scans) / 2
