"""File names: the frame number or the time that one states, and safe ones for cameras."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

_ROBOFLOW_SUFFIX = re.compile(r"(_[a-z]+)?\.rf\.\w+$")
_MOST_DIGITS = 18
"""What a 64-bit integer holds."""
_CALENDAR = re.compile(
    r"(?<!\d)(?P<date>(19|20)\d\d([-_./]?)[01]\d\3[0-3]\d)(?:[-_T /]| at |__?)?"
    r"(?P<hour>[0-2]\d)[-_.:h/]?(?P<minute>[0-5]\d)[-_.:m]?(?P<second>[0-5]\d)"
    r"(?:[.,]?(?P<fraction>\d{3}|\d{6})(?!\d)|[.,](?P<decimals>\d+))?(?!\d)"
    r"(?P<zone>Z|\+\d\d:?\d\d(?!\d))?"
)
_EPOCH = re.compile(
    r"(?<![\d.])(?P<seconds>[1-3]\d{9})(?:\.(?P<decimals>\d+)|(?P<fraction>(\d{3})*))(?!\d)"
)
"""Seconds since 1970, from the year 2001 to 2096; or milli-, micro- or nanoseconds."""


class NamedTime(NamedTuple):
    time: datetime
    """With no zone, unless the name has one or counts from 1970."""
    suffix: str
    """The digits that follow a time in whole seconds: its fraction, a counter, or none."""


def time_in_name(name: str) -> NamedTime | None:
    """As in 20260301_125950.jpg, 2026-03-01T12-59-50.123Z.jpg or 1772366370.012345.jpg."""
    stem = os.path.splitext(name)[0]
    if found := _CALENDAR.search(stem):
        date = re.sub(r"\D", "", found["date"])
        clock = "".join(found.group("hour", "minute", "second"))
        try:
            whole = datetime.fromisoformat(f"{date}T{clock}{found['zone'] or ''}")
        except ValueError:
            return None
    elif found := _EPOCH.search(stem):
        whole = datetime.fromtimestamp(int(found["seconds"]), UTC)
    else:
        return None
    fraction = found["fraction"] or found["decimals"]
    if fraction:
        return NamedTime(whole + timedelta(seconds=float(f"0.{fraction}")), "")
    suffix = re.match(r"\D*(\d+)$", stem[found.end() :])
    return NamedTime(whole, suffix[1] if suffix else "")


def of_kind(names: Iterable[str], suffixes: Collection[str]) -> list[str]:
    """Those that are not hidden, and end in one of the lower-case `suffixes`."""
    visible = (name for name in names if not os.path.basename(name).startswith("."))
    return [name for name in visible if os.path.splitext(name)[1].lower() in suffixes]


def natural_order(name: str) -> list[str | int]:
    """A sorting key by which part2 comes before part10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"([0-9]+)", name))]


def frame_number(name: str) -> int | None:
    """The last integer in a file's name."""
    stem = _ROBOFLOW_SUFFIX.sub("", os.path.splitext(name)[0])
    digits = re.findall(r"[0-9]+", stem)
    return int(digits[-1]) if digits and len(digits[-1].lstrip("0")) <= _MOST_DIGITS else None


def file_names(cameras: Sequence[str]) -> list[str]:
    """Camera names made safe as file names, and still distinct."""
    safe = [re.sub(r"[^\w-]", "_", name) for name in cameras]
    return [
        s if s == name else f"{s}.{n + 1}"
        for n, (s, name) in enumerate(zip(safe, cameras, strict=True))
    ]
