"""Where a run's frames go: the zone tables and the video."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from mvdet.detections import Array, Detections
from mvdet.footage import Shot, date_at
from mvdet.formats.results import Columns, GrowingTable, Moment
from mvdet.plots.mosaic import Mosaic
from mvdet.scene import Scene
from mvdet.tracking.events import Counts, Event
from mvdet.tracking.summary import Summary
from mvdet.tracking.zones import Stay

COUNTS, DWELL, CROSSINGS = ZONE_FILES = ("counts.csv", "dwell.csv", "crossings.csv")
VIDEO, LATER_VIDEOS = "video.mp4", "video-from-*.mp4"
_UNTIMED_RATE = 25
"""Frame numbers per second in the video of footage that has no clock."""


class ZoneTables:
    """Written anew by each run. They follow from the detections, which a resumed run replays."""

    def __init__(self, out: Path, scene: Scene, columns: Columns) -> None:
        self.summary, self._dated = Summary(scene), columns.datetime
        self._last: Moment | None = None
        date, dates = ["datetime"] * self._dated, ["enter_datetime", "exit_datetime"] * self._dated
        headers = {
            COUNTS: scene.zones and ["frame", "time", "zone", "people", *date],
            DWELL: scene.zones
            and columns.id
            and ["zone", "id", "enter", "exit", "seconds", *dates],
            CROSSINGS: scene.lines
            and columns.id
            and ["line", "id", "frame", "time", "direction", *date],
        }
        self._tables = {}
        for name, header in headers.items():
            if isinstance(header, list):
                (out / name).unlink(missing_ok=True)
                self._tables[name] = GrowingTable(out / name, header)

    def write(self, moment: Moment, counts: Counts, events: Iterable[Event]) -> None:
        number, time, date, _, people = self._last = moment
        if counts:
            dates = [date] * self._dated
            self._tables[COUNTS].add([number, time, *item, *dates] for item in counts.items())
        self.summary.add_frame(number, time, date, people, counts)
        self.write_events(events)

    def write_events(self, events: Iterable[Event]) -> None:
        for event in events:
            self.summary.add_event(event)
            if isinstance(event, Stay):
                dates = self._dates(event.enter, event.exit)
                self._tables[DWELL].add([[*event, event.seconds, *dates]])
            else:
                self._tables[CROSSINGS].add([[*event, *self._dates(event.time)]])

    def _dates(self, *times: float) -> list[object]:
        if not self._dated or self._last is None or self._last.time is None:
            return []
        return [date_at(self._last.date, time - self._last.time) for time in times]

    def close(self) -> None:
        for table in self._tables.values():
            table.close()


def video_parts(out: Path) -> dict[int, Path]:
    """By the frame from which each goes on, in order."""
    parts = {int(path.stem.rpartition("-")[2]): path for path in out.glob("video-from-[0-9]*.mp4")}
    return ({0: out / VIDEO} if (out / VIDEO).exists() else {}) | dict(sorted(parts.items()))


class VideoSink(ExitStack):
    """Opens a file at its first frame: video.mp4 or, in a resumed run, a further part."""

    def __init__(self, out: Path, scene: Scene) -> None:
        super().__init__()
        self._out, self._mosaic = out, Mosaic(scene)
        self._write: Callable[[Array, float], None] | None = None

    def write(self, shot: Shot, people: Detections) -> None:
        if self._write is None:
            from mvdet.formats.video_writer import video_writer

            name = f"video-from-{shot.number}.mp4" if video_parts(self._out) else VIDEO
            self._write = self.enter_context(video_writer(self._out / name))
        seconds = shot.number / _UNTIMED_RATE if shot.time is None else shot.time
        self._write(self._mosaic.draw(shot, people), seconds)
