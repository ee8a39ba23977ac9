"""Our CSV of floor positions, for labels and for detections."""

from pathlib import Path

import numpy as np

from mvdet.detections import Detections, Labels
from mvdet.formats.cells import NO_ID
from mvdet.formats.tables import group_rows, read_table, refuse_rows, write_table


def read_positions(path: Path) -> Labels:
    """`frame,x,y`, with `score` and `id` where present. Empty x and y mark an empty frame."""
    table = read_table(path, ("frame", "x", "y"), ("score", "id"))
    xy = np.column_stack([table["x"], table["y"]])
    filled = np.isfinite(xy).all(axis=1)
    refuse_rows(path, table, ~(table["frame"] >= 0), "the frame number is missing or negative")
    refuse_rows(path, table, np.isfinite(xy).any(axis=1) & ~filled, "only one of x and y is given")
    score = table.get("score", np.ones(len(xy)))
    refuse_rows(path, table, filled & np.isnan(score), "the score is missing")
    ids = table.get("id")
    if ids is not None and (ids == NO_ID).all():
        ids = None
    people = Detections(xy, score, ids)
    frames = {frame: people[rows[filled[rows]]] for frame, rows in group_rows(table["frame"])}
    for frame, found in frames.items():
        # People with no id are still labels; they only cannot be used to score tracks.
        if found.ids is not None and (found.ids == NO_ID).any():
            frames[frame] = Detections(found.xy, found.score)
    return frames


def write_labels(path: Path, labels: Labels, source: str | None = None) -> None:
    """`source` fills a column that says who made the labels."""
    rows: list[dict[str, object]] = []
    for frame, people in sorted(labels.items()):
        common: dict[str, object] = {"frame": frame} | ({"source": source} if source else {})
        if not len(people):
            rows.append(common)
        for index, (x, y) in enumerate(people.xy):
            identity = {} if people.ids is None else {"id": int(people.ids[index])}
            rows.append(common | {"x": x, "y": y} | identity)
    write_table(path, rows, header=("frame", "x", "y"))
