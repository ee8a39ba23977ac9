"""The report's part on hours and days."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from mvdet.plots.charts import period_chart
from mvdet.plots.floor import FloorPlan
from mvdet.tracking.history import History, Totals
from mvdet.tracking.summary import UNDATED

_HOUR = timedelta(hours=1)
_MOST_CHARTED_HOURS = 24 * 14
"""Beyond two weeks, the charts go by days."""


class Column(NamedTuple):
    title: str
    value: Callable[[Totals], Any]


def _columns(plan: FloorPlan, is_tracked: bool) -> dict[str, list[Column]]:
    """By what they measure."""

    def of_zones(key: str) -> list[Column]:
        return [Column(name, partial(_of_zone, name, key)) for name in plan.zones]

    whole = Column("whole area ", lambda totals: totals.area.figures()["mean"])
    columns = {"People, on average": [whole, *of_zones("mean")]}
    if is_tracked:
        columns["Crossings"] = [
            Column(f"{name}: {direction}", partial(_of_line, name, direction))
            for name, directions in plan.directions.items()
            for direction in directions
        ]
        columns["Stays"] = of_zones("stays")
        columns["Mean stay (s)"] = of_zones("mean_stay")
    return {measure: found for measure, found in columns.items() if found}


def _of_zone(name: str, key: str, totals: Totals) -> float | None:
    return totals.zones[name].figures()[key]


def _of_line(name: str, direction: str, totals: Totals) -> int:
    return totals.lines[name][direction]


def _day(date: datetime) -> str:
    is_undated = date.year == UNDATED.year
    return f"Day\N{NO-BREAK SPACE}{(date - UNDATED).days + 1}" if is_undated else f"{date:%Y-%m-%d}"


def _with_gaps(periods: Mapping[datetime, Totals], step: timedelta) -> list[tuple[datetime, Any]]:
    """With None for a stretch that has no footage."""
    rows: list[tuple[datetime, Any]] = []
    for start, totals in periods.items():
        if rows and start - rows[-1][0] > step:
            rows.append((rows[-1][0] + step, None))
        rows.append((start, totals))
    return rows


def _chart(
    measure: str, columns: list[Column], rows: list[tuple[str, Any]], width: float
) -> Figure:
    curves = {
        title: np.array([totals and value(totals) for _, totals in rows], float).tolist()
        for title, value in columns
    }
    return period_chart(curves, [name for name, _ in rows], measure, width)


def history_part(plan: FloorPlan, history: History, is_tracked: bool) -> dict[str, Any] | None:
    """Its `charts` are functions of their width. A single hour has none."""
    hours = history.by_hour()
    if not hours:
        return None
    days = {datetime.fromisoformat(day): totals for day, totals in history.by_day().items()}
    rows = {
        "hour": [(f"{_day(h)} {h:%H:%M}", totals) for h, totals in _with_gaps(hours, _HOUR)],
        "day": [(_day(day), totals) for day, totals in _with_gaps(days, 24 * _HOUR)],
    }
    columns = _columns(plan, is_tracked)
    unit = "hour" if len(hours) <= _MOST_CHARTED_HOURS else "day"
    charts = {
        f"{measure}, by {unit}": partial(_chart, measure, found, rows[unit])
        for measure, found in columns.items()
        if len(hours) > 1
    }
    return {"columns": columns, "rows": rows, "charts": charts}
