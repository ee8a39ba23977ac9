"""Where a run's frames go, beside the tables of detections: the zone tables and the video."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from mvdet.detections import Array, Event, Frame
from mvdet.footage import date_at
from mvdet.formats.results import Columns
from mvdet.formats.zone_tables import ALERTS, COUNTS, CROSSINGS, DWELL, ZoneWriter
from mvdet.plots.mosaic import Mosaic, Video
from mvdet.scene import Scene

VIDEO = "video.mp4"
LATER_VIDEOS = "video-from-[0-9]*.mp4"
_UNTIMED_RATE = 25
"""Frame numbers per second in the video of footage that has no clock."""


class ZoneTables:
    """Written anew by each run. They follow from the detections, which a resumed run replays."""

    def __init__(self, out: Path, scene: Scene, columns: Columns) -> None:
        self._last: Frame | None = None
        wanted = {
            COUNTS: scene.zones,
            DWELL: scene.zones and columns.id,
            CROSSINGS: scene.lines and columns.id,
            ALERTS: scene.alerts,
        }
        names = [name for name, is_wanted in wanted.items() if is_wanted]
        for name in names:
            (out / name).unlink(missing_ok=True)
        self._writer = ZoneWriter(out, names, self._date_of if columns.datetime else None)

    def write(self, frame: Frame) -> None:
        self._last = frame
        self._writer.write_counts(frame, frame.counts)
        self.write_events(frame.events)

    def write_events(self, events: Iterable[Event]) -> None:
        for event in events:
            self._writer.write_event(event)

    def _date_of(self, time: float) -> datetime | None:
        last = self._last
        return date_at(last.date, time - (last.time or 0)) if last else None

    def close(self) -> None:
        self._writer.close()


def video_parts(out: Path) -> dict[int, Path]:
    """By the frame from which each goes on, in order."""
    parts = {int(path.stem.rpartition("-")[2]): path for path in out.glob(LATER_VIDEOS)}
    if (out / VIDEO).exists():
        parts[0] = out / VIDEO
    return dict(sorted(parts.items()))


class VideoSink(ExitStack):
    """Opens a file at its first frame: video.mp4 or, in a resumed run, a further part."""

    def __init__(self, out: Path, scene: Scene, video: Video) -> None:
        super().__init__()
        self._out = out
        self._mosaic = Mosaic(scene, video)
        self._append: Callable[[Array, float], None] | None = None

    def write(self, frame: Frame) -> None:
        if self._append is None:
            from mvdet.formats.video_writer import video_writer

            name = f"video-from-{frame.number}.mp4" if video_parts(self._out) else VIDEO
            self._append = self.enter_context(video_writer(self._out / name))
        seconds = frame.number / _UNTIMED_RATE if frame.time is None else frame.time
        self._append(self._mosaic.draw(frame), seconds)
