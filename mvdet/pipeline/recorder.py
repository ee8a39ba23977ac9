"""Writing a pipeline's frames to a folder as they come, and going on from a stopped run."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mvdet.detections import Frame
from mvdet.errors import InputError
from mvdet.footage.recording import mot_first_frame
from mvdet.formats import results, trackeval
from mvdet.formats.files import atomic, write_json
from mvdet.formats.images import write_image
from mvdet.formats.mvdet_grid import write_grid_file
from mvdet.formats.zone_tables import ZONE_FILES
from mvdet.pipeline.methods import ByFusion
from mvdet.pipeline.pipeline import Pipeline
from mvdet.pipeline.resume import StoppedRun
from mvdet.pipeline.settings import ResultSettings
from mvdet.pipeline.sinks import LATER_VIDEOS, VIDEO, VideoSink, ZoneTables, video_parts
from mvdet.plots.floor import draw_floor_mask
from mvdet.refinement.floor import write_floor
from mvdet.runs.output import Writes
from mvdet.runtime.signals import uninterrupted
from mvdet.tracking.summary import Summary

log = logging.getLogger(__name__)

GRID_FILE = "mvdet_grid.txt"
WRITES: Writes = {
    **dict.fromkeys((*results.FILES, *ZONE_FILES)),
    "occupancy": "occupancy",
    "mot": "mot",
    "trackeval": "trackeval",
    GRID_FILE: "mvdet_grid",
    "area.npz": "refine.masks",
    "area.png": "refine.masks",
    VIDEO: "video",
    LATER_VIDEOS: "video",
    "report.html": "report",
}


def check_wishes(settings: ResultSettings) -> None:
    """Refuse files that this run could not fill."""
    if settings.occupancy and settings.method == "fusion":
        raise InputError("occupancy=true needs a checkpoint; fusion has no per-cell probabilities")
    for key in ("mot", "trackeval"):
        if getattr(settings, key) and not settings.track:
            raise InputError(f"{key}=true needs track=true")


class Recorder:
    def __init__(self, pipeline: Pipeline, settings: ResultSettings, out: Path | None) -> None:
        """With no `out`, it only keeps the summary."""
        self._pipeline = pipeline
        self._scene = scene = pipeline.scene
        self._settings = settings
        self._out = out
        self.summary = Summary(scene.site.grid, scene.zones, scene.lines)
        self.interrupted = False
        """Whether Ctrl-C or SIGTERM ended the run. Its files are whole all the same."""

    def run(
        self,
        numbers: Iterable[int],
        resume: bool = False,
        frames_of: Callable[[Iterable[int]], Iterator[Frame]] | None = None,
    ) -> Iterator[Frame]:
        """Each frame is on disk before it is yielded. `frames_of` stands in for `Pipeline.run`."""
        scene = self._scene
        if (scene.zones or scene.lines) and not self._settings.track:
            log.warning("dwell times and line crossings need track=true")
        with ExitStack() as stack:
            sinks = (
                stack.enter_context(_Sinks(self._pipeline, self._settings, self._out, resume))
                if self._out
                else None
            )
            if sinks and sinks.stopped:
                self._catch_up(sinks.stopped, sinks)
                numbers = sinks.stopped.remaining(scene.footage, numbers)
            total = len(numbers) if isinstance(numbers, Sized) else None
            if frames_of:
                frames = frames_of(numbers)
            else:
                frames = self._pipeline.run(self._pipeline.footage.shots(numbers))
            try:
                for frame in tqdm(frames, "Finding people", total, leave=False, disable=None):
                    with uninterrupted():
                        if sinks:
                            sinks.write(frame)
                        self.summary.add(frame)
                    yield frame
            except KeyboardInterrupt:
                self.interrupted = True
            last_events = self._pipeline.close()
            self.summary.add_events(last_events)
            if sinks:
                sinks.zones.write_events(last_events)
        if self._out:
            self._convert(self._out)

    def _catch_up(self, stopped: StoppedRun, sinks: "_Sinks") -> None:
        pipeline = self._pipeline
        for frame in stopped.frames():
            counted = pipeline.counter.count(frame)
            sinks.zones.write(counted)
            self.summary.add(counted)
        if pipeline.tracker:
            stopped.restore(pipeline.tracker)
        if pipeline.refiner and not self._scene.footage.live:
            pipeline.refiner.catch_up(stopped.numbers)
        if isinstance(pipeline.method, ByFusion):
            stopped.fuse_again(pipeline.method, pipeline.floor)
        if pipeline.watch:
            stopped.remind(pipeline.watch)
        if self._settings.video:
            stopped.complete(sinks.video)

    def _convert(self, out: Path) -> None:
        """Other tools' formats are made from the finished tables."""
        scene = self._scene
        settings = self._settings
        if settings.mot:
            results.write_mot(out, scene.rig.names, mot_first_frame(scene.footage))
        if settings.trackeval:
            frames = results.read_frames(out, scene.rig.names)
            trackeval.write_tracks(out / "trackeval", (frame.people for frame in frames))
        if settings.mvdet_grid:
            frames = results.read_frames(out, scene.rig.names)
            write_grid_file(out / GRID_FILE, frames, scene.site.grid.origin, settings.grid_cell)

    def videos(self) -> list[Path]:
        return list(video_parts(self._out).values()) if self._out and self._settings.video else []


class _Sinks(ExitStack):
    """The files that grow during a run."""

    def __init__(
        self, pipeline: Pipeline, settings: ResultSettings, out: Path, resume: bool
    ) -> None:
        super().__init__()
        scene = pipeline.scene
        self._settings = settings
        self._out = out
        as_read = replace(scene, footage=pipeline.footage)
        self.stopped = StoppedRun(out, as_read, settings.tracker.max_gap) if resume else None
        last = self.stopped.last if self.stopped else None
        columns = (resume and results.stored_columns(out)) or _columns(pipeline)
        _write_maps(pipeline, settings, out)
        self.video = self.enter_context(VideoSink(out, scene, settings.video))
        self.zones = self.enter_context(closing(ZoneTables(out, scene, columns)))
        tables = results.ResultWriter(out, scene.rig.names, columns, last)
        self._tables = self.enter_context(closing(tables))

    def write(self, frame: Frame) -> None:
        if self._settings.occupancy:
            with atomic(self._out / "occupancy" / f"{frame.number:06d}.npy") as temporary:
                np.save(temporary, np.asarray(frame.occupancy))
        stored = results.as_stored(frame)
        self._tables.write(stored)
        self.zones.write(stored)
        if self._settings.video:
            self.video.write(frame)


def _columns(pipeline: Pipeline) -> results.Columns:
    footage = pipeline.scene.footage
    is_timed = footage.fps is not None
    return results.Columns(
        time=is_timed,
        id=pipeline.settings.track,
        height=pipeline.method.gives_heights or bool(pipeline.refiner and pipeline.refiner.fit),
        datetime=footage.live or (is_timed and footage.start is not None),
    )


def _write_maps(pipeline: Pipeline, settings: ResultSettings, out: Path) -> None:
    if pipeline.refiner and pipeline.refiner.floor:
        write_floor(out / "area.npz", pipeline.refiner.floor)
        write_image(out / "area.png", draw_floor_mask(pipeline.scene, pipeline.refiner.floor))
    if settings.occupancy:
        grid = pipeline.method.grid
        content = {"origin": grid.origin.tolist(), "cell": grid.cell, "shape": grid.shape}
        write_json(out / "occupancy" / "grid.json", content)
