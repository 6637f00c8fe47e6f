"""CSV and its kin, cut at the ends of rows into parts that can be parsed on their own."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, pairwise, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.csv

from clustervet.errors import InputError
from clustervet.tables import limits
from clustervet.tables.parts import Batch, Part, Styles
from clustervet.tables.survey import Source
from clustervet.tables.text.census import Census, count_cells, quoted
from clustervet.tables.text.layout import HEAD_ROWS, Layout, find_layout
from clustervet.tables.text.scanning import ScannedPart, scan
from clustervet.tables.text.spelling import kind_of
from clustervet.tables.text.text_file import TextFile, wrong_encoding
from clustervet.tables.text.trimming import drop_blank_rows, find_end
from clustervet.tables.text.vectors import VECTOR

PART_BYTES = 2**22  # also the limit on the length of a row
_HEAD_BYTES = 2**20
_FIRST_BYTES = 2**16
_SEPARATORS = "\t;|,"  # a tie goes to the first, as commas turn up inside cells
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_USUAL_DECIMAL = {",": ".", " ": ".", ";": ","}
_SEP_LINE = re.compile(rb'"?sep=(.)"?[^\w\r\n]*(?:\r\n?|\n)', re.IGNORECASE)
_SNIFFED_ROWS = 40


class DelimitedPart(Part):
    """The rows between two byte offsets."""

    def __init__(
        self,
        file: TextFile,
        span: tuple[int, int],
        separator: str,
        width: int,
        headers: list[str] | None,
    ) -> None:
        self.file, self.path, self.span = file, file.path, span
        self.separator, self.width, self.headers = separator, width, headers
        self.n_records: int | None = None  # set on a last part, to leave out the footer
        self.parsed: Batch | None = None  # spares a small file a second parse
        self.may_scan = False  # see `scanning`

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        records = [cells[: self.n_records] for cells in self.parsed or self.parse()]
        batch = drop_blank_rows(records, self.headers)
        self.skipped_rows = len(records[0]) - len(batch[0])
        yield [batch[column] for column in columns]

    def blocks(self, styles: Styles) -> Iterator[np.ndarray]:
        scanned = self.may_scan and scan(self.file.read(*self.span), self.separator, self.width)
        values = scanned.numbers(styles) if scanned else None
        return super().blocks(styles) if values is None else iter([values])

    def census(
        self, columns: Sequence[int], trusted_mark: str | None, held_width: int
    ) -> tuple[int, list[Census], Part | None]:
        data = self.file.read(*self.span) if self.may_scan else b""
        if not (scanned := data and scan(data, self.separator, self.width)):
            return super().census(columns, trusted_mark, held_width)
        part, censuses = ScannedPart(scanned.values, partial(self.parse, data)), []
        for column in columns:
            if found := scanned.census(column, trusted_mark):
                censuses.append(found[0])
                part.plain[column] = found[1]
            else:
                censuses.append(count_cells(part.cells[column], trusted_mark)[0])
        return len(scanned.values), censuses, part if held_width else None

    def head(self, columns: Sequence[int]) -> Batch:
        records = self.parsed
        if records is None:
            data = self.file.read(self.span[0], min(self.span[1], self.span[0] + _FIRST_BYTES))
            end = _row_end(data, len(data))
            is_whole = (
                end
                and data.count(b"\n", 0, end) > _SNIFFED_ROWS
                and not data.count(b'"', 0, end) % 2
            )
            records = self.parse(data[:end] if is_whole else None)
        return [records[column] for column in columns]

    def parse(self, data: bytes | None = None) -> Batch:
        """Every record as strings, blank ones too."""
        data = data or self.file.read(*self.span)
        spaced_quotes = b'"' in data and b" " in data and f'{self.separator} "'.encode() in data
        if self.separator != " " and not spaced_quotes:
            try:
                return self._parse_regular(data)
            except pa.ArrowInvalid:
                pass  # rows of unequal length, which only the slower parser can pad
        try:
            text = data.decode()
        except UnicodeError as error:
            raise wrong_encoding(error) from error
        records = _reader(io.StringIO(text, newline=""), self.separator, spaced_quotes)
        try:
            rows = [self._fit(row, records.line_num) for row in records]
        except csv.Error as error:
            raise limits.cell_too_long(f"in line {self._line(records.line_num):,}") from error
        columns = list(zip_longest(*rows, [""] * self.width))
        return [pa.array([cell or None for cell in cells[:-1]], pa.string()) for cells in columns]

    def _parse_regular(self, data: bytes) -> Batch:
        names = [str(index) for index in range(self.width)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=self.width > 1,
            ),
        )
        return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]

    def _fit(self, row: list[str], line: int) -> list[str]:
        """A row with too many cells is a remark with separators in it, or else a fault."""
        if len(row) <= self.width or not "".join(row[self.width :]).strip():
            return row[: self.width]
        wordy = kind_of(row[0]) == "text" and (" " in row[0].strip() or self.separator == " ")
        if wordy and sum(kind_of(cell) == "number" for cell in row) < 2:
            return [self.separator.join(row)]
        raise InputError(
            f"Line {self._line(line):,} has {len(row)} cells where the table has {self.width}: "
            f"{quoted(self.separator.join(row))}. Put quotes around a cell that holds the "
            "separator, or name the right one with --separator."
        )

    def _line(self, line_in_part: int) -> int:
        return _lines_before(self.file, self.span[0]) + line_in_part


def delimited_source(file: TextFile, separator: str | None, header: int | None) -> Source:
    """Find the separator, the header and the footer of `file`, and cut the rest into parts."""
    head = file.read(0, _HEAD_BYTES)
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    if hint := _SEP_LINE.match(head, start):
        separator, start = separator or hint[1].decode(errors="replace"), hint.end()
        header = header - 1 if header else header
    lines = head[start:].splitlines(keepends=True)
    if len(head) < file.size and len(lines) > 1:
        lines.pop()  # it may be cut short
    texts = [line.decode(errors="replace") for line in lines[: 4 * HEAD_ROWS]]
    separator = _checked(separator) if separator else _find_separator(texts)
    rows, line_ends = _head_rows(texts, separator)
    limits.check_width(max(map(len, rows), default=0))
    layout = find_layout(rows, header)
    headers, width = _fit_headers(layout, rows[layout.first_row :])
    start += sum(map(len, lines[: line_ends[layout.first_row]]))

    cuts = _cut(file, start, separator)
    parts = [DelimitedPart(file, span, separator, width, headers) for span in pairwise(cuts)]
    notes = file.notes + layout.notes
    # A repeat of a header that has numbers in it would pass for data.
    if width > 1 and separator in _SEPARATORS and "number" not in map(kind_of, headers or []):
        for part in parts[:-1]:
            part.may_scan = True
    if parts:
        last, records = parts[-1], parts[-1].parse()
        numeric = [column for column in layout.numeric if column < width]
        last.n_records, end_notes = find_end(records, numeric, whole=len(parts) == 1)
        last.parsed = records
        notes = notes + end_notes
    return Source(
        headers, [pa.string()] * width, list(parts), None, notes, _USUAL_DECIMAL.get(separator)
    )


def _checked(separator: str) -> str:
    separator = _SEPARATOR_NAMES.get(separator, separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(f"--separator must be one character, tab or space, not {separator!r}.")
    return separator


def _reader(lines: Iterator[str], separator: str, skip_spaces: bool) -> "csv._reader":  # type: ignore[name-defined]
    if separator == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=skip_spaces or separator == " ")


def _head_rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the number of lines that come before each and after the last."""
    records = _reader(iter(lines), separator, any(f'{separator} "' in line for line in lines))
    rows, line_ends = [], [0]
    try:
        for row in islice(records, HEAD_ROWS):
            rows.append(row)
            line_ends.append(records.line_num)
    except csv.Error as error:
        raise limits.cell_too_long(f"in line {records.line_num:,}") from error
    return rows, line_ends


def _find_separator(lines: list[str]) -> str:
    """The separator that gives the rows a header, and then sets most digits free as numbers."""
    lines = io.StringIO(VECTOR.sub("0", "".join(lines)), newline="").readlines()
    lines = [line[: limits.MOST_CELL_BYTES] for line in lines if line.strip()]
    scores: dict[str, tuple[bool, int]] = {}
    for separator in _SEPARATORS + " ":
        if 4 * sum(separator in line for line in lines) < len(lines):
            continue
        rows = _head_rows(lines, separator)[0]
        body = rows[len(rows) // 2 :][:_SNIFFED_ROWS]
        width = _usual_width(body)
        if width < 2 or (separator == " " and scores):
            continue
        if separator in ", " and width == 2 and _is_one_column(rows, separator):
            continue
        numbers = [cell for row in body for cell in row[:200] if kind_of(cell) == "number"]
        if separator != " " or 2 * len(numbers) > sum(len(row[:200]) for row in body):
            headed = any(_could_head(row, width) for row in rows[: len(rows) // 2])
            scores[separator] = headed and bool(numbers), sum(map(len, numbers))
    if scores:
        return max(scores, key=scores.__getitem__)
    return "\t" if any("," in line for line in lines[1:]) else ","


def _could_head(row: list[str], width: int) -> bool:
    return max(2, width - 1) <= len(row) <= width and "number" not in map(kind_of, row)


def _is_one_column(rows: list[list[str]], separator: str) -> bool:
    """One name above cells such as 12,5: the comma is inside the numbers."""
    if len(rows[0]) != 1 or kind_of(rows[0][0]) != "text":
        return False
    return all(kind_of(separator.join(row)) in ("number", "marker") for row in rows[1:])


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(len(row) for row in rows if "".join(row).strip())
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _fit_headers(layout: Layout, body: list[list[str]]) -> tuple[list[str] | None, int]:
    """One header for each column, and the number of columns."""
    headers, usual = layout.headers, _usual_width(body)
    if headers is None:
        return None, max(
            [usual, *(len(row) for row in body if kind_of(row[-1] if row else "") == "number")]
        )
    if len(headers) > 1 and headers[0].startswith("# "):  # as numpy.savetxt writes it
        headers = [headers[0][2:], *headers[1:]]
    elif headers[0] == "#" and len(headers) == usual + 1:
        headers = headers[1:]
    full = [row for row in body if len(row) == usual]
    if usual > len(headers) and any("".join(row[len(headers) :]).strip() for row in full):
        if usual > len(headers) + 1 or len({row[0] for row in full}) < len(full):
            raise InputError(
                f"The header has {len(headers)} names, but the rows have {usual} cells. Name every "
                "column, put quotes around numbers with decimal commas, or pass --separator."
            )
        headers = ["", *headers]  # R writes no header above the names of the rows
    return headers + [""] * (usual - len(headers)), max(usual, len(headers))


def _cut(file: TextFile, start: int, separator: str) -> list[int]:
    """Offsets that divide the file from `start` on, each at the end of a row."""
    mark = re.escape(separator).encode()
    opens = rb"(?:(?<![^%b\r\n])|(?<=%b ))" % (mark, mark)  # only at the start of a cell
    closed = re.compile(rb'(?:[^"]++|%b"(?:[^"]++|"")*+"|(?!%b)")*+' % (opens, opens))

    def unclosed_quote(data: bytes, end: int) -> int | None:
        if b'"' not in data or _quotes_pair_up(data, end, separator):
            return None
        match = closed.match(data, 0, end)
        return match.end() if match and match.end() < end else None

    cuts = [start]
    while start < file.size:
        last = file.size - start <= PART_BYTES * 3 // 2  # so the footer lies within one part
        data = file.read(start, file.size if last else start + PART_BYTES)
        end = len(data) if last else _row_end(data, len(data) - 1)
        while (quote := unclosed_quote(data, end)) is not None:
            end = 0 if last else _row_end(data, quote)
            if not end:
                line = _lines_before(file, start + quote) + 1
                raise InputError(f"The quote that opens in line {line:,} is never closed.")
        if not end:
            line = _lines_before(file, start) + 1
            raise InputError(f"Line {line:,} is longer than the limit of {PART_BYTES:,} bytes.")
        start += end
        cuts.append(start)
        if last and len(cuts) > 2 and len(data) > PART_BYTES // 4:
            # Only the last part is searched for a footer, which is slow, so keep it short.
            end = _row_end(data, len(data) - PART_BYTES // 8)
            if end and unclosed_quote(data, end) is None:
                cuts.insert(-1, cuts[-2] + end)
    return cuts


def _quotes_pair_up(data: bytes, end: int, separator: str) -> bool:
    """The usual case, and quick to tell: every other quote starts a cell or doubles a quote."""
    raw = np.frombuffer(data, np.uint8, end)
    quotes = np.flatnonzero(raw == ord('"'))
    before = raw[quotes[::2][quotes[::2] > 0] - 1].tobytes()
    return not len(quotes) % 2 and not before.translate(None, f'{separator}\r\n"'.encode())


def _row_end(data: bytes, before: int) -> int:
    """The offset just after the last line end that begins before `before`, or 0."""
    end = max(data.rfind(b"\n", 0, before), data.rfind(b"\r", 0, before)) + 1
    return end + 1 if end and data[end - 1 : end + 1] == b"\r\n" else end


def _lines_before(file: TextFile, offset: int) -> int:
    chunks = (file.read(at, min(at + PART_BYTES, offset)) for at in range(0, offset, PART_BYTES))
    return sum(max(chunk.count(b"\n"), chunk.count(b"\r")) for chunk in chunks)
