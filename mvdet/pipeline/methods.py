"""The two ways to find people on the floor. Each turns shots into frames with no identities."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from mvdet.detections import Array, Boxes, Detections, Frame
from mvdet.evaluation.clear import THRESHOLDS
from mvdet.footage import Shot
from mvdet.fusion.detectors.source import BoxSource
from mvdet.fusion.fixtures import Fixtures
from mvdet.fusion.people import Fuser
from mvdet.fusion.sightings import Sightings
from mvdet.geometry.grid import FloorMask
from mvdet.geometry.rig import Rig
from mvdet.models.card import ModelCard
from mvdet.pipeline.detector import Detector
from mvdet.pipeline.settings import PipelineSettings
from mvdet.scene import Scene

Found: TypeAlias = Iterator[tuple[Shot, Frame]]


def _frame(shot: Shot, people: Detections) -> Frame:
    up = tuple(image is not None for image in shot.images)
    return Frame(
        shot.number, shot.time, people, up, shot.date, images=shot.images, faults=shot.faults
    )


def after(frame: Frame, stage: str, people: Detections) -> Frame:
    """The frame with the people that a stage leaves. For scoring, their boxes are noted."""
    if frame.candidates is None:
        return replace(frame, people=people)
    views = [people.in_view(view) for view in range(len(frame.cameras_up))]
    return replace(frame, people=people, stages=frame.stages | {stage: views})


class _SceneDetector(Detector):
    def _rig_for(self, images: Sequence[Array | None]) -> Rig:
        """The scene's own, though its pictures may have been decoded smaller."""
        return self.rig


class ByModel:
    def __init__(
        self, scene: Scene, settings: PipelineSettings, model: ModelCard, scoring: bool
    ) -> None:
        self.threshold = settings.threshold or model.threshold
        self._scoring = scoring
        lowest = min(self.threshold, THRESHOLDS[0]) if scoring else self.threshold
        self._detector = _SceneDetector(
            model,
            scene.site,
            lowest,
            settings.device,
            settings.precision,
            settings.other_site,
            settings.every_cell,
        )
        self.grid = self._detector.grid
        self.canvas = self._detector.geometry.canvas
        self.gives_heights = model.gives_boxes

    def check(self, numbers: Array) -> None:
        """A model can take any frame."""

    def reset(self) -> None:
        """A model remembers nothing."""

    def __call__(self, shots: Iterable[Shot], floor: FloorMask | None, overlap: bool) -> Found:
        if overlap:
            results = self._detector.stream(shots)
        else:
            results = ((shot, self._detector(shot.images)) for shot in shots)
        for shot, (found, occupancy) in results:
            candidates = found if self._scoring else None
            frame = replace(_frame(shot, found), occupancy=occupancy, candidates=candidates)
            frame = after(frame, "model", found[found.score >= self.threshold])
            if floor:
                frame = after(frame, "filter", frame.people[floor.contains(frame.people.xy)])
            yield shot, frame


class ByFusion:
    gives_heights = False

    def __init__(self, scene: Scene, settings: PipelineSettings, scoring: bool) -> None:
        self.threshold = settings.threshold or settings.fusion.threshold
        self.grid = scene.site.grid
        self._site = scene.site
        self._settings = settings.fusion
        self._scoring = scoring
        self.boxes_of = BoxSource(settings.detector, scene, settings.device, settings.precision)
        self.reset()

    def reset(self) -> None:
        self._fuser = Fuser(self._site.rig, self._settings)
        self._fixtures = Fixtures(len(self._site.rig))

    def check(self, numbers: Array) -> None:
        self.boxes_of.check(numbers)

    def __call__(self, shots: Iterable[Shot], floor: FloorMask | None, overlap: bool) -> Found:
        return ((shot, self.fuse(shot, self.boxes_of(shot), floor)) for shot in shots)

    def fuse(self, shot: Shot, found: list[Boxes | None], floor: FloorMask | None) -> Frame:
        stages = {"detector": [boxes or Boxes() for boxes in found]}
        if self._settings.rule != "paper":
            self._fixtures.watch(shot, found)
            found = self._fixtures.without(found)
        seen = Sightings.of(self._site.rig, found)
        if floor:  # The paper filters each camera's boxes before it fuses them.
            places = seen.feet if self._settings.rule == "paper" else seen.alone()
            seen = seen[floor.contains(places)]
            stages["filter"] = [seen.boxes[seen.view == view] for view in range(len(found))]
        people = self._fuser(seen, found, shot.time)
        people = people[self._site.contains(people.xy)]
        frame = _frame(shot, people)
        if self._scoring:
            frame = replace(frame, candidates=people, stages=stages)
        return after(frame, "fusion", people[people.score >= self.threshold])
