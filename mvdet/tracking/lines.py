"""Crossings of a line. Floor positions are complex numbers here, x + iy."""

from dataclasses import dataclass
from typing import NamedTuple

from mvdet.detections import Array, Crossing

CLEARANCE = 0.25
"""Metres from a line that a person must reach, on both sides, for a crossing to count."""


class Step(NamedTuple):
    """Where one person is in one frame."""

    frame: int
    time: float
    place: complex
    outside: bool = False
    """The place is a guess, beyond the area's edge. It counts as clear of any line."""


@dataclass
class _Side:
    last: complex
    """In the line's own axes: along it from its start, and to its left."""
    left: bool | None = None
    """The side on which the person was last clear of the line, if they have been."""
    passed: Step | None = None
    """The last change of side, if that was between the line's ends."""


class LineCounter:
    def __init__(self, name: str, ends: Array, directions: tuple[str, str]) -> None:
        """`directions` name a crossing to its left, and one to its right."""
        start, end = (complex(*point) for point in ends)
        self.name = name
        self.ends = ends
        self.directions = directions
        self._start = start
        self._length = abs(end - start)
        self._along = (end - start) / self._length
        self._sides: dict[int, _Side] = {}

    def update(self, identity: int, step: Step) -> list[Crossing]:
        now = (step.place - self._start) / self._along
        side = self._sides.setdefault(identity, _Side(now))
        before = side.last
        side.last = now
        left = now.imag > 0
        if (before.imag > 0) != left:
            where = before + (now - before) * before.imag / (before.imag - now.imag)
            side.passed = step if 0 <= where.real <= self._length else None
        if abs(now.imag) < CLEARANCE and not step.outside:
            return []
        was_left = side.left
        side.left = left
        if was_left is None or was_left == left or side.passed is None:
            return []
        frame = side.passed.frame
        time = side.passed.time
        return [Crossing(self.name, identity, frame, time, self.directions[not left])]

    def end(self, identity: int) -> None:
        self._sides.pop(identity, None)
