"""The stored results: a folder of CSV files for each day."""

import logging
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import UTC, date, datetime, tzinfo
from itertools import count
from pathlib import Path

from mvdet.detections import Event, Frame, Stay
from mvdet.errors import InputError
from mvdet.formats import results
from mvdet.formats.zone_tables import ZONE_FILES, ZoneWriter

log = logging.getLogger(__name__)

TOTALS = ".totals.json"
_MARK = ".mvdet-day"
"""A folder without this file is not the service's, whatever its name."""
_OWN_FILES = (*results.FILES, *ZONE_FILES, TOTALS, _MARK)
_NAME = re.compile(r"(\d{4}-\d\d-\d\d)(_\d+)?")
_COLUMNS = results.Columns(time=True, id=True, height=False, datetime=True)
COUNTS_APART = 60
"""Stored frames, or seconds. A zone's count is written that often, and whenever it changes."""
_RETRY = 10.0
"""Seconds between tries to write, as when the disk is full."""
_MOST_WAITING = 100_000
"""Events that are held for then: about 20 MB."""


def local(time: float, zone: tzinfo | None) -> datetime:
    """From Unix time, with the offset of that moment. No `zone` is this machine's."""
    return datetime.fromtimestamp(time, UTC).astimezone(zone)


def time_of(event: Event) -> float:
    return event.exit if isinstance(event, Stay) else event.time


def day_folders(out: Path) -> Iterator[tuple[date, Path]]:
    for folder in sorted(out.glob("[0-9]*")):
        named = _NAME.fullmatch(folder.name)
        if named and not folder.is_symlink() and (folder / _MARK).is_file():
            with suppress(ValueError):
                yield date.fromisoformat(named[1]), folder


def remove_old_days(out: Path, today: date, keep_days: int) -> None:
    """The newest `keep_days` stay whatever their age, lest a clock that jumps ahead take all."""
    earlier = [(day, folder) for day, folder in day_folders(out) if day < today]
    for day, folder in earlier[:-keep_days]:
        if (today - day).days > keep_days:
            try:
                for name in _OWN_FILES:
                    (folder / name).unlink(missing_ok=True)
                if not any(folder.iterdir()):
                    folder.rmdir()
            except OSError as error:
                log.warning("%s cannot be removed: %s", error.filename, error.strerror)


def _folder_for(out: Path, day: date) -> Path:
    """Named by its date, with a number added if that name is the user's."""
    for attempt in count(1):
        folder = out / (day.isoformat() + f"_{attempt}" * (attempt > 1))
        if not folder.is_symlink():
            is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
            if is_free or (folder / _MARK).is_file():
                break
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    return folder


class _Day(ExitStack):
    """It goes on from whatever its folder holds. Frames are numbered as they are stored."""

    def __init__(
        self, out: Path, day: date, cameras: Sequence[str], zone: tzinfo | None, with_boxes: bool
    ) -> None:
        super().__init__()
        self.day = day
        self._folder = folder = _folder_for(out, day)
        self._number = results.drop_unfinished(folder)
        for name in ZONE_FILES:
            results.cut_back(folder / name)
        tables = results.ResultWriter(folder, list(cameras), _COLUMNS, None, with_boxes)
        self._tables = self.enter_context(closing(tables))
        tables.restate()
        zones = ZoneWriter(folder, ZONE_FILES, lambda time: local(time, zone))
        self._zones = self.enter_context(closing(zones))
        self._written: dict[str, tuple[int, int | None]] = {}
        """By zone: the minute of its last row, and its count then."""

    def is_gone(self) -> bool:
        return not (self._folder / _MARK).exists()

    def write(self, frame: Frame, time: float) -> None:
        self._number += 1
        people = frame.people
        # Millimetres and hundredths, which keep the files small.
        people = replace(people, xy=people.xy.round(3), score=people.score.astype(float).round(2))
        frame = results.as_stored(replace(frame, number=self._number, people=people))
        self._tables.write(frame)
        now = {zone: (int(time // COUNTS_APART), n) for zone, n in frame.steady_counts.items()}
        self._zones.write_counts(frame, [z for z in now if now[z] != self._written.get(z)])
        self._written = now

    def write_event(self, event: Event) -> None:
        numbered = event if isinstance(event, Stay) else event._replace(frame=max(self._number, 0))
        self._zones.write_event(numbered)


class Days:
    """Stores a frame a second, and every event. Frames' times are Unix time.

    A failure to write is reported in `fault`, and does not stop the service.
    """

    def __init__(
        self,
        out: Path,
        zone: tzinfo | None = None,
        keep_days: int | None = None,
        with_boxes: bool = False,
    ) -> None:
        self.out = out
        self.zone = zone
        self.fault: str | None = None
        self._keep_days = keep_days
        self._with_boxes = with_boxes
        self._cameras: Sequence[str] = ()
        self._today: _Day | None = None
        self._second: int | None = None
        self._failed_at = 0.0
        self._waiting: deque[Event] = deque(maxlen=_MOST_WAITING)

    def begin(self, cameras: Sequence[str]) -> None:
        self.close()
        self._cameras = cameras

    def add(self, frame: Frame) -> None:
        time = frame.time or 0
        self._waiting.extend(frame.events)
        if self.fault and 0 <= time - self._failed_at < _RETRY:
            return
        try:
            if int(time) != self._second:
                self._day_of(time).write(frame, time)
                self._second = int(time)
            self._write_events()
        except (InputError, OSError) as error:
            self._failed_at = time
            self._fail(error)
        else:
            if self.fault:
                log.warning("results are being stored again")
            self.fault = None

    def add_events(self, events: Sequence[Event]) -> None:
        self._waiting.extend(events)
        try:
            self._write_events()
        except (InputError, OSError) as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if not self.fault:
            log.error("results cannot be stored: %s", error)
        self.fault = f"Results cannot be stored: {error}"
        self.close()

    def _open(self, day: date) -> _Day:
        return _Day(self.out, day, self._cameras, self.zone, self._with_boxes)

    def _day_of(self, time: float) -> _Day:
        day = local(time, self.zone).date()
        if self._today is None or self._today.day != day or self._today.is_gone():
            self.close()
            if self._keep_days:
                remove_old_days(self.out, day, self._keep_days)
            self._today = self._open(day)
        return self._today

    def _write_events(self) -> None:
        """Each goes to the day of its own time, though it may become certain after midnight."""
        while self._waiting:
            event = self._waiting[0]
            day = local(time_of(event), self.zone).date()
            if self._today and self._today.day == day:
                self._today.write_event(event)
            else:
                with self._open(day) as other:
                    other.write_event(event)
            self._waiting.popleft()

    def close(self) -> None:
        if self._today:
            self._today.close()
        self._today = self._second = None
