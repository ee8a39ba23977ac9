"""One camera's boxes per frame: MOTChallenge text, COCO JSON, or PETS's CVML."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from mvdet.detections import Array, Boxes, BoxLabels
from mvdet.errors import InputError, about
from mvdet.formats.files import read_json, reading
from mvdet.formats.names import frame_number
from mvdet.formats.tables import group_rows, read_numbers
from mvdet.geometry.polygons import corners

_MOT_PEDESTRIAN = 1
_MOT_NO_CLASS = -1
_MOT_PEOPLE_TO_IGNORE = (2, 7, 8, 12, 13)
"""On a vehicle, static, a distractor, a reflection, a crowd."""
_COCO_PERSON = 1
_ONE_PERSON = ("person", "pedestrian", "human")
_GROUP = ("people", "persons", "pedestrians")
_WHICH_CLASS = (
    "Name the class of people with detector.person_class=N, "
    "or with `person_class: N` beside a camera's `boxes`"
)


def read_boxes(
    path: Path,
    truth: bool = False,
    first_frame: int = 0,
    person_class: int | None = None,
    least_visible: float = 0,
) -> BoxLabels:
    """`truth` reads labels, not detections. `first_frame` is the number of MOT's frame 1.

    Someone of whom MOT labels say that less than `least_visible` shows is a region to ignore.
    """
    suffix = path.suffix.lower()
    if suffix == ".json":
        return _read_coco(path, person_class)
    if suffix == ".xml":
        return _read_cvml(path)
    return _read_mot(path, truth, first_frame, person_class, least_visible)


def by_frame(frames: Array, boxes: Boxes) -> BoxLabels:
    return {frame: boxes[rows] for frame, rows in group_rows(frames)}


def _with_ignored(frames: Array, boxes: Boxes, counted: Array, ignored: Array) -> BoxLabels:
    """By frame: the rows that are `counted`, with those that are `ignored` as regions."""
    return {
        frame: replace(boxes[rows[counted[rows]]], ignore=boxes.xyxy[rows[ignored[rows]]])
        for frame, rows in group_rows(frames)
    }


def _read_mot(
    path: Path, truth: bool, first_frame: int, person_class: int | None, least_visible: float
) -> BoxLabels:
    table, titles = read_numbers(path, 6)
    with about(path):
        _check_mot(table, titles)
        frames = table[:, 0] - 1 + first_frame
        score = table[:, 6] if table.shape[1] > 6 else np.ones(len(table))
        boxes = Boxes(corners(table[:, 2:6]), np.ones(len(table)), table[:, 1].astype(int))
        if not truth:
            # Trackers write -1 for "no score".
            return by_frame(frames, boxes if (score == -1).all() else replace(boxes, score=score))
        classes = table[:, 7] if table.shape[1] == 9 else np.full(len(table), _MOT_NO_CLASS)
        person, like_a_person = _mot_people(classes, person_class)
    flagged = score != 0  # In labels, the seventh column says whether the row counts.
    if table.shape[1] == 9:
        visible = table[:, 8]
        flagged &= (visible < 0) | (visible >= least_visible)  # -1 stands for "not known".
    labels = _with_ignored(frames, boxes, person & flagged, like_a_person | (person & ~flagged))
    last = int(table[:, 0].max(initial=0))
    if last > 10 * len(table) + 100_000:  # Sparse numbers; the frames between are not labelled.
        return labels
    return {n: labels.get(n, Boxes.certain([], [])) for n in range(first_frame, first_frame + last)}


def _check_mot(table: Array, titles: list[str]) -> None:
    expected = ("frame", "", "left|x", "top|y", r"width|(\b|_)w\b", r"height|(\b|_)h\b")
    for title, pattern in zip(titles, expected, strict=False):
        if not re.search(pattern, title.lower()):
            raise InputError(
                f"the column '{title}' is out of place: a MOT file has frame, id, left, top, "
                "width, height and score, in that order"
            )
    odd = table[(table[:, 0] < 1) | (table[:, 0] % 1 != 0), 0]
    if len(odd):
        raise InputError(f"MOT files count whole frames from 1, but it has frame {odd[0]:g}")


def _mot_people(classes: Array, person_class: int | None) -> tuple[Array, Array]:
    """Which rows are people, and which are things that it is no fault to take for people."""
    if person_class not in (None, _MOT_PEDESTRIAN):
        person = classes == person_class
        alike = np.zeros(len(classes), bool)
    elif person_class is None and (classes == 0).any():
        raise InputError(f"it has a class 0, and MOT's people are class 1. {_WHICH_CLASS}")
    else:
        person = np.isin(classes, (_MOT_PEDESTRIAN, _MOT_NO_CLASS))
        alike = np.isin(classes, _MOT_PEOPLE_TO_IGNORE)
    if len(classes) and not (person | alike).any():
        raise InputError(f"no row has the class of people in its eighth column. {_WHICH_CLASS}")
    return person, alike


def _read_coco(path: Path, person_class: int | None) -> BoxLabels:
    """A result list, where image_id is the frame number, or a data set with file names."""
    with reading(path, "COCO detections"):
        content = read_json(path)
        if isinstance(content, list):
            content = {"annotations": content}
        entries = content["annotations"]
        numbers = _coco_frames(content.get("images", []))
        classes = np.array([entry["category_id"] for entry in entries], int)
        person, group = _coco_people(classes, content.get("categories"), person_class)
        crowd = np.array([bool(entry.get("iscrowd")) for entry in entries], bool)
        ids = [entry["image_id"] for entry in entries]
        frames = np.array([numbers[i] if numbers else _frame_of(i) for i in ids], int)
        table = np.array([[*entry["bbox"], entry.get("score", 1)] for entry in entries], float)
        table = table.reshape(len(entries), 5)
        if not np.isfinite(table).all():
            raise InputError("a box or a score is not a number")
    boxes = Boxes(corners(table[:, :4]), table[:, 4])
    empty = {number: Boxes() for number in numbers.values()}
    return empty | _with_ignored(frames, boxes, person & ~crowd, group | (person & crowd))


def _frame_of(image: str | int) -> int:
    number = frame_number(image) if isinstance(image, str) else int(image)
    if number is None:
        raise InputError(f"the image '{image}' has no frame number in its name")
    return number


def _coco_frames(images: list[dict[str, Any]]) -> dict[Any, int]:
    """Frame numbers by image id."""
    names: dict[int, str] = {}
    numbers = {}
    for image in images:
        name = image["file_name"]
        number = numbers[image["id"]] = _frame_of(name)
        if number in names:
            raise InputError(
                f"'{names[number]}' and '{name}' are both frame {number}, since a frame's number "
                "is the last integer in its name. A file holds one camera's boxes"
            )
        names[number] = name
    return numbers


def _coco_people(
    classes: Array, categories: list[dict[str, Any]] | None, person_class: int | None
) -> tuple[Array, Array]:
    """Which entries are single people, and which are groups."""
    single = [_COCO_PERSON]
    groups = []
    if person_class is not None:
        single = [person_class]
    elif categories:
        named = [(entry["id"], entry["name"].strip().lower()) for entry in categories]
        single = [number for number, name in named if name in _ONE_PERSON]
        groups = [number for number, name in named if name in _GROUP]
        if not single:  # "people" is then just the name that was chosen for the class.
            single = groups
            groups = []
    elif (classes == 0).any():
        raise InputError(f"it has a class 0: people are 0 in YOLO, and 1 in COCO. {_WHICH_CLASS}")
    person = np.isin(classes, single)
    if len(classes) and not person.any():
        raise InputError(f"none of its boxes is of the category 'person'. {_WHICH_CLASS}")
    return person, np.isin(classes, groups)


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
