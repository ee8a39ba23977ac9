"""What `detect`, `evaluate` and `demo` share: building the method, and writing what it finds."""

import logging
from collections.abc import Iterable, Iterator, Sized
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from tqdm import tqdm

from mvdet import pipeline
from mvdet.commands.output import file_names
from mvdet.errors import InputError
from mvdet.footage.recording import mot_first_frame
from mvdet.formats import results
from mvdet.formats.files import atomic, write_json
from mvdet.formats.images import write_image
from mvdet.geometry.grid import Grid
from mvdet.metrics.clear import THRESHOLDS
from mvdet.plots.floor import draw_area
from mvdet.plots.mosaic import Mosaic
from mvdet.scene import Scene
from mvdet.semantic.area import write_area
from mvdet.semantic.boxes import DetectorOptions, box_source
from mvdet.semantic.fusion import FusionOptions
from mvdet.semantic.refine import RefineOptions, Refiner
from mvdet.settings import Precision, Settings
from mvdet.tracking import summary
from mvdet.tracking.tracker import Tracker, TrackerOptions

if TYPE_CHECKING:
    from mvdet.models.trained import TrainedModel

log = logging.getLogger(__name__)

WRITES = (
    *results.FILES,
    *summary.FILES,
    "occupancy",
    "mot",
    "area.npz",
    "area.png",
    "video.mp4",
    "video-from-*.mp4",
    "report.html",
)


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
        self.tracker = (
            Tracker(options.tracker, len(scene.rig), scene.site.contains) if options.track else None
        )
        self.refiner = Refiner(scene, options.refine, options.device) if options.refine else None
        self.grid: Grid = scene.site.grid
        self.model = model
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

    def run(self, numbers: Iterable[int], out: Path) -> Iterator[pipeline.Frame]:
        """Each frame is on disk before it is yielded."""
        scene, options, grid = self.scene, self.options, self.grid
        frames = pipeline.finish(
            self.find(scene.footage.shots(numbers)), self.refiner, self.tracker
        )
        if self.refiner and self.refiner.area:
            write_area(out / "area.npz", self.refiner.area)
            write_image(out / "area.png", draw_area(scene.rig, self.refiner.area))
        if options.occupancy:
            write_json(
                out / "occupancy" / "grid.json",
                {"origin": grid.origin.tolist(), "cell": grid.cell, "shape": grid.shape},
            )
        heights = bool(self.refiner and self.refiner.fit)
        with ExitStack() as stack:
            writer = results.ResultWriter(
                out, scene.rig.names, scene.footage.fps is not None, options.track, heights
            )
            stack.enter_context(closing(writer))
            mosaic, film, began = Mosaic(scene), None, 0.0
            total = len(numbers) if isinstance(numbers, Sized) else None
            for frame in tqdm(
                frames, "Finding people", total, leave=False, unit="frame", disable=None
            ):
                shot = frame.shot
                if options.occupancy:
                    with atomic(out / "occupancy" / f"{shot.number:06d}.npy") as temporary:
                        np.save(temporary, np.asarray(frame.occupancy))
                writer.write(shot, frame.people)
                if options.video:
                    seconds = shot.number / 25 if shot.time is None else shot.time
                    if film is None:
                        from mvdet.formats.video import video_writer

                        name = (
                            f"video-from-{shot.number}.mp4"
                            if (out / "video.mp4").exists()
                            else "video.mp4"
                        )
                        film, began = stack.enter_context(video_writer(out / name)), seconds
                    film(mosaic.draw(shot, frame.people), seconds - began)
                yield frame

    def summarise(self, out: Path) -> summary.Summary:
        scene, options = self.scene, self.options
        if options.mot:
            results.write_mot(
                out, scene.rig.names, file_names(scene.rig.names), mot_first_frame(scene.footage)
            )
        if (scene.zones or scene.lines) and not options.track:
            log.warning("dwell times and line crossings need track=true")
        return summary.summarise(results.read_moments(out), scene, options.track, out)
