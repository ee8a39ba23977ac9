"""The CSV files of a detection run: appended frame by frame, so a stopped run can go on."""

import csv
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mvdet.detections import Array, Detections, Frame
from mvdet.errors import InputError
from mvdet.formats.files import GrowingFile, reading
from mvdet.formats.names import file_names
from mvdet.formats.tables import DECIMALS, as_cell, format_rows

DETECTIONS, BOXES, OUTAGES, FRAMES = FILES = (
    "detections.csv",
    "boxes.csv",
    "outages.csv",
    "frames.csv",
)
"""frames.csv is written last, so a frame that it lists is whole in the others."""
_BOX_DECIMALS = 1
_CORNERS = ("left", "top", "right", "bottom")


def as_stored(frame: Frame) -> Frame:
    """Rounded as in the files. Tracks and counts go by this, so that the files can restore them."""
    people = frame.people
    boxes = None if people.boxes is None else people.boxes.round(_BOX_DECIMALS)
    return replace(
        frame,
        time=None if frame.time is None else round(frame.time, DECIMALS),
        people=replace(people, xy=people.xy.round(DECIMALS), boxes=boxes),
    )


def camera_states(frame: Frame, cameras: Sequence[str]) -> list[str]:
    pairs = zip(cameras, frame.cameras_up, strict=True)
    return [frame.faults.get(camera, "up" if is_up else "down") for camera, is_up in pairs]


class Columns(NamedTuple):
    """Which of the optional ones a run has."""

    time: bool
    id: bool
    height: bool
    datetime: bool


class GrowingTable(GrowingFile):
    def __init__(self, path: Path, header: Sequence[str] = ()) -> None:
        super().__init__(path)
        if header and not self.size:
            self.add([header])

    def add(self, rows: Iterable[Iterable[object]]) -> None:
        self.append(format_rows(rows).encode())


class ResultWriter:
    def __init__(
        self,
        out: Path,
        cameras: list[str],
        columns: Columns,
        last: Frame | None,
        with_boxes: bool = True,
    ) -> None:
        """`last` is the last frame on disk."""
        self._out = out
        self._cameras = cameras
        self._columns = columns
        self._states = camera_states(last, cameras) if last else ["up"] * len(cameras)
        self._has_faults = "faults" in (_header(out / FRAMES) or ["faults"])
        """Not in a run that release 0.1 began."""
        time, identity, height, date = ([name] * has for name, has in columns._asdict().items())
        headers = {
            DETECTIONS: ["frame", "x", "y", "score", *time, *identity, *height, *date],
            BOXES: ["frame", "camera", "person", *_CORNERS, "score", *identity],
            FRAMES: ["frame", *time, "people", "cameras", *date, "faults"],
        }
        if not with_boxes:
            del headers[BOXES]
        self._outage_header = ["frame", *time, "camera", "state", *date]
        self._tables = {name: GrowingTable(out / name, header) for name, header in headers.items()}

    def write(self, frame: Frame) -> None:
        number = frame.number
        people = frame.people
        columns = self._columns
        # Each of these is one cell, or none.
        time = [frame.time] * columns.time
        date = [frame.date] * columns.datetime
        ids = _cells(people.ids if columns.id else None, len(people))
        heights = _cells(people.heights if columns.height else None, len(people))
        scores = people.score.tolist()
        self._tables[DETECTIONS].add(
            [number, *xy, scores[n], *time, *ids[n], *heights[n], *date]
            for n, xy in enumerate(people.xy.tolist())
        )
        if BOXES in self._tables:
            boxes = np.asarray(people.boxes)
            self._tables[BOXES].add(
                [number, self._cameras[view], n, *boxes[n, view].tolist(), scores[n], *ids[n]]
                for n, view in np.argwhere(np.isfinite(boxes[..., 0]) & frame.cameras_up).tolist()
            )
        states = camera_states(frame, self._cameras)
        if states != self._states:
            with closing(GrowingTable(self._out / OUTAGES, self._outage_header)) as outages:
                outages.add(
                    [number, *time, camera, now, *date]
                    for camera, before, now in zip(self._cameras, self._states, states, strict=True)
                    if now != before
                )
            self._states = states
        faults = "; ".join(f"{camera}: {fault}" for camera, fault in frame.faults.items())
        row = [number, *time, len(people), sum(frame.cameras_up), *date]
        self._tables[FRAMES].add([row + [faults] * self._has_faults])

    def restate(self) -> None:
        """Have the next frame note every camera's state, and not only those that change."""
        self._states = [""] * len(self._cameras)

    def close(self) -> None:
        for table in self._tables.values():
            table.close()


def _cells(values: Array | None, count: int) -> list[list[float | None]]:
    """An unknown value is an empty cell."""
    if values is None:
        return [[]] * count
    return [[None if math.isnan(value) else value] for value in values.tolist()]


def _rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        yield from csv.DictReader(file)


class _ByFrame:
    """A table's rows, taken out one frame after another."""

    def __init__(self, rows: Iterator[dict[str, str]]) -> None:
        self._rows = rows
        self._next = next(rows, None)

    def take(self, frame: int) -> list[dict[str, str]]:
        taken = []
        while self._next is not None and int(self._next["frame"]) <= frame:
            taken.append(self._next)
            self._next = next(self._rows, None)
        return taken


def _header(path: Path) -> list[str] | None:
    if not path.exists():
        return None
    with path.open(encoding="utf-8", newline="") as file:
        return next(csv.reader(file), None)


def stored_columns(out: Path) -> Columns | None:
    """Those of the run on disk, if it has begun."""
    header = _header(out / DETECTIONS)
    return Columns(*(name in header for name in Columns._fields)) if header else None


def read_frames(out: Path, cameras: Sequence[str], with_boxes: bool = False) -> Iterator[Frame]:
    """Every frame that a run has finished, empty ones too, one at a time."""
    views = {str(as_cell(name)): view for view, name in enumerate(cameras)}
    with reading(out, "the results of a run", csv.Error):
        columns = stored_columns(out)
        states = ["up"] * len(cameras)
        detections = _ByFrame(_rows(out / DETECTIONS))
        outages = _ByFrame(_rows(out / OUTAGES) if (out / OUTAGES).exists() else iter(()))
        boxes = _ByFrame(_rows(out / BOXES)) if with_boxes else None
        for row in _rows(out / FRAMES):
            number = int(row["frame"])
            people = _people(detections.take(number), bool(columns and columns.id))
            if len(people) != int(row["people"]):
                raise InputError(f"{DETECTIONS} and {FRAMES} disagree on frame {number}")
            if boxes:
                people = replace(people, boxes=_boxes(boxes.take(number), len(people), views))
            for change in outages.take(number):
                states[views[change["camera"]]] = change["state"]
            # Release 0.1 did not say which cameras were down. Any of them may have been.
            is_known = states.count("up") == int(row["cameras"])
            yield Frame(
                number,
                float(row["time"]) if "time" in row else None,
                people,
                cameras_up=tuple(state == "up" and is_known for state in states),
                date=datetime.fromisoformat(row["datetime"]) if "datetime" in row else None,
                faults={
                    c: s for c, s in zip(cameras, states, strict=True) if s not in ("up", "down")
                },
            )


def _people(rows: list[dict[str, str]], tracked: bool) -> Detections:
    table = np.array([[row[key] for key in ("x", "y", "score")] for row in rows], float)
    table = table.reshape(-1, 3)
    ids = np.array([row["id"] for row in rows], int) if tracked else None
    return Detections(table[:, :2], table[:, 2], ids)


def _boxes(rows: list[dict[str, str]], people: int, views: dict[str, int]) -> Array:
    boxes = np.full((people, len(views), 4), np.nan)
    for row in rows:
        boxes[int(row["person"]), views[row["camera"]]] = [float(row[key]) for key in _CORNERS]
    return boxes


def drop_unfinished(out: Path) -> int:
    """Cut the files back to the last frame that is whole in all of them. Returns it, or -1."""
    if not (out / FRAMES).exists() and any(islice(_lines(out / DETECTIONS), 1, None)):
        raise InputError(f"{out / FRAMES} is missing, so the run cannot go on")
    last = cut_back(out / FRAMES)
    for name in (DETECTIONS, *(name for name in (BOXES, OUTAGES) if (out / name).exists())):
        cut_back(out / name, last)
    return last


def _lines(path: Path) -> Iterator[bytes]:
    with path.open("a+b") as file:
        file.seek(0)
        yield from file


def cut_back(path: Path, last: float = math.inf) -> int:
    """To whole rows of frames up to `last`. Returns the last frame that is left, or -1."""
    size = 0
    reached = -1
    for line in _lines(path):
        number = line.partition(b",")[0]
        if not line.endswith(b"\n") or (number.isdigit() and int(number) > last):
            break
        size += len(line)
        reached = int(number) if number.isdigit() else reached
    os.truncate(path, size)
    return reached


def write_mot(out: Path, cameras: list[str], first: int) -> None:
    """Each camera's tracks from boxes.csv, as `mot/<camera>.txt`. Frame `first` becomes 1."""
    (out / "mot").mkdir(exist_ok=True)
    with ExitStack() as stack:
        tables = {}
        for camera, name in zip(cameras, file_names(cameras), strict=True):
            path = out / "mot" / f"{name}.txt"
            path.unlink(missing_ok=True)
            tables[as_cell(camera)] = stack.enter_context(closing(GrowingTable(path)))
        for row in _rows(out / BOXES):
            frame = int(row["frame"]) - first + 1
            left, top, right, bottom = (float(row[key]) for key in _CORNERS)
            box = left, top, right - left, bottom - top
            tables[row["camera"]].add([[frame, row["id"], *box, row["score"], -1, -1, -1]])
