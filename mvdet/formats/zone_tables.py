"""The CSV files of counts, stays, crossings and alerts."""

from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import TypeAlias

from mvdet.detections import Alert, Crossing, Event, Frame, Stay
from mvdet.formats.results import GrowingTable

COUNTS, DWELL, CROSSINGS, ALERTS = ZONE_FILES = (
    "counts.csv",
    "dwell.csv",
    "crossings.csv",
    "alerts.csv",
)
DateOf: TypeAlias = Callable[[float], datetime | None]


class ZoneWriter:
    def __init__(self, out: Path, names: Iterable[str], date_of: DateOf | None) -> None:
        """It adds to the files that are named. With `date_of` a time, they have dates too."""
        self._date_of = date_of
        date = ["datetime"] if date_of else []
        stay_dates = ["enter_datetime", "exit_datetime"] if date_of else []
        headers = {
            COUNTS: ["frame", "time", "zone", "people", *date, "steady"],
            DWELL: [*Stay._fields, "seconds", *stay_dates],
            CROSSINGS: [*Crossing._fields, *date],
            ALERTS: [*Alert._fields, *date],
        }
        self._tables = {name: GrowingTable(out / name, headers[name]) for name in names}

    def write_counts(self, frame: Frame, zones: Iterable[str]) -> None:
        date = [frame.date] if self._date_of else []
        rows = [
            [frame.number, frame.time, zone, frame.counts[zone], *date, frame.steady_counts[zone]]
            for zone in zones
        ]
        if rows:
            self._tables[COUNTS].add(rows)

    def write_event(self, event: Event) -> None:
        if isinstance(event, Stay):
            self._tables[DWELL].add(
                [[*event, event.seconds, *self._dates(event.enter, event.exit)]]
            )
        else:
            table = self._tables[ALERTS if isinstance(event, Alert) else CROSSINGS]
            table.add([[*event, *self._dates(event.time)]])

    def _dates(self, *times: float) -> list[datetime | None]:
        return list(map(self._date_of, times)) if self._date_of else []

    def close(self) -> None:
        for table in self._tables.values():
            table.close()
