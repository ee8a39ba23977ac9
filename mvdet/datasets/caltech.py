"""Caltech Pedestrian, with its "Reasonable" protocol."""

from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from mvdet.datasets.common import not_found
from mvdet.detections import Array, Boxes, BoxLabels
from mvdet.errors import InputError
from mvdet.formats.boxes import by_frame
from mvdet.formats.seq import SeqFile
from mvdet.formats.tables import read_numbers
from mvdet.formats.vbb import Objects, read_vbb
from mvdet.geometry.polygons import corners
from mvdet.scene.examples import LEAST_VISIBLE, ImageSet, Truth

ASPECT = 0.41
"""Width over height, to which Caltech's protocol brings every box."""
_ORIGIN = "https://data.caltech.edu/records/f6rph-90m20"
_FRAMES_PER_CLIP = 1_000_000
"""A frame's number is its clip's index times this, plus its index in the clip."""
_TEST_STEP = 30
"""The protocol tests on every 30th frame."""
_DEEPEST = 8
"""Folders between the data set's own and a setSS. The published archive has three."""
_LEAST_HEIGHT = 50
_BOUNDS = (5, 5, 635, 475)
"""The Reasonable subset: pixels, and the box that a person lies within."""
_HEIGHT_SLACK = 1.25
"""The protocol keeps detections that are shorter by up to this factor."""


def _standard_width(boxes: Array) -> Array:
    middle = (boxes[:, 0] + boxes[:, 2]) / 2
    half = ASPECT * (boxes[:, 3] - boxes[:, 1]) / 2
    return np.column_stack([middle - half, boxes[:, 1], middle + half, boxes[:, 3]])


def _reasonable(objects: Objects) -> Truth:
    boxes = corners(objects.boxes)
    counted = objects.labels == "person"
    counted &= (objects.boxes[:, 3] >= _LEAST_HEIGHT) & (objects.visible >= LEAST_VISIBLE)
    counted &= (boxes[:, :2] >= _BOUNDS[:2]).all(axis=1) & (boxes[:, 2:] <= _BOUNDS[2:]).all(axis=1)
    kept = np.isin(objects.labels, ["person", "person?", "people", "ignore"])
    return Truth(_standard_width(boxes[counted]) - 1, boxes[kept & ~counted] - 1)


def _standardise(found: Boxes) -> Boxes:
    tall = found.xyxy[:, 3] - found.xyxy[:, 1] >= _LEAST_HEIGHT / _HEIGHT_SLACK - 1e-9
    return Boxes(_standard_width(found.xyxy), found.score)[tall]


def _results(folder: Path, clips: list[Path]) -> Callable[[int], Boxes]:
    """Boxes by frame, from files setSS/VNNN.txt with rows of frame, x, y, w, h and score."""

    @lru_cache(maxsize=2)
    def clip_boxes(clip: int) -> BoxLabels:
        table = read_numbers(folder / clips[clip].with_suffix(".txt"), 6).values
        return by_frame(table[:, 0] - 1, Boxes(corners(table[:, 1:5]) - 1, table[:, 5]))

    return lambda frame: clip_boxes(frame // _FRAMES_PER_CLIP).get(
        frame % _FRAMES_PER_CLIP, Boxes()
    )


def _clip_files(root: Path, suffix: str) -> dict[Path, Path]:
    """Files by their clip, setSS/VNNN, at any depth. Of several copies, the least deep."""
    found: dict[Path, Path] = {}
    for depth in range(_DEEPEST + 1):
        for file in sorted(root.glob("*/" * depth + f"set[0-9][0-9]/V*{suffix}")):
            found.setdefault(Path(file.parent.name, file.stem), file)
    return found


def read(path: str, step: int, proposals: str | None = None) -> ImageSet:
    """`step` samples the training videos, which have 30 frames a second."""
    root = Path(path).expanduser()
    annotations = _clip_files(root, ".vbb")
    if not annotations:
        raise not_found(root, "Caltech Pedestrian", _ORIGIN, "set*/V*.vbb")
    clips = sorted(annotations)
    training = dict[int, Truth]()
    test = dict[int, Truth]()
    for index, clip in enumerate(clips):
        for_test = clip.parent.name >= "set06"
        for frame, objects in read_vbb(annotations[clip], _TEST_STEP if for_test else step).items():
            (test if for_test else training)[index * _FRAMES_PER_CLIP + frame] = _reasonable(
                objects
            )

    videos = _clip_files(root, ".seq")

    @cache
    def video(clip: int) -> SeqFile:
        if clips[clip] not in videos:
            raise not_found(root, "A video of Caltech Pedestrian", _ORIGIN, f"{clips[clip]}.seq")
        return SeqFile(videos[clips[clip]])

    def read_frame(view: int, frame: int) -> Array:
        source = video(frame // _FRAMES_PER_CLIP)
        index = frame % _FRAMES_PER_CLIP
        if index >= len(source.numbers):
            raise InputError(f"{source.path}: it ends before frame {index}, which is annotated")
        return source.read(index)

    boxes = _results(Path(proposals).expanduser(), clips) if proposals else None
    return ImageSet(read_frame, training, test, boxes, _standardise)
