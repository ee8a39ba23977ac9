"""Scoring a stream of frames against a scene's labels."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mvdet.detections import BoxLabels, Detections, Frame, Labels
from mvdet.errors import InputError
from mvdet.evaluation.boxes import score_boxes
from mvdet.evaluation.clear import count_ground, score_ground
from mvdet.evaluation.tracks import score_tracks
from mvdet.footage.recording import recorded
from mvdet.formats import trackeval
from mvdet.geometry.person import MATCH_RADIUS
from mvdet.scene import Scene

log = logging.getLogger(__name__)


class FrameErrors(NamedTuple):
    """One labelled frame's row in errors.csv."""

    frame: int
    people: int
    detections: int
    true_positives: int
    misses: int
    false_positives: int


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    """As in metrics.json."""
    found: Labels = field(default_factory=dict, repr=False)
    candidates: Labels = field(default_factory=dict, repr=False)
    """Everyone found, below the threshold too."""
    truth: Labels = field(default_factory=dict, repr=False)
    stages: list[dict[str, object]] = field(default_factory=list, repr=False)
    """A row of box figures per stage and camera."""

    @cached_property
    def errors(self) -> list[FrameErrors]:
        rows = []
        for frame, truth in self.truth.items():
            found = self.found.get(frame, Detections())
            counts = count_ground(found, truth, self.metrics["radius"])
            rows.append(
                FrameErrors(
                    frame, len(truth), len(found), counts.hits, counts.misses, counts.false_alarms
                )
            )
        return rows


def score_positions(
    found: Labels, truth: Labels, radius: float, track_radius: float
) -> dict[str, float]:
    """Every labelled frame is scored. Detections in other frames are only counted."""
    unscored = sum(len(people) for frame, people in found.items() if frame not in truth)
    if unscored:
        log.warning("%d detections lie in frames with no labels, and were not scored", unscored)
    return (
        score_ground(found, truth, radius).summary()
        | {"frames": len(truth), "unscored_detections": unscored, "radius": radius}
        | score_tracks(found, truth, track_radius)
    )


def labelled_frames(scene: Scene) -> list[int]:
    """Those with labels on the floor, or else with boxes."""
    boxed = {frame for boxes in scene.boxes.values() for frame in boxes}
    return sorted(scene.labels if scene.read_labels or not boxed else boxed)


def scored_frames(scene: Scene) -> list[int]:
    """The labelled frames that are to be scored."""
    numbers = list(filter(scene.is_scored, labelled_frames(scene)))
    if scene.unscored and not numbers:
        raise InputError(
            f"{scene.name}: the model was trained on all the labelled test frames. Label later "
            "ones, or add score_seen=true"
        )
    footage = recorded(scene.footage, "evaluation")
    if not any(number in footage for number in numbers):
        raise InputError(
            f"{scene.name}: no labelled test frame is in the footage; check their numbers"
        )
    return numbers


def evaluate_frames(
    frames: Iterable[Frame],
    scene: Scene,
    numbers: list[int],
    radius: float = MATCH_RADIUS,
    track_radius: float = trackeval.RADIUS,
) -> Evaluation:
    """`frames` come from a pipeline with `scoring`. Those among `numbers` are scored."""
    found: Labels = {}
    candidates: Labels = {}
    boxes: dict[str, dict[str, BoxLabels]] = defaultdict(lambda: defaultdict(dict))
    for frame in frames:
        found[frame.number] = replace(frame.people, boxes=None)
        candidates[frame.number] = replace(frame.candidates or frame.people, boxes=None)
        for stage, views in frame.stages.items():
            for camera in scene.boxes:
                boxes[stage][camera][frame.number] = views[scene.rig.view(camera)]
    truth = {number: scene.labels[number] for number in numbers} if scene.read_labels else {}
    metrics = score_positions(found, truth, radius, track_radius) if truth else {}
    rows: list[dict[str, object]] = []
    for stage, by_camera in boxes.items():
        scores, mean = _score_stage(by_camera, scene.boxes, set(numbers))
        rows += [{"stage": stage, "camera": camera, **row} for camera, row in scores.items()]
        metrics |= {f"box_{key}": value for key, value in mean.items()}  # The last stage's stand.
    return Evaluation(metrics, found, candidates, truth, rows)


def _score_stage(
    found: dict[str, BoxLabels], truth: dict[str, BoxLabels], numbers: set[int]
) -> tuple[dict[str, dict[str, float]], dict[str, float]]:
    """The figures by camera, with a row for the mean of several; and that mean."""
    scores = {
        camera: score_boxes(
            found[camera], {n: boxes for n, boxes in labels.items() if n in numbers}
        )
        for camera, labels in truth.items()
    }
    rows = list(scores.values())
    mean = {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}
    return scores | {"mean": mean} if len(scores) > 1 else scores, mean
