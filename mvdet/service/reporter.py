"""From a pipeline's frames to the service's outputs: the files, the board and the broker."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from mvdet.detections import Crossing, Detections, Event, Frame, Stay
from mvdet.formats.results import camera_states
from mvdet.scene.schema import SceneFile
from mvdet.service.archive import Archive
from mvdet.service.board import Board
from mvdet.service.days import Days, local, time_of
from mvdet.service.mqtt import Broker
from mvdet.tracking.history import Totals
from mvdet.tracking.steady import SteadyCount


class Reporter:
    """Its times are Unix time."""

    def __init__(self, days: Days, board: Board, broker: Broker | None = None) -> None:
        self.days = days
        self.frames = 0
        self.since_start = Totals()
        self._board = board
        self._broker = broker
        self._cameras: list[str] = []
        self._everyone = SteadyCount()
        self._day: date | None = None
        self._today = Totals()

    def begin(self, content: SceneFile) -> None:
        """With a scene, or another one."""
        self._content = content
        if (cameras := [camera.name for camera in content.cameras]) != self._cameras:
            self._cameras = cameras
            self.days.begin(cameras)

    def add(self, frame: Frame, raised: Collection[str]) -> None:
        time = frame.time or 0
        self._turn_to(time)
        self.days.add(replace(frame, date=local(time, self.days.zone), people=_identified(frame)))
        self._announce(frame.events)
        self.frames += 1
        total = self._everyone.update(time, len(frame.people) if any(frame.cameras_up) else None)
        self._show(frame, total, raised)

    def add_events(self, events: Sequence[Event]) -> None:
        self.days.add_events(events)
        self._announce(events)

    def show_unknown(self, time: float, raised: Collection[str], up: Sequence[bool] = ()) -> None:
        """While nobody is being counted. By default, no camera is up."""
        self._turn_to(time)
        self._everyone = SteadyCount()
        cameras_up = tuple(up) or (False,) * len(self._cameras)
        self._show(Frame(0, time, Detections(), cameras_up), None, raised)

    def _turn_to(self, time: float) -> None:
        if (day := local(time, self.days.zone).date()) != self._day:
            self._day = day
            self._today = Archive(self.days.out).crossings(day)

    def _date(self, time: float) -> str:
        return local(time, self.days.zone).isoformat(timespec="milliseconds")

    def _announce(self, events: Sequence[Event]) -> None:
        for event in events:
            kind = type(event).__name__.lower()
            content = {key: value for key, value in event._asdict().items() if key != "frame"}
            content |= {
                k: self._date(content[k]) for k in ("time", "enter", "exit") if k in content
            }
            if isinstance(event, Stay):
                content["seconds"] = round(event.seconds, 3)
                self.since_start.zones[event.zone].add_stay(event.seconds)
            elif isinstance(event, Crossing):
                self.since_start.lines[event.line][event.direction] += 1
                if local(time_of(event), self.days.zone).date() == self._day:
                    self._today.lines[event.line][event.direction] += 1
            content = self._board.tell(kind, content)
            if self._broker:
                self._broker.tell(kind, content)

    def _show(self, frame: Frame, total: int | None, raised: Collection[str]) -> None:
        people = frame.people
        ids = [None] * len(people) if people.ids is None else people.ids.tolist()
        places = people.xy.astype(float).round(2).tolist()
        state: dict[str, Any] = {
            "time": self._date(frame.time or 0),
            "people": [{"id": n, "x": x, "y": y} for n, (x, y) in zip(ids, places, strict=True)],
            "zones": {name: frame.steady_counts.get(name) for name in self._content.zones},
            "cameras": dict(zip(self._cameras, camera_states(frame, self._cameras), strict=True)),
            "total": total,
            "alerts": {name: name in raised for name in self._content.alerts},
            "crossings": {
                name: {way: self._today.lines[name][way] for way in (line.left, line.right)}
                for name, line in self._content.lines.items()
            },
        }
        self._board.show("state", state)
        if self._broker:
            self._broker.show(state)


def _identified(frame: Frame) -> Detections:
    """A day's files have the same columns with tracking and without. There, everyone is 0."""
    people = frame.people
    return replace(people, ids=np.zeros(len(people), int)) if people.ids is None else people
