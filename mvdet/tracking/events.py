"""Counts, stays, crossings and alerts for all of a scene's zones and lines, one frame at a time."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mvdet.detections import Counts, Detections, Event, Frame
from mvdet.geometry.cylinders import Cylinders
from mvdet.scene import Scene
from mvdet.tracking.alerts import AlertWatch
from mvdet.tracking.lines import CLEARANCE, LineCounter, Step
from mvdet.tracking.tracker import longest_absence
from mvdet.tracking.zones import ZoneCounter

_STRIDE = 0.3
"""Metres that a person must move for their heading to stand out from the jitter."""
_UNSEEN_WALK = 0.3
"""Seconds, beyond one frame, for which someone near the edge may walk without being found."""
_MOST_WAITING = 200
"""Positions that are kept while a new track has not moved, which bounds its memory."""


class _Walk:
    """One person's steps, with one guessed at each end if it would lie outside the area.

    Nobody is seen beyond the edge, so without these a line at the edge would never be crossed.
    """

    def __init__(
        self, first: Step, earlier: float | None, is_outside: Callable[[complex], bool]
    ) -> None:
        """`earlier` is the time of the frame before, if the person could have been in it."""
        self._first = first
        self._earlier = earlier
        self._is_outside = is_outside
        self._waiting: deque[Step] | None = deque(maxlen=_MOST_WAITING)
        """Steps that are held back until the heading is known."""
        self._behind = self._milestone = self.last = first
        self.missed: Step | None = None
        """The first frame without this person."""

    def add(self, step: Step) -> list[Step]:
        """The steps that can be counted now."""
        self.last = step
        self.missed = None
        has_moved = abs(step.place - self._milestone.place) >= _STRIDE
        if has_moved:
            self._behind = self._milestone
            self._milestone = step
        if self._waiting is None:
            return [step]
        self._waiting.append(step)
        if not has_moved:
            return []
        steps = [self._first, *self._waiting]
        self._waiting = None
        if self._earlier is None:
            return steps
        return self._beyond(step, self._first, self._first._replace(time=self._earlier)) + steps

    def ending(self) -> list[Step]:
        if self.missed is None or abs(self.last.place - self._behind.place) < _STRIDE / 2:
            return []
        return self._beyond(self._behind, self.last, self.missed)

    def _beyond(self, start: Step, end: Step, unseen: Step) -> list[Step]:
        """The way from `start` to `end`, carried on to the time of `unseen`."""
        way = end.place - start.place
        speed = abs(way) / max(abs(end.time - start.time), 1e-3)
        reach = max(speed * (abs(unseen.time - end.time) + _UNSEEN_WALK), CLEARANCE)
        place = end.place + way / abs(way) * reach
        return [unseen._replace(place=place, outside=True)] if self._is_outside(place) else []


class EventCounter:
    def __init__(self, scene: Scene, max_gap: float) -> None:
        """An identity is gone after `max_gap` seconds unseen, as in the tracker."""
        self._site = scene.site
        self._max_gap = max_gap
        self._zones: list[ZoneCounter] = []
        self._lines: list[LineCounter] = []
        self.alerts: list[AlertWatch] = []
        self._walks: dict[int, _Walk] = {}
        self._time: float | None = None
        self.redraw(scene)

    def redraw(self, scene: Scene) -> None:
        """Take this scene's zones, lines and alerts. Those that are the same go on counting."""
        zones = {(zone.name, zone.polygon.tobytes()): zone for zone in self._zones}
        self._zones = [
            zones.get((name, shape.tobytes())) or ZoneCounter(name, shape, self._site)
            for name, shape in scene.zones.items()
        ]
        lines = {(line.name, line.ends.tobytes(), line.directions): line for line in self._lines}
        self._lines = [
            lines.get((name, scene.lines[name].tobytes(), directions))
            or LineCounter(name, scene.lines[name], directions)
            for name, directions in scene.directions.items()
        ]
        alerts = {alert.name: alert for alert in self.alerts}
        self.alerts = [alerts.get(n) or AlertWatch(n, rule) for n, rule in scene.alerts.items()]
        for alert in self.alerts:
            alert.rule = scene.alerts[alert.name]

    def _is_outside(self, place: complex) -> bool:
        xy = np.array([[place.real, place.imag]])
        return not (
            self._site.contains(xy)[0] and Cylinders.project(self._site.rig, xy).visible.any()
        )

    def count(self, frame: Frame) -> Frame:
        """The frame with its counts and its events."""
        time = frame.time
        counts, events = self.update(frame.number, time, frame.people, frame.cameras_up)
        steady = {zone.name: zone.steady.update(time, counts[zone.name]) for zone in self._zones}
        if time is not None:
            for alert in self.alerts:
                events += alert.update(frame.number, time, steady[alert.rule.zone])
        return replace(frame, counts=counts, steady_counts=steady, events=events)

    def update(
        self, frame: int, time: float | None, people: Detections, up: Sequence[bool]
    ) -> tuple[Counts, list[Event]]:
        """Stays and crossings need identities. Each comes out once it is certain."""
        counts: Counts = {}
        events: list[Event] = []
        if time is not None and people.ids is not None and (self._zones or self._lines):
            events += self._follow(frame, time, people)
        for zone in self._zones:
            counts[zone.name], stays = zone.update(time, people, up)
            events += stays
        return counts, events

    def _follow(self, frame: int, time: float, people: Detections) -> list[Event]:
        pause = math.inf if self._time is None else time - self._time
        earlier = self._time if pause <= self._max_gap else None
        self._time = time
        longest = longest_absence(self._max_gap, pause)
        gone = [
            identity for identity, walk in self._walks.items() if time - walk.last.time > longest
        ]
        events = [event for identity in gone for event in self._end(identity)]
        for walk in self._walks.values():
            walk.missed = walk.missed or Step(frame, time, walk.last.place)
        for identity, xy in zip(np.asarray(people.ids).tolist(), people.xy.tolist(), strict=True):
            step = Step(frame, time, complex(*xy))
            if identity not in self._walks:
                self._walks[identity] = _Walk(step, earlier, self._is_outside)
            events += self._cross(identity, self._walks[identity].add(step))
        return events

    def _cross(self, identity: int, steps: list[Step]) -> list[Event]:
        return [
            event for step in steps for line in self._lines for event in line.update(identity, step)
        ]

    def _end(self, identity: int) -> list[Event]:
        events = self._cross(identity, self._walks.pop(identity).ending())
        for line in self._lines:
            line.end(identity)
        return events + [stay for zone in self._zones for stay in zone.end(identity)]

    def close(self) -> list[Event]:
        """What is still open when the footage ends."""
        return [event for identity in sorted(self._walks) for event in self._end(identity)]
