"""Occupancy, stays and footfall by the hour and by the day."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field
from datetime import datetime
from typing import Any, Self


@dataclass
class ZoneTotals:
    frames: int = 0
    """Those in which its count is known."""
    heads: int = 0
    peak: int = 0
    stays: int = 0
    seconds: float = 0

    def add_count(self, people: int, frames: int = 1) -> None:
        self.add(ZoneTotals(frames, people * frames, people))

    def add_stay(self, seconds: float) -> None:
        self.add(ZoneTotals(stays=1, seconds=seconds))

    def add(self, other: "ZoneTotals") -> None:
        self.frames += other.frames
        self.heads += other.heads
        self.peak = max(self.peak, other.peak)
        self.stays += other.stays
        self.seconds += other.seconds

    def figures(self) -> dict[str, float | None]:
        """None for what was not seen."""
        return {
            "mean": round(self.heads / self.frames, 2) if self.frames else None,
            "peak": self.peak if self.frames else None,
            "stays": self.stays,
            "mean_stay": round(self.seconds / self.stays, 1) if self.stays else None,
        }


@dataclass
class Totals:
    """Of some stretch of time."""

    area: ZoneTotals = field(default_factory=ZoneTotals)
    zones: defaultdict[str, ZoneTotals] = field(default_factory=lambda: defaultdict(ZoneTotals))
    lines: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """Crossings, by their direction."""

    def add(self, other: "Totals") -> None:
        self.area.add(other.area)
        for name, zone in other.zones.items():
            self.zones[name].add(zone)
        for name, directions in other.lines.items():
            self.lines[name].update(directions)

    def figures(self) -> dict[str, Any]:
        area = self.area.figures()
        return {
            "people": {"mean": area["mean"], "peak": area["peak"]},
            "zones": {name: zone.figures() for name, zone in self.zones.items()},
            "lines": {name: dict(directions) for name, directions in self.lines.items()},
        }

    def describe(self) -> list[Any]:
        zones = {name: astuple(zone) for name, zone in self.zones.items()}
        return [astuple(self.area), zones, self.lines]

    @classmethod
    def parse(cls, area: Iterable[Any], zones: Mapping[str, Any], lines: Mapping[str, Any]) -> Self:
        totals = cls(ZoneTotals(*area))
        totals.zones.update({name: ZoneTotals(*zone) for name, zone in zones.items()})
        totals.lines.update({name: Counter(directions) for name, directions in lines.items()})
        return totals


class History:
    def __init__(self) -> None:
        self._hours = defaultdict[datetime, Totals](Totals)

    def at(self, date: datetime) -> Totals:
        """Those of its hour. With a fixed offset, an hour that the clocks repeat counts twice."""
        return self._hours[date.replace(minute=0, second=0, microsecond=0)]

    def add(self, other: "History") -> None:
        for hour, totals in other._hours.items():
            self._hours[hour].add(totals)

    def by_hour(self) -> dict[datetime, Totals]:
        return dict(sorted(self._hours.items()))

    def by_day(self) -> dict[str, Totals]:
        days = defaultdict[str, Totals](Totals)
        for hour, totals in self.by_hour().items():
            days[hour.date().isoformat()].add(totals)
        return dict(days)
