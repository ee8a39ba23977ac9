"""The CSV files of a detection run: appended frame by frame, so a stopped run can go on."""

import csv
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mvdet.detections import Detections
from mvdet.errors import InputError
from mvdet.footage import Shot
from mvdet.formats.files import reading
from mvdet.formats.tables import as_cell, format_rows

FILES = ("detections.csv", "boxes.csv", "frames.csv")
"""frames.csv is written last, so a frame that it lists is whole in the others."""


class GrowingTable:
    """A CSV file that only ever ends on a whole row, even when the disk fills up."""

    def __init__(self, path: Path, header: Sequence[str] = ()) -> None:
        self.path, self._file = path, path.open("ab", buffering=0)
        if header and not self._file.tell():
            self.append([header])

    def append(self, rows: Iterable[Iterable[object]]) -> None:
        data, size = format_rows(rows).encode(), self._file.tell()
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            self._file.truncate(size)
            raise InputError(f"{self.path}: {error.strerror}") from None

    def close(self) -> None:
        self._file.close()


class ResultWriter:
    def __init__(
        self, out: Path, cameras: list[str], timed: bool, tracked: bool, heights: bool
    ) -> None:
        time, identity = ["time"] * timed, ["id"] * tracked
        self.cameras, self.timed, self.tracked, self.heights = cameras, timed, tracked, heights
        headers = (
            ["frame", "x", "y", "score", *time, *identity, *["height"] * heights],
            ["frame", "camera", "person", "left", "top", "right", "bottom", "score", *identity],
            ["frame", *time, "people", "cameras"],
        )
        self.tables = [GrowingTable(out / name, h) for name, h in zip(FILES, headers, strict=True)]

    def write(self, shot: Shot, people: Detections) -> None:
        time = [shot.time] * self.timed
        # Each is one cell per person, or none.
        ids = np.reshape(
            np.asarray(people.ids) if self.tracked else [], (len(people), int(self.tracked))
        ).tolist()
        heights = np.reshape(
            np.asarray(people.heights) if self.heights else [], (len(people), int(self.heights))
        ).tolist()
        xy, scores, boxes = (
            people.xy.tolist(),
            people.score.tolist(),
            np.round(np.asarray(people.boxes), 1),
        )
        up = np.array([image is not None for image in shot.images])
        self.tables[0].append(
            [shot.number, *xy[n], scores[n], *time, *ids[n], *heights[n]]
            for n in range(len(people))
        )
        self.tables[1].append(
            [shot.number, self.cameras[view], n, *boxes[n, view].tolist(), scores[n], *ids[n]]
            for n, view in np.argwhere(np.isfinite(boxes[..., 0]) & up).tolist()
        )
        self.tables[2].append([[shot.number, *time, len(people), int(up.sum())]])

    def close(self) -> None:
        for table in self.tables:
            table.close()


class Moment(NamedTuple):
    frame: int
    time: float | None
    people: Detections


def _rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        yield from csv.DictReader(file)


def read_moments(out: Path) -> Iterator[Moment]:
    """Every frame that a run has finished, empty ones too, one at a time."""
    with reading(out / FILES[0], "the results of a run"):
        groups = groupby(_rows(out / FILES[0]), key=lambda row: row["frame"])
        for frame in _rows(out / FILES[2]):
            rows = list(next(groups, ("", []))[1]) if int(frame["people"]) else []
            table = np.array(
                [[row[key] for key in ("x", "y", "score")] for row in rows], float
            ).reshape(-1, 3)
            ids = (
                np.array([row["id"] for row in rows], int)
                if all("id" in row for row in rows)
                else None
            )
            time = float(frame["time"]) if "time" in frame else None
            yield Moment(int(frame["frame"]), time, Detections(table[:, :2], table[:, 2], ids))


def drop_unfinished(out: Path) -> None:
    """Cut the files back to the last frame that is whole in all of them."""
    last = float("inf")
    for name in FILES[::-1]:
        with reading(out / name, "the results of a run"):
            size, reached = 0, -1
            with (out / name).open("a+b") as file:
                file.seek(0)
                for line in file:
                    number = line.partition(b",")[0]
                    if not line.endswith(b"\n") or (number.isdigit() and int(number) > last):
                        break
                    size, reached = size + len(line), int(number) if number.isdigit() else reached
            os.truncate(out / name, size)
        last = reached if name == FILES[2] else last


def write_mot(out: Path, cameras: list[str], names: list[str], first: int) -> None:
    """Each camera's tracks from boxes.csv, as `mot/<name>.txt`. Frame `first` becomes 1."""
    (out / "mot").mkdir(exist_ok=True)
    with ExitStack() as stack:
        tables = {}
        for camera, name in zip(cameras, names, strict=True):
            path = out / "mot" / f"{name}.txt"
            path.unlink(missing_ok=True)
            tables[as_cell(camera)] = stack.enter_context(closing(GrowingTable(path)))
        for row in _rows(out / FILES[1]):
            left, top, right, bottom = (
                float(row[key]) for key in ("left", "top", "right", "bottom")
            )
            start = [
                int(row["frame"]) - first + 1,
                int(row["id"]),
                left,
                top,
                right - left,
                bottom - top,
            ]
            tables[row["camera"]].append([[*start, float(row["score"]), -1, -1, -1]])
