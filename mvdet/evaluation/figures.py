"""An evaluation's charts, and its part of the report."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mvdet.detections import Array, Detections, Frame
from mvdet.evaluation.clear import THRESHOLDS, count_ground, match_points, sweep
from mvdet.evaluation.scoring import Evaluation
from mvdet.footage.recording import Recording
from mvdet.plots import charts
from mvdet.plots.floor import FloorPlan
from mvdet.plots.mosaic import Mosaic, Video
from mvdet.plots.report import embedded
from mvdet.scene import Scene

_TABLE_ROWS = 10
_PICTURES = 3


def figures(
    out: Path, result: Evaluation, plan: FloorPlan, scene: Scene | None, video: Video
) -> dict[str, Any]:
    """What `write_report` takes as `scores`. The two charts are saved in `out` as well.

    Its pictures hide what the `video` does.
    """
    page: dict[str, Any] = {"metrics": result.metrics, "stages": result.stages, "curve": None}
    if not result.truth:
        return page
    flawed = [row for row in result.errors if row.misses or row.false_positives]
    flawed.sort(key=lambda row: -row.misses - row.false_positives)
    return page | {
        "radius": result.metrics["radius"],
        "curve": embedded(_precision_recall(result), out / "precision_recall.png"),
        "errors": embedded(charts.errors_chart(plan, *_unmatched(result)), out / "errors.png"),
        "table": flawed[:_TABLE_ROWS],
        "worst": [
            (
                row.frame,
                row.misses,
                row.false_positives,
                embedded(_picture(row.frame, result, plan, scene, video)),
            )
            for row in flawed[:_PICTURES]
        ],
    }


def _precision_recall(result: Evaluation) -> Figure:
    scores = np.concatenate([[1], *(people.score for people in result.candidates.values())])
    are_probabilities = scores.min() >= 0 and scores.max() <= 1
    levels = THRESHOLDS if are_probabilities else np.quantile(scores, THRESHOLDS - THRESHOLDS[0])
    count = partial(count_ground, radius=result.metrics["radius"])
    counts = sweep(result.candidates, result.truth, count, levels)
    curve = np.reshape([(c.recall, c.precision) for c in counts if c.hits], (-1, 2))
    return charts.precision_recall_chart(
        curve, (result.metrics["recall"], result.metrics["precision"])
    )


def _unmatched(result: Evaluation) -> tuple[Array, Array]:
    """The positions of all misses, and of all false alarms."""
    misses = []
    false_alarms = []
    for frame, truth in result.truth.items():
        found = result.found.get(frame, Detections())
        rows, columns, _ = match_points(found.xy, truth.xy, result.metrics["radius"])
        false_alarms.append(np.delete(found.xy, rows, axis=0))
        misses.append(np.delete(truth.xy, columns, axis=0))
    return np.vstack(misses), np.vstack(false_alarms)


def _picture(
    number: int, result: Evaluation, plan: FloorPlan, scene: Scene | None, video: Video
) -> Figure | Array:
    """With the cameras' views, if there are any."""
    found = result.found.get(number, Detections())
    truth = result.truth[number]
    if scene and isinstance(scene.footage, Recording) and number in scene.footage:
        for shot in scene.footage.shots([number]):
            frame = Frame(number, shot.time, found, date=shot.date, images=shot.images)
            return Mosaic(scene, video).draw(frame, truth)
    return charts.frame_chart(plan, found.xy, truth.xy, result.metrics["radius"])
