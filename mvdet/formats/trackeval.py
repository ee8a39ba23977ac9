"""Tracks on the floor, as MOTChallenge files that TrackEval reads."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from mvdet.detections import Detections
from mvdet.formats.results import GrowingTable

SEQUENCE = "floor"
TRACKER = "mvdet"
_SIDE_PER_RADIUS = 3
"""Two squares have an IoU of 0.5 when one is moved along an axis by a third of their side."""
_PEDESTRIAN = 1
RADIUS = 1.0
"""Metres within which the field matches tracks on the floor."""


def _write(squares: Path, points: Path, frames: Iterable[Detections], radius: float) -> int:
    """People as squares in the box's columns, and as points in the last three.

    Returns the number of frames.
    """
    side = _SIDE_PER_RADIUS * radius
    squares.parent.mkdir(parents=True, exist_ok=True)
    for path in (squares, points):
        path.unlink(missing_ok=True)
    number = 0
    with closing(GrowingTable(squares)) as as_squares, closing(GrowingTable(points)) as as_points:
        for number, people in enumerate(frames, 1):
            ids = [] if people.ids is None else people.ids.tolist()
            rows = list(zip(ids, people.xy.tolist(), people.score.tolist(), strict=True))
            as_squares.add(
                [number, who, x - side / 2, y - side / 2, side, side, score, _PEDESTRIAN, -1, -1]
                for who, (x, y), score in rows
            )
            as_points.add([number, who, *[-1] * 4, score, *xy, 0] for who, xy, score in rows)
    return number


def write_tracks(folder: Path, frames: Iterable[Detections], radius: float = RADIUS) -> None:
    """The frames are numbered from 1, one after another."""
    squares = folder / "trackers" / TRACKER / "data" / f"{SEQUENCE}.txt"
    _write(squares, folder / "points.txt", frames, radius)


def write_truth(folder: Path, frames: Iterable[Detections], radius: float) -> None:
    sequence = folder / "gt" / SEQUENCE
    length = _write(sequence / "gt" / "gt.txt", folder / "points-gt.txt", frames, radius)
    (sequence / "seqinfo.ini").write_text(f"[Sequence]\nname={SEQUENCE}\nseqLength={length}\n")
    (folder / "seqmap.txt").write_text(f"name\n{SEQUENCE}\n")
