"""Fusion as a teacher. Unlike a pipeline, it may look at all frames before it labels the first."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from tqdm import tqdm

from mvdet.calibration.mending import mend
from mvdet.detections import Array, Boxes, BoxLabels, Detections, Labels
from mvdet.evaluation.clear import match_points
from mvdet.formats.files import read_json, reading, write_json
from mvdet.fusion.detectors.source import BoxSource
from mvdet.fusion.fixtures import Fixtures
from mvdet.fusion.people import Fuser
from mvdet.fusion.sightings import Sightings
from mvdet.geometry.person import MATCH_RADIUS
from mvdet.models.mending import Mending
from mvdet.pipeline.faults import FaultWatch
from mvdet.scene import Scene, Site
from mvdet.training.settings import AdaptSettings

_UNSURE = 0.05
"""The score from which a place that fusion rejects is not taught as empty."""


@dataclass(frozen=True)
class Notes:
    """What the teacher knows beside the positions, which the user may correct."""

    mending: Mending = field(default_factory=Mending)
    unsure: dict[int, Array] = field(default_factory=dict)
    boxes: dict[str, BoxLabels] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        boxes = {
            camera: {frame: found.xyxy.round(1).tolist() for frame, found in own.items()}
            for camera, own in self.boxes.items()
        }
        unsure = {frame: xy.round(3).tolist() for frame, xy in self.unsure.items()}
        write_json(path, {"mending": self.mending.describe(), "unsure": unsure, "boxes": boxes})

    @classmethod
    def read(cls, path: Path) -> Self:
        with reading(path, "the teacher's notes"):
            content = read_json(path)
            unsure = {int(n): np.reshape(xy, (-1, 2)) for n, xy in content["unsure"].items()}
            boxes = {
                camera: {int(frame): Boxes.certain(xyxy) for frame, xyxy in own.items()}
                for camera, own in content["boxes"].items()
            }
            return cls(Mending.parse(content["mending"]), unsure, boxes)


class _Moment(NamedTuple):
    number: int
    time: float | None
    found: list[Boxes | None]


def teach(scene: Scene, numbers: list[int], settings: AdaptSettings) -> tuple[Labels, Notes]:
    mending = mend(scene, numbers, settings) if settings.mend else Mending()
    # The 2D detector goes by the given rig, for which the mending has left its boxes in the cache.
    moments = _look(mending.of_clocks(scene), numbers, settings)
    site = mending.of_site(scene.site)
    fuser = Fuser(site.rig, settings.fusion)
    _fused(fuser, site, moments)  # For it to learn what each camera misses.
    backwards = _fused(fuser, site, reversed(moments))
    forwards = _fused(fuser, site, moments)

    labels = {}
    notes = Notes(mending, boxes={name: {} for name in site.rig.names})
    for number in forwards:
        people = _from_both_sides(forwards[number], backwards[number])
        is_sure = people.score >= settings.fusion.threshold
        sure = people[is_sure & site.contains(people.xy)]
        labels[number] = Detections.certain(sure.xy)
        notes.unsure[number] = people.xy[~is_sure & (people.score >= _UNSURE)]
        if sure.boxes is not None and sure.detected is not None:
            for view, name in enumerate(site.rig.names):
                notes.boxes[name][number] = Boxes.certain(sure.boxes[sure.detected[:, view], view])
    return labels, notes


def _look(scene: Scene, numbers: list[int], settings: AdaptSettings) -> list[_Moment]:
    """Each frame's boxes, without those of posters. A faulty camera's pictures would mislead."""
    source = BoxSource(settings.detector, scene, settings.device, settings.precision)
    source.check(np.array(numbers))
    fixtures = Fixtures(len(scene.rig))
    shots = map(FaultWatch(scene.site, {}), scene.footage.shots(numbers))
    moments = []
    sound = []
    for shot in tqdm(shots, "Labelling", len(numbers), unit="frame", disable=None):
        moments.append(_Moment(shot.number, shot.time, source(shot)))
        fixtures.watch(shot, moments[-1].found)
        if not shot.faults:
            sound.append(moments[-1])
    moments = sound if 2 * len(sound) > len(moments) else moments
    return [moment._replace(found=fixtures.without(moment.found)) for moment in moments]


def _fused(fuser: Fuser, site: Site, moments: Iterable[_Moment]) -> Labels:
    return {m.number: fuser(Sightings.of(site.rig, m.found), m.found, m.time) for m in moments}


def _from_both_sides(forwards: Detections, backwards: Detections) -> Detections:
    """Each person has the mean of two scores: from the frames before, and from those after."""
    rows, columns, _ = match_points(forwards.xy, backwards.xy, MATCH_RADIUS)
    score = forwards.score.copy()
    score[rows] += backwards.score[columns]
    others = backwards[np.setdiff1d(np.arange(len(backwards)), columns)]
    return replace(forwards, score=score / 2) + replace(others, score=others.score / 2)
