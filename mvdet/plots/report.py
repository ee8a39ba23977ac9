"""One HTML page on a run, with everything in it."""

import base64
import io
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mvdet import __version__
from mvdet.detections import Detections
from mvdet.evaluation import Evaluation
from mvdet.formats.files import atomic
from mvdet.formats.images import encode_image
from mvdet.metrics.clear import THRESHOLDS, count_ground, match_points, sweep
from mvdet.plots import charts
from mvdet.plots.mosaic import Mosaic
from mvdet.scene import Scene
from mvdet.tracking.summary import Summary

_LARGEST_VIDEO = 25 * 2**20
"""A larger video is linked, not embedded."""
_WORST = 3


def _uri(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _png(figure: Figure, copy: Path | None = None) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    if copy:
        copy.write_bytes(buffer.getvalue())
    return _uri("image/png", buffer.getvalue())


def _accuracy(out: Path, scene: Scene, result: Evaluation) -> dict[str, Any]:
    misses, false_alarms, errors = [], [], {}
    for frame, truth in result.truth.items():
        found = result.found.get(frame, Detections())
        rows, columns, _ = match_points(found.xy, truth.xy, result.radius)
        false_alarms.append(np.delete(found.xy, rows, axis=0))
        misses.append(np.delete(truth.xy, columns, axis=0))
        if frame in result.found and len(misses[-1]) + len(false_alarms[-1]):
            errors[frame] = len(misses[-1]), len(false_alarms[-1])
    worst = []
    for shot in scene.footage.shots(sorted(errors, key=lambda frame: -sum(errors[frame]))[:_WORST]):
        picture = Mosaic(scene).draw(shot, result.found[shot.number], result.truth[shot.number])
        worst.append((shot.number, *errors[shot.number], _uri("image/jpeg", encode_image(picture))))
    counts = sweep(
        result.candidates, result.truth, partial(count_ground, radius=result.radius), THRESHOLDS
    )
    curve = [c.recall for c in counts if c.hits], [c.precision for c in counts if c.hits]
    chart = charts.line_chart({"": curve}, "Recall (%)", "Precision (%)", (0, 100))
    chart.axes[0].set_xlim(0, 102)
    chart.axes[0].plot(result.metrics["recall"], result.metrics["precision"], "o", color="#d1242f")
    return {
        "curve": _png(chart, out / "precision_recall.png"),
        "errors": _png(
            charts.errors_chart(scene, np.vstack(misses), np.vstack(false_alarms)),
            out / "errors.png",
        ),
        "worst": worst,
    }


def _head_counts(scene: Scene, summary: Summary) -> Figure:
    """The lines break where a count is unknown, and during outages."""
    breaks = [[start + 1e-6] + [np.nan] * (1 + len(scene.zones)) for start, _ in summary.outages]
    times, *columns = np.reshape(sorted(summary.counts + breaks), (-1, 2 + len(scene.zones))).T
    names = ["whole area ", *scene.zones]
    curves = {name: (times, counts) for name, counts in zip(names, columns, strict=True)}
    label = "Time (s)" if summary.timed else "Frame"
    chart = charts.line_chart(
        curves, label, "People", (0, summary.peak + 0.5), (12.8, 3.2), drawstyle="steps-post"
    )
    chart.axes[0].yaxis.set_major_locator(MaxNLocator(integer=True))
    if summary.dates and len(times):
        charts.label_with_dates(chart.axes[0], summary.dates[0] - timedelta(seconds=times[0]))
    return chart


def write_report(
    out: Path,
    scene: Scene,
    summary: Summary,
    videos: Sequence[Path],
    result: Evaluation | None = None,
) -> None:
    over_time = _head_counts(scene, summary)
    embedded = sum(video.stat().st_size for video in videos)
    page = {
        "version": __version__,
        "title": Path(scene.name).name,
        "scene": scene,
        "summary": summary,
        "result": result,
        "heat": _png(charts.heat_chart(scene, summary.grid, summary.heat / max(summary.frames, 1))),
        "tracks": summary.tracks and _png(charts.tracks_chart(scene, summary.tracks)),
        "over_time": _png(over_time),
        "accuracy": result and result.truth and _accuracy(out, scene, result),
        "videos": [
            video.name if embedded > _LARGEST_VIDEO else _uri("video/mp4", video.read_bytes())
            for video in videos
        ],
    }
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        source
    )
    with atomic(out / "report.html") as temporary:
        temporary.write_text(template.render(page), encoding="utf-8")
