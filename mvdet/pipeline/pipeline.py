"""From pictures to people, identities and events: find, refine, track, count."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import cv2
import numpy as np

from mvdet.detections import Array, Event, Frame
from mvdet.errors import InputError
from mvdet.footage import Shot, date_at
from mvdet.footage.full_size import FullSize
from mvdet.footage.recording import Recording, recorded
from mvdet.formats.results import as_stored
from mvdet.geometry.camera import Camera, size_of
from mvdet.models.loading import load_model
from mvdet.pipeline.faults import FaultWatch
from mvdet.pipeline.methods import ByFusion, ByModel, Found, after
from mvdet.pipeline.settings import PipelineSettings
from mvdet.refinement.refiner import Refiner
from mvdet.runs.settings import take_object
from mvdet.scene import Scene
from mvdet.tracking.appearance import Looks
from mvdet.tracking.events import EventCounter
from mvdet.tracking.tracker import Tracker, check_spacing

_FIRST_LIVE_FRAMES = 8
"""After this many, it is known whether a stream is handled quickly enough to be tracked."""


class Pipeline:
    """Iterate over it for a `Frame` per moment of the scene's footage, or call it on pictures.

    The settings are those of `mvdet detect` that do not concern files. `checkpoint` may also be a
    model from `train` or `adapt`. With `scoring`, frames carry what `evaluate` needs.
    """

    def __init__(self, scene: Scene, *, scoring: bool = False, **settings: Any) -> None:
        if not isinstance(scene, Scene):
            raise InputError("a Pipeline needs a Scene; get one from Scene.load")
        given = take_object(settings, "checkpoint")
        self.settings = chosen = PipelineSettings.compose(settings)
        if (chosen.method == "model") != bool(chosen.checkpoint):
            raise InputError(
                "give either checkpoint=FILE, or method=fusion, which needs no training"
            )
        is_untimed = scene.footage.fps is None and isinstance(scene.footage, Recording)
        if is_untimed and (chosen.track or scene.alerts):
            job = "tracking" if chosen.track else "an alert"
            raise InputError(f"{scene.name}: {job} needs the time of each frame; add `fps`")
        model = given or (load_model(chosen.checkpoint) if chosen.checkpoint else None)
        self.scene = scene = model.mended(scene) if model else scene
        self.method = (
            ByModel(scene, chosen, model, scoring) if model else ByFusion(scene, chosen, scoring)
        )
        self.refiner = Refiner(scene, chosen.refine, chosen.device) if chosen.refine else None
        self.floor = self.refiner.floor if self.refiner else None
        self.footage = footage = scene.footage
        """As the steps read it. Only the refiner's masks and the 2D detector need every pixel."""
        may_reduce = chosen.precision == "auto" and not self.refiner
        if may_reduce and isinstance(self.method, ByModel) and isinstance(footage, Recording):
            self.footage = footage.reduced(self.method.canvas.halvings)
        self._backdrops = model.backdrops_for(scene.rig) if model else {}
        self.reset()

    def reset(self) -> None:
        """Forget every track and every fault, to begin again at any time."""
        scene = self.scene
        settings = self.settings
        self.method.reset()
        self.tracker: Tracker | None = None
        if settings.track:
            sizes = [camera.size for camera in scene.rig]
            self.tracker = Tracker(settings.tracker, sizes, scene.site.contains)
        self.counter = EventCounter(scene, settings.tracker.max_gap)
        self.watch = FaultWatch(scene.site, self._backdrops) if settings.watch_cameras else None
        self._next_number = 0

    def redraw(self, scene: Scene) -> None:
        """Go on with the zones, lines and alerts of a scene that differs in no other way."""
        self.scene = replace(self.scene, zones=scene.zones, lines=scene.lines, reader=scene.reader)
        self.counter.redraw(self.scene)

    def select(self) -> Iterable[int]:
        """The frame numbers that `start`, `stop` and `step` choose, checked."""
        numbers = self.settings.frames_of(self.scene)
        if isinstance(numbers, np.ndarray):
            self.check(numbers)
        return numbers

    def check(self, numbers: Array) -> None:
        """Refuse recorded frames that would give a wrong answer."""
        self.method.check(numbers)
        if self.tracker and isinstance(self.scene.footage, Recording):
            check_spacing(self.scene.footage.times(numbers), self.settings.tracker)

    def __iter__(self) -> Iterator[Frame]:
        """The last frame of a recording also has the events that its end closes."""
        numbers = self.select()
        self.reset()
        last = numbers[-1] if isinstance(numbers, np.ndarray) else None
        for frame in self.run(self.footage.shots(numbers)):
            events = [*frame.events, *self.close()] if frame.number == last else frame.events
            images = frame.images
            if isinstance(self.footage, Recording):
                images = FullSize(recorded(self.scene.footage, "a Pipeline"), frame.number, images)
            yield replace(frame, events=events, images=images)

    def __call__(self, images: Sequence[Array | None], time: float | None = None) -> Frame:
        """One RGB array per camera, in the scene's order; None for a camera that is down.

        `time` is in seconds. By default, the calls are one frame of the scene's `fps` apart.
        """
        footage = self.scene.footage
        number = self._next_number
        if time is None and footage.fps:
            time = number / footage.fps
        if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
            raise InputError(f"`time` must be a number of seconds, not {time!r}")
        self.scene.rig.for_pictures(images)  # It refuses what is no picture of its camera.
        pairs = zip(self.scene.rig, images, strict=True)
        fitted = [None if image is None else _fitted(image, camera) for camera, image in pairs]
        shot = Shot(number, time, fitted, date=date_at(footage.start, time))
        (frame,) = self.run([shot], overlap=False)
        self._next_number += 1
        return frame

    def run(self, shots: Iterable[Shot], overlap: bool = True) -> Iterator[Frame]:
        """With `overlap`, later frames of a recording are worked on while one is being used."""
        is_live = self.scene.footage.live
        first_times: list[float] = []
        if self.watch:
            shots = map(self.watch, shots)
        for shot, frame in self.find(shots, overlap and not is_live):
            if is_live and self.tracker and len(first_times) < _FIRST_LIVE_FRAMES:
                first_times.append(frame.time or 0)
                if len(first_times) == _FIRST_LIVE_FRAMES:
                    check_spacing(np.array(first_times), self.settings.tracker)
            yield self.finish(shot, frame)

    def find(self, shots: Iterable[Shot], overlap: bool = True) -> Found:
        """The first step of `run`, after the watch for faults."""
        return self.method(shots, self.floor, overlap)

    def finish(self, shot: Shot, frame: Frame, looks: Looks | None = None) -> Frame:
        """The other steps: refine, track and count."""
        if self.refiner and self.refiner.fit:
            frame = after(frame, "backprojection", self.refiner.backproject(shot, frame.people))
        stored = as_stored(frame)
        people = stored.people
        if self.tracker:
            if stored.time is None:
                raise InputError("tracking needs the time of each frame; give `time`, or add `fps`")
            people = self.tracker.update(stored.time, people, frame.images, looks)
        counted = self.counter.count(replace(stored, people=people))
        return replace(counted, time=frame.time, people=replace(frame.people, ids=people.ids))

    def close(self) -> list[Event]:
        """The stays and crossings that are still open. Call it when your own pictures end."""
        return self.counter.close()


def _fitted(image: Array, camera: Camera) -> Array:
    """Boxes, masks and ignored polygons all go by the scene's pixels."""
    if size_of(image) == camera.size:
        return image
    return cv2.resize(image, camera.size, interpolation=cv2.INTER_AREA)
