"""What a column's name suggests. The values must bear it out before anything is set aside."""

from typing import Literal

from clustervet.tables.names import words

Hint = Literal[
    "date", "calendar", "person", "identifier", "postcode", "phone", "row", "label", "category", ""
]

_PEOPLE = {
    *("animal", "client", "customer", "employee", "individual", "member", "participant"),
    *("patient", "person", "respondent", "student", "subject", "user"),
}
_NUMBERED_THINGS = _PEOPLE | {
    *("account", "case", "invoice", "item", "line", "order", "record", "row", "run", "sample"),
    *("serial", "specimen", "ticket", "trial"),
}
_IDENTIFIER_WORDS = {"id", "uid", "idx", "isbn", "sku"}
_ROW_NAMES = {"unnamed", "index", "index level", "row", "rownames", "key", "obs", "serial"}
_NUMBER_WORDS = {"number", "no", "nr", "num"}
_ALWAYS_LABELS = {"cluster", "label", "labels", "leiden", "louvain", "species", "target"}
# These are labels on their own, but "social class" and "age group" describe the rows.
_LABELS = {"celltype", "class", "cultivar", "diagnosis", "group", "outcome", "segment", "variety"}
_LABEL_QUALIFIERS = {"actual", "code", "id", "name", "predicted", "true"}
_CATEGORY_WORDS = {
    *("batch", "brand", "category", "channel", "city", "code", "cohort", "color", "colour"),
    *("condition", "country", "department", "district", "education", "ethnicity", "gender"),
    *("island", "language", "marital", "marriage", "occupation", "origin", "province", "race"),
    *("region", "religion", "season", "sex", "site", "state", "status", "store", "treatment"),
    *("type", "zone"),
}
_COUNTING_WORDS = {"per", "of", "in", "on", "n", "num", "count"}  # "pupils per class" is no class
_RATING_WORDS = {"grade", "item", "rank", "rating", "satisfaction", "scale", "score", "size"}
_DATE_WORDS = {"date", "datetime", "timestamp", "dob"}
CALENDAR_RANGES = {"year": (1800, 2200), "month": (1, 12), "weekday": (0, 7), "quarter": (1, 4)}


def hint_of(name: str) -> Hint:
    """What a column of this name may be, if it is no measurement."""
    parts = words(name)
    if not parts:
        return ""
    whole, last = " ".join(parts), parts[-1]
    if (_DATE_WORDS & {parts[0], last} or last == "at") and "to" not in parts:  # "sales to date"
        return "date"
    if whole in CALENDAR_RANGES:
        return "calendar"
    if _COUNTING_WORDS & set(parts[:-1]) or last == "count" or "/" in name:
        return ""
    core = "".join(part for part in parts if part not in _LABEL_QUALIFIERS)
    if core in _LABELS or last in _ALWAYS_LABELS or core in _ALWAYS_LABELS:
        return "label"
    if {"zip", "zipcode", "postcode", "postal"} & set(parts):
        return "postcode"
    if "phone" in parts[-2:]:
        return "phone"
    if whole in _ROW_NAMES or whole in _NUMBER_WORDS:
        return "row"
    stem = parts[-2] if last in _NUMBER_WORDS | {"id", "level"} and len(parts) > 1 else last
    if stem.removesuffix("id") in _PEOPLE:
        return "person"
    if stem in _CATEGORY_WORDS | _LABELS and last not in _NUMBER_WORDS:
        return "category"
    numbered = whole != stem and stem in _NUMBERED_THINGS and last != "level"
    joined = last.endswith("id") and last[:-2] in _NUMBERED_THINGS
    is_identifier = numbered or joined or last in _IDENTIFIER_WORDS or parts[0] == "id"
    return "identifier" if is_identifier else ""


def suggests_amount(name: str) -> bool:
    """Whether a column of 1, 2 and 3 under this name may well be a rating or a count."""
    parts = words(name)
    is_generic = sum(map(len, parts)) < 3  # such as x1 or Q7
    amounts = _COUNTING_WORDS | _NUMBER_WORDS | _RATING_WORDS
    return is_generic or name.endswith("s") or bool(amounts & set(parts))
