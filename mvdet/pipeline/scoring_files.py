"""Scoring a file of detections, which needs no model and no pictures."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mvdet.datasets.loading import open_data
from mvdet.detections import Detections, Frame, Labels
from mvdet.errors import InputError
from mvdet.evaluation.miss_rate import miss_rate
from mvdet.evaluation.scoring import Evaluation, score_positions
from mvdet.footage import date_at
from mvdet.footage.recording import Recording
from mvdet.formats.mvdet_grid import is_grid_file, read_grid_file
from mvdet.formats.positions import read_positions
from mvdet.geometry.grid import Grid
from mvdet.pipeline.settings import EvaluateSettings
from mvdet.plots.floor import FloorPlan
from mvdet.runtime.settings import REQUIRED
from mvdet.scene import Scene
from mvdet.scene.examples import ImageSet
from mvdet.scene.file import READER
from mvdet.tracking.events import EventCounter
from mvdet.tracking.summary import Summary

_PLAN_MARGIN = 0.5
"""Metres around the people, in the charts of files that come with no scene."""


@dataclass(frozen=True)
class ScoredFile:
    result: Evaluation
    scene: Scene | None = None


def read_people(path: str, scene: Scene | None, cell: float) -> Labels:
    """Our CSV, or MVDet's grid file, whose cells count from the corner of the scene's area."""
    file = Path(path).expanduser()
    if not is_grid_file(file):
        return read_positions(file)
    return read_grid_file(file, scene.site.grid.origin if scene else np.zeros(2), cell)


def in_range(numbers: list[int], settings: EvaluateSettings) -> list[int]:
    stop = np.inf if settings.stop is None else settings.stop
    chosen = [number for number in numbers if settings.start <= number < stop]
    if not chosen:
        raise InputError(
            f"no labelled frame that is to be scored lies from start={settings.start} to "
            f"stop={settings.stop}"
        )
    return chosen[:: settings.step]


def _open(settings: EvaluateSettings) -> Scene | ImageSet | None:
    data = settings.data
    if data.get("path") == REQUIRED:
        return None
    if "proposals" in data:
        return open_data(data | {"proposals": settings.detections})
    return open_data(data | {"guess_sizes": True} if data["_target_"] == READER else data)


def score_file(settings: EvaluateSettings, given: Scene | None) -> ScoredFile:
    if settings.checkpoint:
        raise InputError("give either detections= or checkpoint=, not both")
    source = given or _open(settings)
    if isinstance(source, ImageSet):
        return ScoredFile(Evaluation(_miss_rate(source, settings)))
    paths = [path for path in (settings.detections, settings.labels) if path]
    if source is None and len(paths) < 2:
        raise InputError("detections= needs labels=FILE, or a data set with labels")
    if source is None and len({is_grid_file(Path(path).expanduser()) for path in paths}) > 1:
        raise InputError(
            "one file is in MVDet's cells and the other in metres. Name their data set too, as in "
            "data=wildtrack, for the corner that the cells count from"
        )
    if source is None or settings.labels:
        truth = read_people(paths[-1], source, settings.grid_cell)
    else:
        truth = {frame: people for frame, people in source.labels.items() if source.is_test(frame)}
    truth = {frame: truth[frame] for frame in in_range(sorted(truth), settings)}
    candidates = read_people(paths[0], source, settings.grid_cell)
    lowest = settings.threshold or -np.inf
    found = {frame: people[people.score >= lowest] for frame, people in candidates.items()}
    metrics = score_positions(found, truth, settings.radius, settings.track_radius)
    return ScoredFile(Evaluation(metrics, found, candidates, truth), source)


def _miss_rate(images: ImageSet, settings: EvaluateSettings) -> dict[str, float]:
    if not images.test or images.proposals is None:
        path = settings.data["path"]
        raise InputError(f"{path}: no test annotations (for Caltech: set06 to set10)")
    found = images.proposals
    return miss_rate((images.standardise(found(n)), truth) for n, truth in images.test.items())


def plan_of(scored: ScoredFile, title: str) -> FloorPlan:
    if scored.scene:
        return FloorPlan.of(scored.scene)
    everyone = [*scored.result.truth.values(), *scored.result.found.values()]
    xy = np.concatenate([people.xy for people in everyone])
    low, high = (xy.min(axis=0), xy.max(axis=0)) if len(xy) else np.zeros((2, 2))
    (left, near) = (low - _PLAN_MARGIN).tolist()
    (right, far) = (high + _PLAN_MARGIN).tolist()
    return FloorPlan(title, Grid((left, right), (near, far), cell=max(right - left, far - near)))


def summarise(scored: ScoredFile, plan: FloorPlan, max_gap: float) -> Summary:
    """Of the scored frames, and of any between them that have detections."""
    found = scored.result.found
    truth = scored.result.truth
    scene = scored.scene
    summary = Summary(plan.area, plan.zones, plan.lines)
    counter = EventCounter(scene, max_gap) if scene else None
    span = range(min(truth), max(truth) + 1)
    between = (number for number in found if number in span)
    for number in sorted({*truth, *between}):
        frame = Frame(number, None, found.get(number, Detections.certain([], [])))
        if scene and counter:
            time = _time_of(number, scene)
            date = date_at(scene.footage.start, time)
            all_up = (True,) * len(scene.rig)
            frame = counter.count(replace(frame, time=time, date=date, cameras_up=all_up))
        summary.add(frame)
    summary.add_events(counter.close() if counter else [])
    return summary


def _time_of(number: int, scene: Scene) -> float | None:
    footage = scene.footage
    if isinstance(footage, Recording) and number in footage:
        return footage.time(number)
    return number / footage.fps if footage.fps else None
