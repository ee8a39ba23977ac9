"""Telling a poster or a mannequin from someone who waits. They came on foot, and they fidget."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mvdet.detections import Array, Boxes
from mvdet.footage import Shot
from mvdet.geometry.polygons import box_intersection, box_iou, pixel_span

_PATCH = (16, 32)
"""Pixels. A turned head or a shifted foot still shows."""
_ALIKE = 0.96
"""The correlation that noise and compression leave of an unchanged patch."""
_SAME_BOX = 0.75
"""The IoU within which a detector's boxes of one still figure lie."""
_STILL_FROM_THE_START = 60.0
_STILL_SINCE_IT_CAME = 900.0
"""Seconds without a stir, after which a figure is no person."""
_THE_START = 2.0
"""Seconds into a run, by which whatever was there already has been detected."""
_STIR = 0.1
_OUT_OF_SIGHT = 0.5
"""Shares of its age for which a fixture may look different, and a figure be hidden or missed."""
_FOLLOWING = 0.2
"""The share of each sighting that a fixture's patch takes on, so that it follows the light."""


@dataclass
class _Figure:
    box: Array
    patch: Array
    since: float
    last_alike: float
    needed_age: float
    is_stirring: bool = False

    @property
    def age(self) -> float:
        return self.last_alike - self.since

    @property
    def is_fixture(self) -> bool:
        return self.age >= self.needed_age


class Fixtures:
    """Boxes go by camera, with None for one that is down."""

    def __init__(self, cameras: int) -> None:
        self._views = [_InOneView() for _ in range(cameras)]

    def watch(self, shot: Shot, found: Sequence[Boxes | None]) -> None:
        """Frames with no time are taken to be a second apart."""
        time = shot.number if shot.time is None else shot.time
        for view, boxes, image in zip(self._views, found, shot.images, strict=True):
            if boxes is not None and image is not None:
                view.watch(boxes, image, time)

    def without(self, found: Sequence[Boxes | None]) -> list[Boxes | None]:
        pairs = zip(self._views, found, strict=True)
        return [None if boxes is None else view.without(boxes) for view, boxes in pairs]


class _InOneView:
    def __init__(self) -> None:
        self._figures: list[_Figure] = []
        self._start: float | None = None

    def without(self, boxes: Boxes) -> Boxes:
        fixed = _boxes_of(
            [figure for figure in self._figures if figure.is_fixture and not figure.is_stirring]
        )
        return boxes[~(box_iou(boxes.xyxy, fixed) >= _SAME_BOX).any(axis=1)]

    def watch(self, boxes: Boxes, image: Array, time: float) -> None:
        self._start = time if self._start is None else self._start
        known = _boxes_of(self._figures)
        is_own = box_iou(known, boxes.xyxy) >= _SAME_BOX
        is_in_front = (box_intersection(known, boxes.xyxy) > 0) & ~is_own
        rows = zip(self._figures, *np.any([is_own, is_in_front], axis=2).tolist(), strict=True)
        stays = np.array([_stays(f, image, time, own, front) for f, own, front in rows], bool)
        self._figures = [f for f, kept in zip(self._figures, stays, strict=True) if kept]
        is_early = time - self._start <= _THE_START
        needed_age = _STILL_FROM_THE_START if is_early else _STILL_SINCE_IT_CAME
        for box in boxes.xyxy[~is_own[stays].any(axis=0)]:
            self._figures.append(_Figure(box, _patch(image, box), time, time, needed_age))


def _stays(
    figure: _Figure, image: Array, time: float, is_detected: bool, is_behind_someone: bool
) -> bool:
    """It ages only while it is detected, since the floor that a faint person left looks alike."""
    if not (is_detected or figure.age):  # Most boxes are of people who have walked on.
        return False
    patch = _patch(image, figure.box)
    is_alike = np.vdot(patch, figure.patch) >= _ALIKE
    figure.is_stirring = not (is_alike or is_behind_someone)
    if is_alike and is_detected:
        figure.last_alike = time
    if is_alike and figure.is_fixture:
        figure.patch = _unit(figure.patch + _FOLLOWING * (patch - figure.patch))
    patience = _STIR * figure.is_fixture if figure.is_stirring else _OUT_OF_SIGHT
    return time - figure.last_alike <= patience * min(figure.age, _STILL_SINCE_IT_CAME)


def _boxes_of(figures: list[_Figure]) -> Array:
    return np.reshape([figure.box for figure in figures], (-1, 4))


def _patch(image: Array, box: Array) -> Array:
    region = image[pixel_span(box)]
    if not region.size:
        return np.zeros((*_PATCH[::-1], 3), np.float32)
    patch = cv2.resize(region, _PATCH, interpolation=cv2.INTER_AREA)
    return _unit(patch - np.array(cv2.mean(patch)[:3], np.float32))


def _unit(patch: Array) -> Array:
    return patch / max(cv2.norm(patch), 1e-6)
