"""A digest of a run, of a size that does not grow with the footage."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from mvdet.detections import Alert, Array, Crossing, Detections, Event, Frame, Stay
from mvdet.footage import date_at
from mvdet.geometry.grid import Grid
from mvdet.tracking.history import History, Totals, ZoneTotals
from mvdet.tracking.steady import SteadyCount

_HEAT_CELLS = 12_000
_MOST_POINTS = 2000
_MOST_TRACK_POINTS = 30_000
"""The most that the charts get, so that memory stays the same however long a run is."""
_OUTAGE = 2.0
_OUTAGE_FRAMES = 5
"""A pause is an outage if it lasts that many seconds, and that many times as long as the last."""
UNDATED = datetime(1, 1, 1)
"""Stands for the start of footage whose date is not known."""


@dataclass
class FaultTotals:
    first: int
    last: int
    frames: int = 0


class Summary:
    def __init__(self, area: Grid, zones: Iterable[str], lines: Iterable[str]) -> None:
        self.grid = area.coarse(_HEAT_CELLS)
        self.heat = np.zeros(self.grid.shape)
        self.frames = self.detections = self.peak = self.identities = 0
        self.timed = False
        self.dates: tuple[datetime, datetime] | None = None
        """Of the first and the last frame."""
        self.start: datetime | None = None
        """The date at time 0."""
        self.counts: list[list[float]] = []
        """Rows of time (or frame) and steady counts, of all and by zone; thinned out if many."""
        self.outages: list[tuple[float, float]] = []
        """The times between which there is no frame; the first few thousand."""
        self.faults: dict[tuple[str, str], FaultTotals] = {}
        """By camera and fault."""
        self.tracks: dict[int, list[Array]] = defaultdict(list)
        """The first tracks only."""
        self.zones = {name: ZoneTotals() for name in zones}
        self.lines = {name: Counter[str]() for name in lines}
        self.alerts: list[Alert] = []
        """The first few thousand."""
        self.history = History()
        """Empty for footage that has no clock."""
        self._everyone = SteadyCount()
        self._stride = 1
        self._time = 0.0
        self._pause = float("inf")

    def add(self, frame: Frame) -> None:
        time = frame.time
        date = frame.date
        people = frame.people
        counts = frame.steady_counts
        self.timed = time is not None
        if time is not None:
            self._note_outage(time)
        if date:
            self.dates = self.dates[0] if self.dates else date, date
            self.start = self.start or date_at(date, -(time or 0))
        everyone = self._everyone.update(time, len(people))
        if self.frames % self._stride == 0:
            heads = [np.nan if count is None else count for count in counts.values()]
            self.counts.append([frame.number if time is None else time, everyone or 0, *heads])
            if len(self.counts) == _MOST_POINTS:
                self.counts = self.counts[::2]
                self._stride = 2 * self._stride
        hour = self._hour(time)
        hour.area.add_count(everyone or 0)
        for name, count in counts.items():
            if count is not None:
                self.zones[name].add_count(count)
                hour.zones[name].add_count(count)
        for fault in frame.faults.items():
            spell = self.faults.setdefault(fault, FaultTotals(frame.number, frame.number))
            spell.last = frame.number
            spell.frames += 1
        self.frames += 1
        self._add_people(people)
        self.add_events(frame.events)

    def _hour(self, time: float | None) -> Totals:
        if time is None:
            return Totals()
        # Streams' dates follow the clock when it changes, so the latest one counts.
        date = date_at(self.dates[1], time - self._time) if self.dates else None
        return self.history.at(date or UNDATED + timedelta(seconds=max(time, 0)))

    def _note_outage(self, time: float) -> None:
        pause = time - self._time if self.frames else float("inf")
        self._time = time
        is_outage = pause > max(_OUTAGE, _OUTAGE_FRAMES * self._pause)
        if is_outage and len(self.outages) < _MOST_POINTS:
            self.outages.append((time - pause, time))
        self._pause = pause

    def _add_people(self, people: Detections) -> None:
        self.detections += len(people)
        self.peak = max(self.peak, len(people))
        self.heat += self.grid.histogram(people.xy)
        if people.ids is not None:
            self.identities = max(self.identities, people.ids.max(initial=0))
            if self.detections < _MOST_TRACK_POINTS:
                for identity, xy in zip(people.ids.tolist(), people.xy, strict=True):
                    self.tracks[identity].append(xy)

    def add_events(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Stay):
                self.zones[event.zone].add_stay(event.seconds)
                self._hour(event.exit).zones[event.zone].add_stay(event.seconds)
            elif isinstance(event, Crossing):
                self.lines[event.line][event.direction] += 1
                self._hour(event.time).lines[event.line][event.direction] += 1
            elif len(self.alerts) < _MOST_POINTS:
                self.alerts.append(event)
