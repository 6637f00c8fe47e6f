"""Each way of saving a table gives the numbers of the clean file, or a clear refusal."""

import gzip
import io
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from clustervet import InputError
from clustervet.tables import limits
from clustervet.tables.opening import open_table
from clustervet.tables.roles import choose_columns

RNG = np.random.default_rng(0)
VALUES = np.c_[RNG.normal(800, 3000, 40).round(2), RNG.normal(5, 1, 40).round(1)]
NAMES = ["shop", "preço", "weight"]
SHOPS = [f"São João {index}" for index in range(40)]
TOTAL = "Total,{:.2f},{:.1f}".format(*VALUES.sum(0))


def lines(separator=",", spell=str):
    rows = [[shop, spell(a), str(b)] for shop, (a, b) in zip(SHOPS, VALUES, strict=True)]
    quote = lambda cell: f'"{cell}"' if separator in cell else cell  # noqa: E731
    return [separator.join(map(quote, row)) for row in [NAMES, *rows]]


def text(rows, end="\n"):
    return end.join(rows) + end


def european(row, thousands="."):
    return row.translate(str.maketrans({",": thousands, ".": ","}))


CLEAN = lines()
GROUPED = lines(";", "{:,.2f}".format)
FORMS = {
    "clean": text(CLEAN),
    "semicolons": text(lines(";")),
    "tabs": text(lines("\t")),
    "pipes": text(lines("|")),
    "spaces after commas": text(row.replace(",", ", ") for row in CLEAN),
    "quotes after spaces": text('"' + row.replace(",", '", "') + '"' for row in CLEAN),
    "decimal commas": text(map(european, lines(";"))),
    "thousands commas": text(lines(",", "{:,.2f}".format)),
    "thousands points": text(map(european, GROUPED)),
    "thousands spaces": text(european(row, "\u202f") for row in GROUPED),
    "thousands apostrophes": text(row.replace(",", "'") for row in GROUPED),
    "currency before": text(lines(",", lambda x: f"{'-' * int(x < 0)}${abs(x):,.2f}")),
    "currency after": text(map(european, lines(";", "{:,.2f}\xa0€".format))),
    "unit suffix": text(lines(",", "{} kg".format)),
    "per cent": text(lines(",", "{}%".format)),
    "unicode minus": text(CLEAN).replace("-", "−"),
    "brackets": text(lines(",", lambda x: f"({-x})" if x < 0 else str(x))),
    "trailing minus": text(lines(",", lambda x: f"{-x}-" if x < 0 else str(x))),
    "exponents": text(lines(",", "{:.8E}".format)),
    "bom": text(CLEAN).encode("utf-8-sig"),
    "utf-16": text(lines("\t"), "\r\n").encode("utf-16"),
    "windows-1252": text(CLEAN).encode("cp1252"),
    "gzip": gzip.compress(text(CLEAN).encode()),
    "gzip of utf-16": gzip.compress(text(CLEAN).encode("utf-16")),
    "crlf": text(CLEAN, "\r\n"),
    "cr": text(CLEAN, "\r"),
    "mixed line ends": text(CLEAN[:9], "\r\n") + text(CLEAN[9:]),
    "no last line end": text(CLEAN)[:-1],
    "title": text(["Sales, by shop", "", *CLEAN]),
    "padded title": text(["Sales 2024;;", ";;", *lines(";")]),
    "export details": text(["# Exported: 2024-01-02", "Year,2024", "Rows:,40", "", *CLEAN]),
    "two-row header": text(["Details,Values,", *CLEAN]),
    "sep line": text(["sep=;", *lines(";")]),
    "units row": text([CLEAN[0], ",EUR,kg", *CLEAN[1:]]),
    "empty rows": text([*CLEAN[:5], "", ",,", "   ", *CLEAN[5:], ",,", ""]),
    "repeated header": text([*CLEAN[:20], CLEAN[0], *CLEAN[20:]]),
    "empty columns": text("," + row.replace(",", ",,", 1) + ",," for row in CLEAN),
    "totals": text([*CLEAN, TOTAL]),
    "totals with no label": text([*CLEAN, TOTAL.removeprefix("Total")]),
    "footer": text([*CLEAN, "Source: our own books, audited, in part, last year"]),
    "totals and footer": text([*CLEAN, "", TOTAL, "", "Unaudited,,"]),
    "trailing separator": text(row + "," for row in CLEAN),
    "trailing separator below the header": text([CLEAN[0], *(row + "," for row in CLEAN[1:])]),
    "row names as R writes them": text(["preço,weight", *CLEAN[1:]]),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def used_values(table):
    names = [role.name for role in choose_columns(table) if role.used]
    return names, table.values(names)


@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_clean_file(form, saved):
    table = open_table(saved(FORMS[form]))
    names, values = used_values(table)
    assert names == NAMES[1:]
    np.testing.assert_array_equal(values, VALUES)
    assert SHOPS in [table.text(name).tolist() for name in table.names]


@pytest.mark.parametrize(
    ("form", "said"),
    [
        ("title", "Sales, by shop"),
        ("units row", "EUR, kg"),
        ("totals", "Total"),
        ("footer", "Source: our own books"),
        ("empty rows", "3 rows"),
    ],
)
def test_what_is_skipped_is_said(form, said, saved):
    (note,) = open_table(saved(FORMS[form])).notes
    assert said in note


def test_no_header(saved):
    table = open_table(saved(text(CLEAN[1:])))
    assert not table.named
    assert "--header 1" in table.notes[0]
    np.testing.assert_array_equal(used_values(table)[1], VALUES)


@pytest.mark.parametrize("options", [{}, {"header": "a b"}, {"delimiter": ",", "header": "a,b"}])
def test_files_that_numpy_saves(options, tmp_path):
    np.savetxt(tmp_path / "t.txt", VALUES, **options)
    table = open_table(tmp_path / "t.txt")
    assert table.names == (["a", "b"] if options else ["x0", "x1"])
    np.testing.assert_array_equal(table.values(table.names), VALUES)


@pytest.mark.parametrize("header", ["shop,2023,2024", ",0,1", "shop,400,410"])
def test_numbers_as_names(header, saved):
    first = SHOPS if header != "shop,400,410" else range(40)
    rows = [f"{name},{a},{b}" for name, (a, b) in zip(first, VALUES, strict=True)]
    table = open_table(saved(text([header, *rows])))
    assert (table.headers, table.n_rows) == (header.split(","), 40)


def test_a_first_row_of_rising_ratings_is_data(saved):
    rows = [",".join(map(str, row)) for row in np.random.default_rng(1).integers(1, 6, (30, 3))]
    assert open_table(saved(text(["1,2,3", *rows]))).n_rows == 31


def test_duplicate_names(saved):
    table = open_table(saved(text(["a,a,a_2", *CLEAN[1:]])))
    assert table.names == ["a", "a_3", "a_2"]
    np.testing.assert_array_equal(table.values(["a_3", "a_2"]), VALUES)


def test_a_trailing_separator_shifts_nothing(saved):
    table = open_table(saved("a,b\n1,10,\n2,20,\n"))
    assert table.values(["a", "b"]).tolist() == [[1, 10], [2, 20]]


@pytest.mark.parametrize("row", [1, 17, 40])
@pytest.mark.parametrize("cell", ["NA", "n/a", "#DIV/0!", "NaN", "about 3", "5k"])
def test_a_bad_cell_is_missing_and_named(cell, row, saved):
    rows = list(CLEAN)
    rows[row] = f"{SHOPS[row - 1]},{cell},{VALUES[row - 1, 1]}"
    table = open_table(saved(text(rows)))
    expected = VALUES.copy()
    expected[row - 1, 0] = np.nan
    np.testing.assert_array_equal(used_values(table)[1], expected)
    (note,) = table.notes
    assert all(part in note for part in (cell, f"row {row}", "preço"))


@pytest.mark.parametrize(
    "row", ["Nova,,", "Nova", "Nova,NA,NA", "Nova,refused,absent", "Total,9,4"]
)
@pytest.mark.parametrize("place", [1, 20, 41])
def test_an_odd_row_of_data_is_kept(row, place, saved):
    table = open_table(saved(text([*CLEAN[:place], row, *CLEAN[place:]])))
    assert (table.names, table.n_rows) == (NAMES, 41)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1,5\n2,25\n3\n4,5\n", [1.5, 2.25, 3, 4.5]),
        ('x\n1.5\n""\n\n3\n""\n', [1.5, np.nan, 3, np.nan]),
        ("Report\n\nlength\nmm\n1\n2\n3\n", [1, 2, 3]),
        ("length\nabout 1\n2\n3\n4\n", [np.nan, 2, 3, 4]),
        ("1\n2\n", [1, 2]),
    ],
)
def test_one_column(content, expected, saved):
    table = open_table(saved(content))
    np.testing.assert_array_equal(table.values(table.names).T, [expected])


def test_a_doubtful_mark_is_refused_until_it_is_named(saved):
    path = saved("a;b\n1.234;5\n17;6\n2.500;7\n")
    with pytest.raises(InputError, match=r"'1\.234' in row 1 of 'a'.*--decimal"):
        open_table(path)
    assert open_table(path, decimal=",").values(["a"]).ravel().tolist() == [1234, 17, 2500]
    assert open_table(path, decimal=".").values(["a"]).ravel().tolist() == [1.234, 17, 2.5]


@pytest.mark.parametrize(("other", "first"), [("5,5", 1234), ("5.5", 1.234)])
def test_another_column_settles_a_doubtful_mark(other, first, saved):
    assert open_table(saved(f"a;b\n1.234;{other}\n17;6\n")).values(["a"])[0, 0] == first


@pytest.mark.parametrize("mark", ".,")
def test_many_groups_of_three_beside_small_numbers_are_thousands(mark, saved):
    spend = np.random.default_rng(2).lognormal(8, 1.2, 80).astype(int)
    rows = [f"{value:,};1".replace(",", mark) for value in spend]
    table = open_table(saved(text(["a;b", *rows])))
    np.testing.assert_array_equal(table.values(["a"]).ravel(), spend)
    assert "thousands" in table.notes[0]


def test_a_column_in_several_units_is_set_aside_aloud(saved):
    table = open_table(saved(text(lines(",", lambda x: f"{x} kg" if x > 0 else f"{x} g"))))
    assert "different units (kg, g)" in choose_columns(table)[1].reason


def test_options_override_what_is_found(saved):
    path = saved("x:y\nä:b\n1:2\n3:4\n".encode("cp850"))
    table = open_table(path, separator=":", header=2, encoding="cp850")
    assert (table.names, table.n_rows) == (["ä", "b"], 2)
    assert open_table(saved(text(CLEAN)), header=0).n_rows == 41


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("a,b\n", "no rows"),
        (text([*CLEAN[:30], "x,1,2,3", *CLEAN[30:]]), "Line 31 has 4 cells"),
        (text([*CLEAN[:30], '"x,1,2', *CLEAN[30:]]), "line 31 is never closed"),
        (text(["a,b", "1,5,2,5", "1,5,3,5"]), "2 names, but the rows have 4"),
        (text([*CLEAN, "x" * (limits.MOST_CELL_BYTES + 1) + ",1,2"]), "longer than the limit"),
        (text([*CLEAN, "x" * 10**6 + ",1,2"]), "longer than the limit"),
        (text([",".join("1" * (limits.MOST_COLUMNS + 1))] * 3), "limit is 5,000"),
        (FORMS["gzip"][:200], "Cannot read table.csv"),
        (b"PK\x03\x04 and no more", "not a readable workbook"),
        (b"PAR1\x15 and no more", "Cannot read table.csv"),
        (np.random.default_rng(0).bytes(4000), "not text"),
    ],
    ids=range(13),
)
def test_refusals_name_the_cause(content, cause, saved):
    with pytest.raises(InputError, match=cause):
        open_table(saved(content))


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        open_table(tmp_path / "absent.csv")


def test_brackets_in_a_name_are_no_glob(saved):
    assert open_table(saved(text(CLEAN), "it's [2].CSV")).n_rows == 40


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "t.npy", VALUES.astype(object))
    with pytest.raises(InputError, match="Python objects"):
        open_table(tmp_path / "t.npy")


@pytest.mark.parametrize("form", ["clean", "gzip", "utf-16"])
def test_standard_input(form, monkeypatch):
    content = FORMS[form] if form != "clean" else FORMS[form].encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    np.testing.assert_array_equal(used_values(open_table("-"))[1], VALUES)


def test_parquet_and_npy(tmp_path):
    pd.DataFrame(VALUES, columns=NAMES[1:], index=SHOPS).to_parquet(tmp_path / "t.parquet")
    np.save(tmp_path / "t.npy", np.asfortranarray(VALUES))
    for name in ("t.parquet", "t.npy"):
        np.testing.assert_array_equal(used_values(open_table(tmp_path / name))[1], VALUES)


def test_a_workbook(tmp_path):
    values = VALUES * [1, 1e-11 / 3]  # digits that a sheet does not show must survive
    book = openpyxl.Workbook()
    book.active.title = "Read me"
    book.active.append(["Our shops, as of last year"])
    sheet = book.create_sheet("Data")
    rows = [[shop, *row] for shop, row in zip(SHOPS, values.tolist(), strict=True)]
    rows[3][1], values[3, 0] = "#DIV/0!", np.nan
    for row in [[], ["Sales"], [], NAMES, *rows, ["Total", *np.nansum(values, 0)]]:
        sheet.append([None, *row])
    book.save(path := tmp_path / "t.xlsx")
    for options in ({}, {"sheet": "data"}, {"sheet": 2}, {"sheet": "Data", "header": 4}):
        names, found = used_values(open_table(path, **options))
        assert names == NAMES[1:]
        np.testing.assert_allclose(found, values, rtol=1e-14)
    assert "--sheet" in open_table(path).notes[0]
    with pytest.raises(InputError, match="only 'Read me', 'Data'"):
        open_table(path, sheet="Sales")


NUMBERS = [f"{a},{b}" for a, b in VALUES]


@pytest.mark.parametrize(
    ("above", "below"),
    [
        (["2024", "", "a,b"], []),
        (["Samples,40", "a,b"], []),
        (["Na,Nd"], []),
        (["5km,10km"], []),
        (["a,b", "1000 t,1/s"], []),
        (["a,b"], ["Source: the lab, 2024", "Page 1 of 1"]),
        (["a,b"], ["", "Count,40"]),
        (["a,b"], ["(40 rows)"]),
        (["a,b"], ["2024-01-02"]),
    ],
)
def test_surroundings_as_wide_as_the_table(above, below, saved):
    table = open_table(saved(text([*above, *NUMBERS, *below])))
    assert ",".join(table.names) == ("a,b" if "a,b" in above else above[0])
    np.testing.assert_array_equal(table.values(table.names), VALUES)


def test_a_first_row_of_gaps_is_kept_without_a_header(saved):
    assert open_table(saved(text(["NA,NA", *NUMBERS]))).n_rows == 41


def test_a_list_inside_a_cell_is_not_split(saved):
    rows = [f"{a},1;22;333;4444;55555;666666,{b}" for a, b in VALUES]
    assert open_table(saved(text(["a,tags,b", *rows]))).names == ["a", "tags", "b"]


@pytest.mark.parametrize(
    ("header", "encoding"),
    [("Größe,Höhe", "cp1252"), ("año,Temp °C", "cp1252"), ("Длина,Ширина", "cp1251")],
)
def test_a_few_letters_among_many_digits(header, encoding, saved):
    table = open_table(saved(text([header, *NUMBERS * 9]).encode(encoding)))
    assert table.names == header.split(",")


@pytest.mark.parametrize("encoding", [None, "cp1250"])
def test_a_currency_sign_survives_a_wrong_encoding(encoding, saved):
    content = text(["a,b", *("£" + row for row in NUMBERS)]).encode("cp1252")
    table = open_table(saved(content), encoding=encoding)
    np.testing.assert_array_equal(table.values(["a", "b"]), VALUES)


def test_averages_below_totals(saved):
    average = "Average,{:.2f},{:.2f}".format(*VALUES.mean(0))
    assert open_table(saved(text([*CLEAN, TOTAL, average]))).n_rows == 40
    assert open_table(saved(text([*CLEAN, "Average,17,3"]))).n_rows == 41
