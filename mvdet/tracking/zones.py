"""Head counts and stays in zones, and crossings of lines, one frame at a time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mvdet.detections import Array, Detections
from mvdet.geometry.polygons import cross, in_polygon

CLEARANCE = 0.25
"""Metres from a line that a person must reach, on both sides, for a crossing to count."""
_FORGET = 10.0
"""Seconds after which an identity that has not been seen is gone."""


class Stay(NamedTuple):
    zone: str
    id: int
    enter: float
    exit: float
    seconds: float


class Crossing(NamedTuple):
    line: str
    id: int
    frame: int
    time: float
    direction: str
    """"left" or "right": the side reached, looking from the line's first point to its second."""


@dataclass
class _Side:
    sign: float
    """The side on which the person was last clear of the line; 0 before that."""
    xy: Array
    passed: tuple[int, float] | None = None
    """The frame and time of the last change of side, if that was between the line's ends."""


class Counter:
    """Events come out when they are complete, so memory does not grow with the footage."""

    def __init__(self, zones: dict[str, Array], lines: dict[str, Array]) -> None:
        self.zones, self.lines = zones, lines
        self._stays: dict[tuple[str, int], tuple[float, float]] = {}
        self._sides: dict[tuple[str, int], _Side] = {}
        self._seen: dict[int, float] = {}

    def heads(self, people: Detections) -> dict[str, int]:
        return {name: int(in_polygon(people.xy, zone).sum()) for name, zone in self.zones.items()}

    def update(self, frame: int, time: float, people: Detections) -> list[Stay | Crossing]:
        """A stay runs from the first frame in the zone to the first frame seen outside it."""
        ids = np.asarray(people.ids).tolist()
        events: list[Stay | Crossing] = []
        for name, zone in self.zones.items():
            for identity, inside in zip(ids, in_polygon(people.xy, zone), strict=True):
                if inside:
                    self._stays[name, identity] = (
                        self._stays.get((name, identity), (time,))[0],
                        time,
                    )
                elif (name, identity) in self._stays:
                    enter = self._stays.pop((name, identity))[0]
                    events.append(Stay(name, identity, enter, time, time - enter))
        for name in self.lines:
            for identity, xy in zip(ids, people.xy, strict=True):
                events += self._cross(name, identity, xy, frame, time)
        self._seen |= dict.fromkeys(ids, time)
        return events + self.close({i for i, seen in self._seen.items() if time - seen > _FORGET})

    def _cross(
        self, name: str, identity: int, xy: Array, frame: int, time: float
    ) -> list[Crossing]:
        start, end = self.lines[name]
        along = (end - start) / np.linalg.norm(end - start)
        side = self._sides.setdefault((name, identity), _Side(0, xy))
        before, now = cross(along, side.xy - start), cross(along, xy - start)
        if (before > 0) != (now > 0):
            point = side.xy + (xy - side.xy) * before / (before - now)
            side.passed = (frame, time) if (point - start) @ (point - end) <= 0 else None
        side.xy = xy
        if abs(now) < CLEARANCE:
            return []
        crossed, side.sign = side.sign * now < 0, float(np.sign(now))
        if crossed and side.passed:
            return [Crossing(name, identity, *side.passed, "left" if now > 0 else "right")]
        return []

    def close(self, gone: set[int] | None = None) -> list[Stay]:
        """End the stays of `gone`, or of everyone, at the time they were last seen."""
        stays = []
        for identity in sorted(self._seen if gone is None else gone):
            del self._seen[identity]
            for name in self.lines:
                del self._sides[name, identity]
            for name in self.zones:
                if span := self._stays.pop((name, identity), None):
                    stays.append(Stay(name, identity, *span, span[1] - span[0]))
        return stays
