"""History, read from the folders of the days."""

import csv
import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, tzinfo
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.formats.files import read_json, reading, write_json
from mvdet.formats.results import DETECTIONS, FRAMES
from mvdet.formats.tables import from_cell
from mvdet.formats.zone_tables import COUNTS, CROSSINGS, DWELL
from mvdet.service.days import COUNTS_APART, TOTALS, day_folders, local
from mvdet.tracking.history import History, Totals

log = logging.getLogger(__name__)

_HEAT_CELL = 0.2
"""Metres."""
_LINES_AT_ONCE = 10_000
"""Parsing them holds the detection up for about 5 ms."""
_READ = (DETECTIONS, FRAMES, COUNTS, DWELL, CROSSINGS)


@dataclass
class Digest:
    """Of some days."""

    history: History = field(default_factory=History)
    visits: Counter[complex] = field(default_factory=Counter)
    """Detections, by the column and the row of their cell."""

    def add(self, other: "Digest") -> None:
        self.history.add(other.history)
        self.visits.update(other.visits)

    def places(self) -> tuple[Array, Array]:
        """(N, 2) positions, and the people at each in an average frame."""
        cells = np.array(list(self.visits), complex)
        frames = sum(totals.area.frames for totals in self.history.by_hour().values())
        visits = np.array(list(self.visits.values()), float)
        return np.column_stack([cells.real, cells.imag]) * _HEAT_CELL, visits / max(frames, 1)

    def describe(self) -> dict[str, Any]:
        hours = self.history.by_hour().items()
        return {
            "hours": {hour.isoformat(): totals.describe() for hour, totals in hours},
            "visits": " ".join(f"{c.real:.0f} {c.imag:.0f} {n}" for c, n in self.visits.items()),
        }

    @classmethod
    def parse(cls, content: dict[str, Any]) -> Self:
        table = np.array(content["visits"].split(), int).reshape(-1, 3).tolist()
        digest = cls(visits=Counter({complex(column, row): n for column, row, n in table}))
        for hour, totals in content["hours"].items():
            digest.history.at(datetime.fromisoformat(hour)).add(Totals.parse(*totals))
        return digest


def _lines(path: Path) -> Iterator[str]:
    """Whole ones, since the file may be growing."""
    if path.exists():
        with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
            yield from (line for line in file if line.endswith("\n"))


def _rows(path: Path, *columns: str) -> Iterator[tuple[str, ...]]:
    rows = csv.reader(_lines(path))
    if header := next(rows, None):
        yield from map(itemgetter(*map(header.index, columns)), rows)


def _hour_in(text: str) -> str:
    """Of a date with milliseconds and an offset, as the tables have it."""
    return f"{text[:13]}:00{text[23:]}"


def _read_frames(folder: Path, history: History) -> int:
    """Returns how many there are."""
    last = -1
    rows = _rows(folder / FRAMES, "datetime", "frame", "people", "cameras")
    for hour, group in groupby(rows, lambda row: _hour_in(row[0])):
        numbers, people, cameras = np.array([row[1:] for row in group], int).T
        for count, frames in Counter(people[cameras > 0].tolist()).items():
            history.at(datetime.fromisoformat(hour)).area.add_count(count, frames)
        last = int(numbers[-1])
    return last + 1


def _read_counts(folder: Path, history: History, frames: int) -> None:
    """A row holds until its zone's next one."""
    held: dict[str, tuple[int, str, str]] = {}

    def release(zone: str, end: int) -> None:
        start, count, date = held.pop(zone, (0, "", ""))
        if count and end > start:
            totals = history.at(datetime.fromisoformat(date)).zones[from_cell(zone)]
            totals.add_count(int(count), min(end - start, COUNTS_APART))

    for frame, zone, count, when in _rows(folder / COUNTS, "frame", "zone", "steady", "datetime"):
        release(zone, int(frame))
        held[zone] = int(frame), count, when
    for zone in list(held):
        release(zone, frames)


def _read_events(folder: Path, history: History) -> None:
    for zone, seconds, when in _rows(folder / DWELL, "zone", "seconds", "exit_datetime"):
        history.at(datetime.fromisoformat(when)).zones[from_cell(zone)].add_stay(float(seconds))
    for line, direction, when in _rows(folder / CROSSINGS, "line", "direction", "datetime"):
        history.at(datetime.fromisoformat(when)).lines[from_cell(line)][from_cell(direction)] += 1


def _read_visits(folder: Path) -> Counter[complex]:
    visits = Counter[complex]()
    lines = islice(_lines(folder / DETECTIONS), 1, None)
    while some := list(islice(lines, _LINES_AT_ONCE)):
        xy = np.loadtxt(some, delimiter=",", usecols=(1, 2), ndmin=2)
        cells, counts = np.unique(np.rint(xy / _HEAT_CELL) @ [1, 1j], return_counts=True)
        visits.update(dict(zip(cells.tolist(), counts.tolist(), strict=True)))
    return visits


def _read_day(folder: Path) -> Digest:
    digest = Digest(visits=_read_visits(folder))
    _read_counts(folder, digest.history, _read_frames(folder, digest.history))
    _read_events(folder, digest.history)
    return digest


def _totalled(folder: Path, is_over: bool) -> Digest:
    """A day that is over is read once, and again only if its files change."""
    sizes = [(folder / name).stat().st_size for name in _READ if (folder / name).exists()]
    with suppress(InputError), reading(folder / TOTALS, "a day's totals"):
        if (saved := read_json(folder / TOTALS))["sizes"] == sizes:
            return Digest.parse(saved)
    with reading(folder, "a day as the service stores it", csv.Error):
        digest = _read_day(folder)
    if is_over:
        with suppress(OSError):
            write_json(folder / TOTALS, {"sizes": sizes, **digest.describe()})
    return digest


class Archive:
    def __init__(self, out: Path, zone: tzinfo | None = None) -> None:
        self._out = out
        self._zone = zone
        self._lock = threading.Lock()

    def today(self) -> date:
        return local(time.time(), self._zone).date()

    def total_yesterday(self) -> None:
        """Ahead of the first visit to the history, which would else wait a second for each day."""
        yesterday = self.today() - timedelta(1)
        self.read(yesterday, yesterday)

    def read(self, first: date, last: date) -> tuple[Digest, list[str]]:
        """Those days, both included; and what is wrong with any that had to be left out."""
        digest = Digest()
        faults = []
        with self._lock:
            for day, folder in day_folders(self._out):
                try:
                    if first <= day <= last:
                        digest.add(_totalled(folder, day < self.today()))
                except InputError as error:
                    faults.append(str(error))
        return digest, faults

    def crossings(self, day: date) -> Totals:
        history = History()
        for folder in (folder for own, folder in day_folders(self._out) if own == day):
            try:
                with reading(folder, "a day as the service stores it", csv.Error):
                    _read_events(folder, history)
            except InputError as error:
                log.warning("today's crossings are counted from now on: %s", error)
        return history.by_day().get(day.isoformat(), Totals())
