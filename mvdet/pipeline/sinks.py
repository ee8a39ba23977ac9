"""Where a run's frames go, beside the tables of detections: the zone tables and the video."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from mvdet.detections import Array, Event, Frame, Stay
from mvdet.footage import date_at
from mvdet.formats.results import Columns, GrowingTable
from mvdet.plots.mosaic import Mosaic
from mvdet.scene import Scene

COUNTS, DWELL, CROSSINGS = ZONE_FILES = ("counts.csv", "dwell.csv", "crossings.csv")
VIDEO = "video.mp4"
LATER_VIDEOS = "video-from-[0-9]*.mp4"
_UNTIMED_RATE = 25
"""Frame numbers per second in the video of footage that has no clock."""


class ZoneTables:
    """Written anew by each run. They follow from the detections, which a resumed run replays."""

    def __init__(self, out: Path, scene: Scene, columns: Columns) -> None:
        self._is_dated = columns.datetime
        self._last: Frame | None = None
        date = ["datetime"] * self._is_dated
        headers = {}
        if scene.zones:
            headers[COUNTS] = ["frame", "time", "zone", "people", *date]
        if scene.zones and columns.id:
            dates = ["enter_datetime", "exit_datetime"] * self._is_dated
            headers[DWELL] = ["zone", "id", "enter", "exit", "seconds", *dates]
        if scene.lines and columns.id:
            headers[CROSSINGS] = ["line", "id", "frame", "time", "direction", *date]
        self._tables = {}
        for name, header in headers.items():
            (out / name).unlink(missing_ok=True)
            self._tables[name] = GrowingTable(out / name, header)

    def write(self, frame: Frame) -> None:
        self._last = frame
        if frame.counts:
            date = [frame.date] * self._is_dated
            rows = ([frame.number, frame.time, *item, *date] for item in frame.counts.items())
            self._tables[COUNTS].add(rows)
        self.write_events(frame.events)

    def write_events(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Stay):
                dates = self._dates(event.enter, event.exit)
                self._tables[DWELL].add([[*event, event.seconds, *dates]])
            else:
                self._tables[CROSSINGS].add([[*event, *self._dates(event.time)]])

    def _dates(self, *times: float) -> list[object]:
        if not self._is_dated or self._last is None or self._last.time is None:
            return []
        return [date_at(self._last.date, time - self._last.time) for time in times]

    def close(self) -> None:
        for table in self._tables.values():
            table.close()


def video_parts(out: Path) -> dict[int, Path]:
    """By the frame from which each goes on, in order."""
    parts = {int(path.stem.rpartition("-")[2]): path for path in out.glob(LATER_VIDEOS)}
    if (out / VIDEO).exists():
        parts[0] = out / VIDEO
    return dict(sorted(parts.items()))


class VideoSink(ExitStack):
    """Opens a file at its first frame: video.mp4 or, in a resumed run, a further part."""

    def __init__(self, out: Path, scene: Scene) -> None:
        super().__init__()
        self._out = out
        self._mosaic = Mosaic(scene)
        self._append: Callable[[Array, float], None] | None = None

    def write(self, frame: Frame) -> None:
        if self._append is None:
            from mvdet.formats.video_writer import video_writer

            name = f"video-from-{frame.number}.mp4" if video_parts(self._out) else VIDEO
            self._append = self.enter_context(video_writer(self._out / name))
        seconds = frame.number / _UNTIMED_RATE if frame.time is None else frame.time
        self._append(self._mosaic.draw(frame), seconds)
