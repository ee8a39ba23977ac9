"""What `detect`, `evaluate` and `demo` share: building the method, and writing what it finds."""

import logging
from collections.abc import Iterable, Iterator, Sized
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from tqdm import tqdm

from mvdet import pipeline
from mvdet.commands.output import Writes, file_names
from mvdet.commands.resume import StoppedRun
from mvdet.commands.sinks import LATER_VIDEOS, VIDEO, ZONE_FILES, VideoSink, ZoneTables, video_parts
from mvdet.errors import InputError
from mvdet.footage.recording import Recording, mot_first_frame
from mvdet.formats import results
from mvdet.formats.files import atomic, write_json
from mvdet.formats.images import write_image
from mvdet.geometry.grid import Grid
from mvdet.metrics.clear import THRESHOLDS
from mvdet.parallel import uninterrupted
from mvdet.plots.floor import draw_area
from mvdet.scene import Scene
from mvdet.semantic.area import write_area
from mvdet.semantic.boxes import DetectorOptions, box_source
from mvdet.semantic.fusion import FusionOptions
from mvdet.semantic.refine import RefineOptions, Refiner
from mvdet.settings import Precision, Settings
from mvdet.tracking.events import EventCounter
from mvdet.tracking.summary import Summary
from mvdet.tracking.tracker import Tracker, TrackerOptions, check_spacing

if TYPE_CHECKING:
    from mvdet.models.trained import TrainedModel

log = logging.getLogger(__name__)

WRITES: Writes = {
    **dict.fromkeys((*results.FILES, *ZONE_FILES)),
    "occupancy": "occupancy",
    "mot": "mot",
    "area.npz": "refine.masks",
    "area.png": "refine.masks",
    VIDEO: "video",
    LATER_VIDEOS: "video",
    "report.html": "report",
}
_FIRST_LIVE_FRAMES = 8
"""After this many, it is known whether a stream is handled quickly enough to be tracked."""


class MethodOptions(Settings):
    detector: DetectorOptions
    fusion: FusionOptions
    device: str
    precision: Precision
    start: NonNegativeInt
    stop: NonNegativeInt | None
    step: PositiveInt


class FindOptions(MethodOptions):
    tracker: TrackerOptions
    refine: RefineOptions | None = None
    method: Literal["model", "fusion"]
    checkpoint: str | None
    threshold: float | None = Field(gt=0, le=1)
    track: bool
    mot: bool
    video: bool
    occupancy: bool
    report: bool
    other_site: bool


def load_model(options: FindOptions) -> "TrainedModel | None":
    if (options.method == "model") != bool(options.checkpoint):
        raise InputError("give either checkpoint=FILE, or method=fusion, which needs no training")
    if options.checkpoint is None:
        return None
    from mvdet.models.trained import TrainedModel

    return TrainedModel.load(Path(options.checkpoint).expanduser())


class Method:
    def __init__(
        self,
        scene: Scene,
        options: FindOptions,
        numbers: Iterable[int],
        model: "TrainedModel | None",
        candidates: bool = False,
    ) -> None:
        """With `candidates`, the frames `numbers` also carry the people below the threshold."""
        if options.occupancy and options.method == "fusion":
            raise InputError(
                "occupancy=true needs a checkpoint; fusion has no per-cell probabilities"
            )
        if options.mot and not options.track:
            raise InputError("mot=true needs track=true")
        if options.track and scene.footage.fps is None:
            raise InputError(f"{scene.name}: tracking needs the time of each frame; add `fps`")
        self.scene, self.options, live = scene, options, scene.footage.live
        if options.track and isinstance(scene.footage, Recording):
            check_spacing(scene.footage.times(np.asarray(numbers)), options.tracker)
        self.tracker = (
            Tracker(options.tracker, len(scene.rig), scene.site.contains) if options.track else None
        )
        self.refiner = Refiner(scene, options.refine, options.device) if options.refine else None
        self.grid: Grid = scene.site.grid
        self.model, self.summary, self.interrupted = model, Summary(scene), False
        if model:
            from mvdet.detector import Detector

            self.threshold = options.threshold or model.threshold
            lowest = min(self.threshold, THRESHOLDS[0]) if candidates else self.threshold
            detector = Detector(
                model, scene.site, lowest, options.device, options.precision, options.other_site
            )
            self.find, self.grid = (
                pipeline.by_model(detector, self.threshold, self.refiner, live),
                detector.grid,
            )
        else:
            self.threshold = options.threshold or options.fusion.threshold
            fusion = options.fusion.model_copy(update={"threshold": self.threshold})
            known = () if live else np.asarray(numbers)
            source = box_source(options.detector, scene, options.device, options.precision, known)
            self.find = pipeline.by_fusion(scene.site, source, fusion, self.refiner)

    def _write_maps(self, out: Path) -> None:
        if self.refiner and self.refiner.area:
            write_area(out / "area.npz", self.refiner.area)
            write_image(out / "area.png", draw_area(self.scene.rig, self.refiner.area))
        if self.options.occupancy:
            grid = self.grid
            content = {"origin": grid.origin.tolist(), "cell": grid.cell, "shape": grid.shape}
            write_json(out / "occupancy" / "grid.json", content)

    def _columns(self) -> results.Columns:
        footage = self.scene.footage
        return results.Columns(
            time=footage.fps is not None,
            id=self.options.track,
            height=bool(self.refiner and self.refiner.fit),
            datetime=footage.live or (footage.start is not None and footage.fps is not None),
        )

    def run(
        self, numbers: Iterable[int], out: Path, stopped: StoppedRun | None = None
    ) -> Iterator[pipeline.Frame]:
        """Each frame is on disk before it is yielded. However it ends, the files are whole."""
        scene, options = self.scene, self.options
        if (scene.zones or scene.lines) and not options.track:
            log.warning("dwell times and line crossings need track=true")
        self._write_maps(out)
        columns = (stopped and results.stored_columns(out)) or self._columns()
        counter = EventCounter(scene, options.tracker.max_gap)
        with closing(ZoneTables(out, scene, columns)) as zones, VideoSink(out, scene) as video:
            up = [True] * len(scene.rig)
            if stopped and stopped.last:
                self._catch_up(stopped, counter, zones, video)
                numbers, up = stopped.remaining(scene.footage, numbers), list(stopped.last.up)
            shots = scene.footage.shots(numbers)
            frames = pipeline.finish(self.find(shots), self.refiner, self.tracker, counter)
            total = len(numbers) if isinstance(numbers, Sized) else None
            progress = tqdm(
                frames, "Finding people", total, leave=False, unit="frame", disable=None
            )
            self.summary = zones.summary
            with closing(results.ResultWriter(out, scene.rig.names, columns, up)) as writer:
                try:
                    for frame in self._watched(progress):
                        with uninterrupted():
                            self._write(frame, out, writer, zones, video)
                        yield frame
                except KeyboardInterrupt:
                    self.interrupted = True
                zones.write_events(counter.close())
        if options.mot:
            names = scene.rig.names
            results.write_mot(out, names, file_names(names), mot_first_frame(scene.footage))

    def _watched(self, frames: Iterable[pipeline.Frame]) -> Iterator[pipeline.Frame]:
        times: list[float] = []
        for frame in frames:
            if self.tracker and self.scene.footage.live and len(times) < _FIRST_LIVE_FRAMES:
                times.append(frame.shot.time or 0)
                if len(times) == _FIRST_LIVE_FRAMES:
                    check_spacing(np.array(times), self.options.tracker)
            yield frame

    def _write(
        self,
        frame: pipeline.Frame,
        out: Path,
        writer: results.ResultWriter,
        zones: ZoneTables,
        video: VideoSink,
    ) -> None:
        moment = frame.moment
        if self.options.occupancy:
            with atomic(out / "occupancy" / f"{moment.number:06d}.npy") as temporary:
                np.save(temporary, np.asarray(frame.occupancy))
        writer.write(moment)
        zones.write(moment, frame.counts, frame.events)
        if self.options.video:
            video.write(frame.shot, frame.people)

    def _catch_up(
        self, stopped: StoppedRun, counter: EventCounter, zones: ZoneTables, video: VideoSink
    ) -> None:
        for moment in stopped.moments():
            zones.write(
                moment, *counter.update(moment.number, moment.time, moment.people, moment.up)
            )
        if self.tracker:
            stopped.restore(self.tracker)
        if self.refiner and not self.scene.footage.live:
            self.refiner.catch_up(stopped.numbers)
        if self.options.video:
            stopped.complete(video)

    def videos(self, out: Path) -> list[Path]:
        return list(video_parts(out).values()) if self.options.video else []
