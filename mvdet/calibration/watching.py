"""A scene's footage, as the solver asks for it: one camera's boxes, a picture at a time."""

import logging
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from mvdet.calibration.people.sampling import Sampler
from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.footage import Shot
from mvdet.footage.change import differ, thumbnail
from mvdet.footage.keeping import keep_frames
from mvdet.footage.recording import Recording, recorded
from mvdet.fusion.detectors.source import BoxSource
from mvdet.pipeline.settings import FramesSettings
from mvdet.scene import Scene

log = logging.getLogger(__name__)

_KEPT_SPACING = 0.25
"""Seconds between the frames that are kept of streams. A walker is then within 0.2 m of a look."""
_SURE = 2 / 3
"""How far a box's score must lie from the threshold towards a plain person's. Those below are
mostly of posts, of parts of people, and of people who are off the floor."""
_EMPTY_PICTURES = 16
"""Of each camera that are remembered, for a light that changes."""


class Watcher:
    """A picture that looks like one in which the 2D detector found nobody is not shown to it."""

    def __init__(self, scene: Scene, settings: FramesSettings, most_pictures: int) -> None:
        self._footage = recorded(scene.footage, "calibration")
        self._source = BoxSource(settings.detector, scene, settings.device, settings.precision)
        self._has_files = bool(settings.detector.files)
        threshold = settings.detector.threshold
        self._least_score = threshold + _SURE * (self._source.sure_score - threshold)
        self._most_pictures = most_pictures
        self._empty = [deque[Array](maxlen=_EMPTY_PICTURES) for _ in self._footage.sources]
        self.runs = Counter[int]()
        """Of the detector, by view."""
        self.progress = tqdm(desc="Finding people", unit=" pictures", leave=False, disable=None)

    def is_spent(self) -> bool:
        return max(self.runs.values(), default=0) >= self._most_pictures

    def __call__(self, view: int, picture: int) -> Array:
        source = self._footage.sources[view]
        number = int(source.numbers[picture])
        if self._has_files:
            return self._sure_boxes(view, number, None)
        try:
            image = source.read(picture)
        except InputError as error:
            log.warning("camera '%s' lacks a picture: %s", self._footage.names[view], error)
            return np.empty((0, 4))
        small = thumbnail(image)
        if not all(differ(small, empty) for empty in self._empty[view]):
            return np.empty((0, 4))
        self.runs[view] += 1
        self.progress.update()
        boxes = self._sure_boxes(view, number, image)
        if not len(boxes):
            self._empty[view].append(small)
        return boxes

    def _sure_boxes(self, view: int, number: int, image: Array | None) -> Array:
        boxes = self._source.in_view(view, number, image)
        return boxes.xyxy[boxes.score >= self._least_score]


class Watch(NamedTuple):
    sampler: Sampler
    shot: Shot
    """One from the middle, to draw on."""


@contextmanager
def watching(
    scene: Scene, settings: FramesSettings, pictures: int, wait: float, spare_tests: bool = False
) -> Iterator[Watch]:
    """No moments are chosen after so many `pictures` of a camera.

    Of streams, so many frames are kept meanwhile, within `wait` seconds. With `spare_tests`, a data
    set's test frames stay unseen, unless only those were asked for.
    """
    with ExitStack() as stack:
        live_interval = None
        if scene.footage.live:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            names = [camera.name for camera in scene.site.cameras]
            footage = keep_frames(scene.footage, names, folder, pictures, _KEPT_SPACING, wait)
            scene = replace(scene, footage=footage)
            numbers = footage.numbers
            live_interval = 1 / footage.rates[0]
        else:
            numbers = np.asarray(settings.frames_of(scene))
            if spare_tests and scene.test_frames and (numbers < scene.test_frames.start).any():
                numbers = numbers[numbers < scene.test_frames.start]
        yield stack.enter_context(
            watching_frames(scene, numbers, settings, pictures, live_interval)
        )


@contextmanager
def watching_frames(
    scene: Scene,
    numbers: Array,
    settings: FramesSettings,
    pictures: int,
    live_interval: float | None = None,
) -> Iterator[Watch]:
    """The moments are chosen among these frames of a recording."""
    footage = recorded(scene.footage, "calibration")
    shot = next(footage.shots(_fullest_first(footage, numbers)), None)
    if shot is None:
        raise InputError(f"{scene.name}: none of the frames can be read")
    watcher = Watcher(scene, settings, pictures)
    times = footage.times(numbers)
    with watcher.progress:
        yield Watch(Sampler(footage.clocks, times, watcher, bool(footage.fps), live_interval), shot)


def _fullest_first(footage: Recording, numbers: Array) -> Array:
    """From the middle on, and those with a picture of every camera before the rest."""
    numbers = np.roll(numbers, len(numbers) // 2)
    lacking = sum(footage.own_numbers(view, numbers) < 0 for view in range(len(footage.sources)))
    return numbers[np.argsort(lacking, kind="stable")]
