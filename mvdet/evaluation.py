"""Scoring a stream of frames against a scene's labels."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from mvdet.detections import BoxLabels, Labels
from mvdet.errors import InputError
from mvdet.footage.recording import recorded
from mvdet.metrics.boxes import score_boxes
from mvdet.metrics.clear import score_ground
from mvdet.metrics.tracks import score_tracks
from mvdet.pipeline import Frame
from mvdet.scene import Scene

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    found: Labels
    candidates: Labels
    truth: Labels
    radius: float
    stages: list[dict[str, object]]
    """A row of box figures per stage and camera."""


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


def all_seen(scene: Scene) -> bool:
    """Whether the model at hand was trained on every labelled test frame."""
    return bool(scene.unscored) and not any(map(scene.is_scored, labelled_frames(scene)))


def test_numbers(scene: Scene) -> list[int]:
    """The labelled frames that are to be scored."""
    if all_seen(scene):
        raise InputError(
            f"{scene.name}: the model was trained on all the labelled test frames. Label later "
            "ones, or add score_seen=true"
        )
    numbers = list(filter(scene.is_scored, labelled_frames(scene)))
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
    radius: float = 0.5,
    track_radius: float = 1.0,
) -> Evaluation:
    found, candidates, wanted = {}, {}, set(numbers)
    boxes: dict[tuple[str, str], BoxLabels] = defaultdict(dict)
    for frame in frames:
        number = frame.shot.number
        found[number] = replace(frame.people, boxes=None)
        candidates[number] = replace(frame.candidates, boxes=None)
        for stage, views in frame.stages.items():
            for camera in scene.boxes:
                boxes[stage, camera][number] = views[scene.rig.view(camera)]
    truth = {number: scene.labels[number] for number in numbers} if scene.read_labels else {}
    metrics = score_positions(found, truth, radius, track_radius) if truth else {}
    rows: list[dict[str, object]] = []
    for stage in dict.fromkeys(stage for stage, _ in boxes):
        scores = {
            camera: score_boxes(
                boxes[stage, camera], {n: b for n, b in labels.items() if n in wanted}
            )
            for camera, labels in scene.boxes.items()
        }
        mean = {
            key: float(np.mean([s[key] for s in scores.values()]))
            for key in next(iter(scores.values()))
        }
        scores |= {"mean": mean} if len(scores) > 1 else {}
        rows += [
            {"stage": stage, "camera": camera, **figures} for camera, figures in scores.items()
        ]
        metrics |= {f"box_{key}": value for key, value in mean.items()}  # The last stage's stand.
    return Evaluation(metrics, found, candidates, truth, radius, rows)
