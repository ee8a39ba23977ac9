"""One camera's boxes per frame: MOTChallenge text, COCO JSON, or PETS's CVML."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from mvdet.detections import Array, Boxes, BoxLabels
from mvdet.errors import InputError
from mvdet.footage.folder import frame_number
from mvdet.formats.files import read_json, reading
from mvdet.formats.tables import group_rows, read_numbers
from mvdet.geometry.polygons import corners


def read_boxes(path: Path, truth: bool = False, first_frame: int = 0) -> BoxLabels:
    """`truth` reads labels, not detections. `first_frame` is the number of MOT's frame 1."""
    suffix = path.suffix.lower()
    if suffix == ".json":
        return _read_coco(path)
    return _read_cvml(path) if suffix == ".xml" else _read_mot(path, truth, first_frame)


def by_frame(frames: Array, boxes: Boxes) -> BoxLabels:
    return {frame: boxes[rows] for frame, rows in group_rows(frames)}


def _read_mot(path: Path, truth: bool, first_frame: int) -> BoxLabels:
    table = read_numbers(path, 6).values
    if (table[:, 0] < 1).any():
        raise InputError(
            f"{path}: MOT files count frames from 1, but it has frame {table[:, 0].min():g}"
        )
    score = table[:, 6] if table.shape[1] > 6 else np.ones(len(table))
    last = int(table[:, 0].max(initial=0))
    if truth:
        # The seventh column is a flag here. In nine columns the eighth is a class, 1 for people.
        counted = (score != 0) & (table[:, 7] == 1 if table.shape[1] == 9 else True)
        table, score = table[counted], np.ones(counted.sum())
    elif (score == -1).all():
        score = -score  # Trackers write -1 for "no score".
    boxes = Boxes(corners(table[:, 2:6]), score, table[:, 1].astype(int))
    frames = by_frame(table[:, 0] - 1 + first_frame, boxes)
    if truth and last < 10 * len(table) + 100_000:
        return {
            n: frames.get(n, Boxes.certain([], [])) for n in range(first_frame, first_frame + last)
        }
    return frames


def _read_coco(path: Path) -> BoxLabels:
    """A result list, where image_id is the frame number, or a data set with file names."""
    with reading(path, "COCO detections"):
        content = read_json(path)
        if isinstance(content, list):
            content = {"annotations": content}
        numbers: dict[Any, Any] = {
            i["id"]: frame_number(i["file_name"]) for i in content.get("images", [])
        }
        classes = content.get("categories", [{"id": 1, "name": "person"}])
        person = [c["id"] for c in classes if c["name"].lower() in ("person", "pedestrian")]
        rows = [
            [int(numbers.get(a["image_id"], a["image_id"])), *a["bbox"], a.get("score", 1)]
            for a in content["annotations"]
            if a["category_id"] in person
        ]
        if content["annotations"] and not rows:
            raise InputError("none of its boxes is of the category 'person' (1 in a result list)")
        table = np.array(rows, float).reshape(-1, 6)
    empty = {number: Boxes() for number in numbers.values() if number is not None}
    return empty | by_frame(table[:, 0], Boxes(corners(table[:, 1:5]), table[:, 5]))


def _read_cvml(path: Path) -> BoxLabels:
    frames = {}
    with reading(path, "CVML annotations"):
        for frame in ElementTree.parse(path).getroot().iter("frame"):
            people = [
                (o.attrib["id"], box.attrib) for o in frame.iter("object") for box in o.iter("box")
            ]
            table = np.array([[box[k] for k in ("xc", "yc", "w", "h")] for _, box in people], float)
            middle, size = np.split(table.reshape(-1, 4), 2, axis=1)
            boxes = np.hstack([middle - size / 2, middle + size / 2])
            frames[int(frame.attrib["number"])] = Boxes.certain(boxes, [int(i) for i, _ in people])
        if not frames:
            raise InputError("it has no <frame> elements")
    return frames
