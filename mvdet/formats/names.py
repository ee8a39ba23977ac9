"""What a file's name says: a frame number, or a date and time."""

import os
import re

_ROBOFLOW_SUFFIX = re.compile(r"(_[a-z]+)?\.rf\.\w+$")
_MOST_DIGITS = 18
"""What a 64-bit integer holds."""


def frame_number(name: str) -> int | None:
    """The last integer in a file's name."""
    stem = _ROBOFLOW_SUFFIX.sub("", os.path.splitext(name)[0])
    digits = re.findall(r"[0-9]+", stem)
    return int(digits[-1]) if digits and len(digits[-1].lstrip("0")) <= _MOST_DIGITS else None
