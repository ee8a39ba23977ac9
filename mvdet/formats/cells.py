"""What people type into one cell of a table: a column's name, a number or an identity."""

import math
import re
from collections.abc import Sequence

import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
NO_ID = -1

_UNIT_NAMES = {
    "m": r"m|met(re|er)s?",
    "cm": r"cm|centimet(re|er)s?",
    "mm": r"mm|millimet(re|er)s?",
    "in": r"in|inch(es)?",
    "ft": r"ft|feet",
    "px": r"px|pixels?",
}
_COLUMN_NAMES = {
    "frame": r"frame ?(no|nr|num|number|id|idx|index)?",
    "id": r"((track|tracker|person|object|obj|pedestrian|ped|target|global) ?)?id"
    r"|identity|track|person",
    "score": r"score|conf|confidence",
    **{axis: rf"((pos|position|world|floor) ?)?{axis}( ?pos)?" for axis in "xy"},
    **{axis: rf"((pixel|image) ?)?{axis}" for axis in "uv"},
}
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,]\d{3})+")
_MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none"}


def column_name(title: str) -> tuple[str, str]:
    """Our name for a column, or "" if it is none of ours; and its unit, or "" if it states none."""
    text, bracketed = re.match(r"([^(\[]*)[(\[]?([^)\]]*)", title.lower()).groups()  # type: ignore[union-attr]
    words = re.findall(r"[^\W_]+", text)
    unit = bracketed.strip()
    if not unit and len(words) > 1 and _unit(words[-1]) in _UNIT_NAMES:
        unit = words.pop()
        words = words[:-1] if words[-1] == "in" else words
    for name, pattern in _COLUMN_NAMES.items():
        if re.fullmatch(pattern, " ".join(words)):
            return name, _unit(unit)
    return "", ""


def _unit(text: str) -> str:
    return next((unit for unit, names in _UNIT_NAMES.items() if re.fullmatch(names, text)), text)


def as_float(text: str) -> float:
    """With either decimal mark. NaN if it is no number."""
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("_", "?"))
    except ValueError:
        return math.nan


def is_number(text: str) -> bool:
    return math.isfinite(as_float(text))


def number(text: str, whole: bool = False) -> float:
    """NaN for an empty cell."""
    if not text:
        return math.nan
    if whole and _THOUSANDS.fullmatch(text):
        raise InputError(f"'{text}' is ambiguous; write it with no thousands separator")
    value = as_float(text)
    if not abs(value) < 2**53 or (whole and not value.is_integer()):
        raise InputError(f"'{text[:40]}' is not a {'whole ' if whole else ''}number")
    return value


def identities(texts: Sequence[str]) -> Array:
    """Whole numbers stay as they are. Each name, such as "P1", gets a number that is not in use."""
    known: dict[str, int] = {}
    for text in set(texts):
        value = as_float(text)
        if text.lower() in _MISSING or value < 0:
            known[text] = NO_ID
        elif value < 2**53 and value.is_integer() and not _THOUSANDS.fullmatch(text):
            known[text] = int(value)
    names = [text for text in dict.fromkeys(texts) if text not in known]
    first_free = max([0, *known.values()]) + 1
    known |= {name: first_free + index for index, name in enumerate(names)}
    return np.array([known[text] for text in texts], int)
