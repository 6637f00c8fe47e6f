"""The order of levels that are written as words: "Disagree" to "Agree", or "18-24" to "65+"."""

import re
from collections.abc import Sequence

# Each word's place on an axis from -1 to 1. A scale may mix the words of one axis only.
_AXES: list[dict[str, float]] = [
    {
        "never": -1.0,
        "rarely": -0.6,
        "seldom": -0.6,
        "occasionally": -0.3,
        "sometimes": 0.0,
        "often": 0.4,
        "frequently": 0.45,
        "regularly": 0.5,
        "usually": 0.7,
        "always": 1.0,
    },
    {"never": -1, "yearly": -0.6, "quarterly": -0.3, "monthly": 0, "weekly": 0.5, "daily": 1},
    {
        **dict.fromkeys(("none", "no", "absent"), -1),
        **dict.fromkeys(("low", "mild", "light"), -0.4),
        **dict.fromkeys(("medium", "moderate", "middle", "mid", "normal", "average"), 0),
        **dict.fromkeys(("high", "heavy", "severe"), 0.4),
        "some": -0.1,
        "extreme": 1.0,
    },
    {"small": -0.5, "short": -0.5, "medium": 0, "large": 0.5, "big": 0.5, "long": 0.5},
    {
        "terrible": -1.0,
        "poor": -0.4,
        "bad": -0.4,
        "fair": 0.0,
        "average": 0.05,
        "ok": 0.05,
        "good": 0.4,
        "excellent": 1.0,
    },
    {"worse": -0.5, "less": -0.5, "same": 0, "better": 0.5, "more": 0.5},
]
_ADVERBS = {
    **dict.fromkeys(("slightly", "little", "mildly", "bit"), 0.4),
    **dict.fromkeys(("somewhat", "tend", "partly"), 0.6),
    **dict.fromkeys(("moderately", "fairly", "almost"), 0.8),
    **dict.fromkeys(("quite", "mostly", "rather"), 0.9),
    **dict.fromkeys(("very", "much", "lot"), 1.5),
    **dict.fromkeys(("strongly", "highly", "extra"), 1.8),
    **dict.fromkeys(("extremely", "completely", "totally", "definitely"), 2.0),
}
_FILLERS = {"a", "about", "at", "all", "the", "to", "too", "so", "not"}
_MIDPOINTS = {"neither", "neutral", "undecided", "unsure"}
_NEGATING = ("dis", "un", "in", "im")
_NO_ANSWER = re.compile(
    r"don.?t know|do not know|no (answer|opinion)|refus|prefer not|not applicable|unknown|^dk$"
)
_LEADING_NUMBER = re.compile(
    r"(?P<below><|≤|under|less than|below|up to)?(?P<above>>|≥|over|more than|above)?"
    r"[=\s(\[$€£]*(?P<number>-?\d[\d,]*(\.\d+)?|-inf)(?P<thousands>k\b)?"
)


def scale_order(levels: Sequence[str]) -> list[str] | None:
    """The levels that form a scale of three or more, lowest first, or None if they form none.

    Levels such as "Don't know" have no place on it, and are left out.
    """
    answers = [level for level in levels if not _NO_ANSWER.search(level.casefold())]
    texts = [level.casefold().replace("_", " ") for level in answers]
    if len(texts) < 3:
        return None
    phrases = [re.findall(r"[^\W\d]+", text) for text in texts]
    readings = [[_leading_number(text) for text in texts]]
    if all(phrases) and not any(character.isdigit() for text in texts for character in text):
        axes = [*_AXES, _own_axis(phrases)]
        readings += [[_place(phrase, axis) for phrase in phrases] for axis in axes]
    for places in readings:
        known = [place for place in places if place is not None]
        if len(set(known)) == len(answers):
            return [level for _, level in sorted(zip(known, answers, strict=True))]
    return None


def _leading_number(text: str) -> float | None:
    if not (match := _LEADING_NUMBER.match(text)):
        return None
    number = float(match["number"].replace(",", "")) * (1000 if match["thousands"] else 1)
    return number + 1e-6 * (bool(match["above"]) - bool(match["below"]))


def _own_axis(phrases: list[list[str]]) -> dict[str, float]:
    """The axis of a scale about one quality, such as "likely", and its negation."""
    plain = [phrase for phrase in phrases if not _MIDPOINTS & set(phrase)]
    qualities = {word for phrase in plain for word in phrase} - _FILLERS - _ADVERBS.keys()
    quality = min(qualities, key=lambda word: (len(word), word), default="")
    return {quality: 0.5} | {prefix + quality: -0.5 for prefix in _NEGATING}


def _place(phrase: list[str], axis: dict[str, float]) -> float | None:
    if _MIDPOINTS & set(phrase):
        return 0.0
    core = [word for word in phrase if word not in _FILLERS and word not in _ADVERBS]
    if len(core) > 1 or (core and core[0] not in axis):
        return None
    place = axis[core[0]] if core else 0.5
    if "not" in phrase:  # "not at all" lies below "not", and "not very" above it
        is_softened = bool({"very", "too", "so", "much"} & set(phrase))
        return -place * (4 if "all" in phrase else 0.5 if is_softened else 1)
    for word in phrase:
        place *= _ADVERBS.get(word, 1)
    return place
