"""The thread that watches the cameras, and goes on whatever happens to them."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np

from mvdet.detections import Alert, Array, Event
from mvdet.errors import InputError, StreamDown
from mvdet.footage import Shot
from mvdet.footage.live import LiveFootage
from mvdet.footage.playback import played
from mvdet.footage.recording import recorded
from mvdet.pipeline.pipeline import Pipeline
from mvdet.pipeline.settings import PipelineSettings
from mvdet.scene import Scene
from mvdet.scene.site import UncalibratedSite
from mvdet.service.memory import Memory
from mvdet.service.reporter import Reporter
from mvdet.service.settings import ServeSettings
from mvdet.service.store import SceneStore

log = logging.getLogger(__name__)

_RETRY = 3.0
"""Seconds after a failure."""
_STILLS_APART = 0.5
"""Seconds between the pictures that are taken while there is no model."""
_CLOCK_STEP = 1.0
"""Seconds. When the machine's clock is set by more, tracks end and the times follow it."""
_SILENCE = 30.0
"""Seconds with no picture from any camera, after which the service is not well."""
_PAUSES = 9
"""By so many, it is judged whether frames come often enough to follow anyone."""
_DRAWN = {"zones": True, "lines": True, "alerts": True, "plan": True}
_NOT_THE_MODELS = _DRAWN | {"cameras": {"__all__": {"points", "height"}}}
"""Keys of a scene that can change under a running pipeline."""


def _clock_offset() -> float:
    return time.time() - time.monotonic()


def _models_part(scene: Scene) -> object:
    assert scene.reader
    return scene.footage, scene.reader.content.model_dump(exclude=_NOT_THE_MODELS)  # type: ignore[arg-type]


class Runner(threading.Thread):
    def __init__(
        self,
        store: SceneStore,
        settings: ServeSettings,
        reporter: Reporter,
        own_model: Callable[[], Path | None],
        model: object = None,
    ) -> None:
        """`own_model` gives the newest that was adapted here. `model` stands for the checkpoint."""
        super().__init__(daemon=True)
        self.pipeline: Pipeline | None = None
        self.fault: str | None = None
        self.stills: dict[str, Array] = {}
        self._last_picture = -float("inf")
        """On the monotonic clock."""
        self.stopped = threading.Event()
        self.ended = threading.Event()
        self._store = store
        self._settings = settings
        self._reporter = reporter
        self._memory = Memory(reporter.days.out)
        self._own_model = own_model
        self._given = model or settings.checkpoint
        self._scene: Scene | None = None
        self._checkpoint: object = None
        self._model_fault: str | None = None
        self._pauses: deque[float] = deque(maxlen=_PAUSES)
        """Seconds between the last frames."""
        self._was_cut = False

    @property
    def faults(self) -> list[str]:
        return list(filter(None, [self.fault, self._model_fault, self._cannot_track()]))

    @property
    def is_well(self) -> bool:
        has_pictures = time.monotonic() - self._last_picture < _SILENCE
        return has_pictures and not (self.fault or self._model_fault)

    def _cannot_track(self) -> str | None:
        """Heads are counted all the same, but stays and crossings would be wrong."""
        scene = self._scene
        if not (self._settings.track and scene):
            return None
        pause = median(list(self._pauses) or [0])
        if scene.footage.fps is None:
            cause = f"Add `fps` to {scene.name}. Its pictures are played one a second"
        elif pause > self._settings.tracker.max_gap:
            cause = f"The frames come {pause:.0f} s apart, which is too far to follow anyone"
        else:
            return None
        return f"{cause}, so people are counted, but not their stays and crossings"

    def prepare(self) -> None:
        """Before it starts. Bad input is refused, but cameras that are down are waited for."""
        self._show_unknown()
        try:
            self._load(must_work=bool(self._given) or self._settings.method == "fusion")
        except StreamDown as error:
            self._note(str(error))

    def _wanted_checkpoint(self) -> object:
        return self._given or (self._own_model() if self._settings.method == "model" else None)

    def _load(self, must_work: bool = False) -> Scene:
        """Bring the pipeline up to the scene and the model. Without one, stills are still taken."""
        self._store.refresh()
        scene = self._store.open()
        checkpoint = self._wanted_checkpoint()
        if self._takes(scene) and checkpoint == self._checkpoint:
            return scene
        self._settings.frames_of(scene)
        self.pipeline = self._model_fault = self._scene = None
        try:
            if checkpoint or self._settings.method == "fusion":
                self.pipeline = self._open_pipeline(scene, checkpoint)
        except InputError as error:
            if must_work:
                raise
            self._model_fault = str(error)
            log.error("%s", error)
        self._scene = scene
        self._checkpoint = checkpoint
        return scene

    def _open_pipeline(self, scene: Scene, checkpoint: object) -> Pipeline:
        if isinstance(scene.site, UncalibratedSite):
            scene.site.refuse()
        if checkpoint and not self._given:
            log.info("using the model that was adapted here: %s", checkpoint)
        settings = self._settings.plain(PipelineSettings)
        settings["checkpoint"] = checkpoint
        settings["track"] &= scene.footage.fps is not None
        pipeline = Pipeline(scene, **settings)
        if not scene.footage.live:
            pipeline.method.check(np.asarray(self._settings.frames_of(scene)))
        return pipeline

    def _takes(self, scene: Scene | None) -> bool:
        """Whether all can go on as it is under this scene, whose shapes it then follows."""
        if scene is None or self._scene is None:
            return False
        if scene is not self._scene:
            if _models_part(scene) != _models_part(self._scene):
                return False
            self._scene = scene
            self._reporter.begin(self._store.reader.content)
            if self.pipeline:
                self.pipeline.redraw(scene)
        return True

    def run(self) -> None:
        while not self.stopped.is_set():
            try:
                scene = self._load()
                self._reporter.begin(self._store.reader.content)
                has_ended = self._follow(scene)
                if has_ended and (scene.footage.live or not self._settings.loop):
                    break
                if not has_ended:
                    self._show_unknown()
            except Exception as error:
                if not isinstance(error, InputError | OSError):
                    log.exception("the detection failed, and starts again")
                self._note(str(error))
                self._show_unknown()
                self.stopped.wait(_RETRY)
        self._show_unknown()
        self.ended.set()

    def _note(self, fault: str) -> None:
        if fault != self.fault:
            log.warning("%s; trying again", fault)
        self.fault = fault

    def _show_unknown(self) -> None:
        self._reporter.begin(self._store.reader.content)
        self._reporter.show_unknown(time.time(), self._memory.raised)

    def _follow(self, scene: Scene) -> bool:
        """Until something changes. Returns whether the footage came to its end instead."""
        self._was_cut = False
        shots = self._while_unchanged(scene, self._shots(scene))
        if self.pipeline:
            self._count(self.pipeline, shots)
        else:
            for shot in shots:
                up = [image is not None for image in shot.images]
                self._reporter.show_unknown(shot.time or 0, self._memory.raised, up)
                self.stopped.wait(_STILLS_APART)
        return not self._was_cut

    def _shots(self, scene: Scene) -> Iterable[Shot]:
        footage = self.pipeline.footage if self.pipeline else scene.footage
        numbers = self._settings.frames_of(scene)
        if isinstance(footage, LiveFootage):
            return footage.ticks(numbers)
        return played(recorded(footage, "serve"), np.asarray(numbers), self.stopped)

    def _while_unchanged(self, scene: Scene, shots: Iterable[Shot]) -> Iterator[Shot]:
        """With Unix time as their time."""
        offset = _clock_offset()
        names = [camera.name for camera in scene.site.cameras]
        shot = None
        for shot in shots:
            self._store.refresh()
            self._was_cut = (
                self.stopped.is_set()
                or not self._takes(self._store.scene)
                or self._wanted_checkpoint() != self._checkpoint
                or abs(_clock_offset() - offset) > _CLOCK_STEP
            )
            if self._was_cut:
                return
            pairs = zip(names, shot.images, strict=True)
            if pictures := {name: image for name, image in pairs if image is not None}:
                self.stills = self.stills | pictures
                self._last_picture = time.monotonic()
            assert shot.date
            yield replace(shot, time=round(shot.date.timestamp(), 3))
            self.fault = None
        if shot is None and not self.stopped.is_set():
            raise InputError(f"{scene.name}: none of the frames can be read")

    def _count(self, pipeline: Pipeline, shots: Iterable[Shot]) -> None:
        memory = self._memory
        pipeline.reset()
        tracker = pipeline.tracker
        if tracker:
            tracker.next_id = memory.next_id
        for alert in pipeline.counter.alerts:
            alert.is_raised = alert.name in memory.raised
        before = None
        try:
            for shot in shots:
                (frame,) = pipeline.run([shot], overlap=False)
                if before is not None:
                    self._pauses.append((shot.time or 0) - before)
                before = shot.time
                raised = [alert.name for alert in pipeline.counter.alerts if alert.is_raised]
                memory.note(tracker.next_id if tracker else memory.next_id, raised)
                self._reporter.add(replace(frame, events=self._sound(frame.events)), raised)
        finally:
            self._reporter.add_events(self._sound(pipeline.close()))

    def _sound(self, events: Sequence[Event]) -> Sequence[Event]:
        is_blind = events and self._cannot_track()
        return [event for event in events if isinstance(event, Alert)] if is_blind else events
