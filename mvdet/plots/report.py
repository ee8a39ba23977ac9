"""One HTML page on a run, with everything in it."""

import io
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mvdet.detections import Array
from mvdet.footage import date_at
from mvdet.formats.files import atomic
from mvdet.formats.images import data_address, encode_image
from mvdet.plots import charts
from mvdet.plots.floor import FloorPlan
from mvdet.plots.history import history_part
from mvdet.runtime.version import __version__
from mvdet.tracking.summary import Summary

_LARGEST_VIDEO = 25 * 2**20
"""Bytes. Larger videos are linked, not embedded."""
_WIDTHS = (11.0, 4.2)
"""Inches of a chart over time, on a desktop and on a phone."""


def embedded(picture: Figure | Array, copy: Path | None = None) -> str:
    """As an address that holds the picture itself. A chart is also saved as `copy`."""
    if not isinstance(picture, Figure):
        return data_address("image/jpeg", encode_image(picture))
    buffer = io.BytesIO()
    picture.savefig(buffer, format="png")
    if copy:
        copy.write_bytes(buffer.getvalue())
    return data_address("image/png", buffer.getvalue())


def _wide_and_narrow(chart: Callable[[float], Figure]) -> list[str]:
    return [embedded(chart(width)) for width in _WIDTHS]


def _head_counts(plan: FloorPlan, summary: Summary, width: float) -> Figure:
    """The lines break where a count is unknown, and during outages."""
    breaks = [[start + 1e-6] + [np.nan] * (1 + len(plan.zones)) for start, _ in summary.outages]
    times, *columns = np.reshape(sorted(summary.counts + breaks), (-1, 2 + len(plan.zones))).T
    names = ["whole area ", *plan.zones]
    curves = {name: (times, counts) for name, counts in zip(names, columns, strict=True)}
    label = "Time (s)" if summary.timed else "Frame"
    chart = charts.line_chart(
        curves, label, "People", (0, summary.peak + 0.5), (width, 3.2), drawstyle="steps-post"
    )
    chart.axes[0].yaxis.set_major_locator(MaxNLocator(integer=True))
    if summary.start:
        charts.label_with_dates(chart.axes[0], summary.start)
    return chart


def _when(summary: Summary, time: float) -> str:
    date = date_at(summary.start, time)
    return f"{date:%Y-%m-%d %H:%M:%S}" if date else f"{time:.1f} s"


def write_report(
    out: Path,
    plan: FloorPlan,
    summary: Summary,
    videos: Sequence[Path] = (),
    scores: Mapping[str, Any] | None = None,
) -> None:
    """`scores` is what `evaluation.figures` gives."""
    are_linked = sum(video.stat().st_size for video in videos) > _LARGEST_VIDEO
    people_per_frame = summary.heat / max(summary.frames, 1)
    page = {
        "version": __version__,
        "plan": plan,
        "summary": summary,
        "scores": scores,
        "when": partial(_when, summary),
        "heat": embedded(charts.heat_chart(plan, summary.grid, people_per_frame)),
        "tracks": summary.tracks and embedded(charts.tracks_chart(plan, summary.tracks)),
        "over_time": partial(_head_counts, plan, summary),
        "history": history_part(plan, summary.history, bool(summary.tracks)),
        "wide_and_narrow": _wide_and_narrow,
        "videos": [
            v.name if are_linked else data_address("video/mp4", v.read_bytes()) for v in videos
        ],
    }
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    with atomic(out / "report.html") as temporary:
        temporary.write_text(environment.from_string(source).render(page), encoding="utf-8")
