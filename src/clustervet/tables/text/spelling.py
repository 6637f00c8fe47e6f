"""What one cell spells: a number in any of its customary forms, a date, a missing cell or text."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

MISSING_MARKERS = frozenset(
    {"na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing"}
    | {"nd", "n.d.", "n/d", "\\n", "-", "--", "---", "—", ".", "..", "...", "?"}
)

_ELEMENTS = ("Na", "Nd")  # names of columns, to a chemist
OTHER_MINUS = "[−–]"

_PLAIN = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
# Any one character beyond ASCII will do as a sign, since a wrong encoding turns £ into Ł.
_SIGN = r"[^\x00-\x7f\d≤≥⩽⩾≦≧≈±’]"
_CURRENCY = (
    rf"[A-Z]{{0,2}}\$|{_SIGN}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|kr\.?|Rs\.?"
)
_NUMBER = re.compile(
    rf"""(?P<before>\(?[-+]?\ ?(?:(?P<currency>{_CURRENCY})\ ?\(?[-+]?)?)
    (?P<body>(?P<digits>\d(?:[\d.,'’ ]*\d)?\.?|[.,]\d+)(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?))
    (?P<after>\ ?(?P<unit>[%$]|{_SIGN}|°\ ?[CFK]?|(?:[^\W\d_]|/){{1,12}}(?:(?<=m)\d|\.)?)?[-)]?)
    """,
    re.VERBOSE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<group>[.,'’ ])(?:\d{2,3}(?P=group))*\d{3}")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}(?:[ T].*)?|\d{{4}}-\d\d|\d\d?:\d\d.{{0,16}}"
    rf"|\d\d?[-. ]+{_MONTH}(?:[-, ]+\d.*)?|{_MONTH}[- ]\d.*",
    re.IGNORECASE,
)
_BOUND = re.compile(
    r"(?P<sign>[<>≤≥⩽⩾≦≧]=? ?|=[<>] ?)(?:(?P<name>[^\W\d_]{1,12}\.?)(?: ?\((?P<limit>.+)\))?|.+)"
)
_ERROR = re.compile(r"#[A-Z/\d]{2,12}[!?]|#N/A|#NV|#{3,}")  # a spreadsheet's, in any language


class Form(NamedTuple):
    """What cells that are read alike have in common."""

    kind: Literal["empty", "marker", "number", "bound", "date", "text"]
    label: str = ""  # a number's unit or currency, or a marker such as "n/a"
    mark: str = ""  # a number's decimal mark, where its spelling shows one
    doubtful: bool = False  # 1.234 or 1,234: `mark` may as well group thousands
    side: str = ""  # "<" or ">", of a bound such as <0.5 or >LOQ
    is_typed: bool = False  # a number that was never text, in a batch with fractions


class Spelling(NamedTuple):
    """A cell's form and, for a number, how to get at its digits."""

    form: Form
    before: int = 0  # characters to cut from each end
    after: int = 0
    group: str = ""  # the thousands mark
    negative: bool = False
    has_digits: bool = True  # false of a bound such as <LOD


@lru_cache(maxsize=2**14)
def spelling(text: str) -> Spelling:
    """How `text` reads. It has no spaces at its ends, and its minus signs are hyphens."""
    if not text:
        return Spelling(Form("empty"))
    if (text.lower() in MISSING_MARKERS and text not in _ELEMENTS) or _ERROR.fullmatch(text):
        return Spelling(Form("marker", text))
    if _DATE.fullmatch(text):
        return Spelling(Form("date"))
    return _number(text) or _bound(text) or Spelling(Form("text"))


def form_of(cell: str) -> Form:
    """The form of one cell, as typed."""
    if not cell.isascii():
        cell = re.sub(OTHER_MINUS, "-", unicodedata.normalize("NFKC", cell))
    return spelling(cell.strip()).form


def kind_of(cell: str) -> str:
    """The kind of one cell, as typed."""
    return "number" if _PLAIN.fullmatch(cell) else form_of(cell).kind


def _number(text: str) -> Spelling | None:
    match = _NUMBER.fullmatch(text)
    if not match or not match["body"].replace("’", "").isascii():
        return None
    if text.count("(") != text.count(")"):
        return None
    marks = _marks(match["digits"] or "0")
    if marks is None:
        return None
    group, mark, doubtful = marks
    before, after = match["before"], match["after"]
    unit = (match["currency"] or "") + (match["unit"] or "")
    unit = unit.removesuffix("s") if len(unit) > 3 else unit  # 1 year, 2 years
    form = Form("number", unit, mark, doubtful and match["body"] == match["digits"])
    negative = "-" in before + after or "(" in before
    return Spelling(form, len(before), len(after), group, negative)


def _bound(text: str) -> Spelling | None:
    """A sign before a number, before the name of a limit, or before both: <LOD (0.5)."""
    match = _BOUND.fullmatch(text)
    if not match:
        return None
    side = "<" if set(match["sign"]) & set("<≤⩽≦") else ">"
    if match["name"] and not match["limit"]:
        return Spelling(Form("bound", side=side), has_digits=False)
    start, end = match.span("limit") if match["limit"] else (match.end("sign"), len(text))
    if not (number := _number(text[start:end])):
        return None
    return number._replace(
        form=number.form._replace(kind="bound", side=side),
        before=start + number.before,
        after=len(text) - end + number.after,
    )


def _marks(digits: str) -> tuple[str, str, bool] | None:
    """The thousands mark, the decimal mark, and whether the two could be the other way round."""
    if digits.isdigit():
        return "", "", False
    if grouped := _GROUPED.fullmatch(digits):
        group = grouped["group"]
        if group in ".," and digits.count(group) == 1:
            return "", group, True
        return group, {".": ",", ",": "."}.get(group, ""), False
    for mark in ".,":
        whole, found, fraction = digits.rpartition(mark)
        if not found or mark in whole or not (fraction or "0").isdigit():
            continue
        if (whole or "0").isdigit():
            return "", mark, False
        if grouped := _GROUPED.fullmatch(whole):
            return grouped["group"], mark, False
    return None
