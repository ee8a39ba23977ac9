"""What it says against a person that a camera has no box of them."""

from collections.abc import Sequence

import numpy as np

from mvdet.detections import Array, Boxes
from mvdet.geometry.camera import Camera
from mvdet.geometry.polygons import box_area, box_intersection
from mvdet.geometry.rig import Rig

_IF_COVERED = 0.35
"""The share of a miss that counts though others' boxes cover the place: heads often show."""
_DOUBT = 0.8
"""Body widths by which a person may stand beside the place that the other cameras give."""
_FRAMED = 0.6
"""The share of a box with that margin that must be in the picture, for a miss to count at all."""

_USUAL_MISS_RATE = 0.09
"""Of large people in plain sight, until a camera has shown its own."""
_RELIABLE_SIZE = 0.04
"""The side of a box, as a share of the picture's shorter one, below which detectors miss more."""
_SIZES = _RELIABLE_SIZE * 2.0 ** np.arange(-1, 4)
_PLACES = (10, 6)
"""The rates are kept for sizes between these, and for so many columns and rows of a picture."""
_PLAIN_SIGHT = 0.7
"""From which a person counts towards a rate."""
_TRUST_IN_THE_USUAL = 20
_TRUST_IN_THE_CAMERA = 6
"""People by whom a camera's rate leans on the usual one, and a place's on its camera's."""
_MEMORY = 300
"""The most people that count in one place, so that its rate follows the furniture."""
_LEAST_MISS_RATE = 0.03
"""No camera is trusted further, since a pillar or a bus can hide anyone."""


def sight(rig: Rig, expected: Array, found: Sequence[Boxes | None]) -> Array:
    """(N, V) from 0 to 1: how plainly each camera would show people in these (N, V, 4) boxes."""
    margin = _DOUBT * (expected[..., 2:] - expected[..., :2]).min(axis=-1, keepdims=True)
    doubted = expected + margin * [-1, -1, 1, 1]
    in_picture = box_area(rig.clip(doubted)) / np.maximum(box_area(doubted), 1e-9)
    sights = np.nan_to_num((in_picture - _FRAMED) / (1 - _FRAMED)).clip(0, 1)
    framed = rig.clip(expected)
    for view, boxes in enumerate(found):
        sights[:, view] *= 0 if boxes is None else _clearness(rig[view], framed[:, view], boxes)
    return np.asarray(sights)


def _clearness(camera: Camera, framed: Array, others: Boxes) -> Array:
    covered = box_intersection(framed, others.xyxy).sum(axis=1)
    for polygon in camera.ignore:
        bounds = np.concatenate([polygon.min(axis=0), polygon.max(axis=0)])
        covered += box_intersection(framed, bounds[None])[:, 0]
    clear_share = np.nan_to_num(1 - covered / np.maximum(box_area(framed), 1e-9)).clip(0, 1)
    return np.asarray(_IF_COVERED + (1 - _IF_COVERED) * clear_share)


class MissRates:
    """How often each camera misses someone of a given size in a given part of its picture."""

    def __init__(self, rig: Rig) -> None:
        self._pictures = np.array([camera.size for camera in rig])
        self._people = np.zeros((len(rig), len(_SIZES) + 1, *_PLACES))
        self._missed = np.zeros(self._people.shape)

    def log_odds(self, expected: Array, sights: Array) -> Array:
        """(N, V), at most 0: for each of these boxes, if that camera has not found it."""
        sizes, index = self._bins(expected)
        usual = _USUAL_MISS_RATE ** np.minimum(sizes / _RELIABLE_SIZE, 1) ** 2
        missed, people = (
            table.sum(axis=(2, 3))[index[:2]] for table in (self._missed, self._people)
        )
        of_camera = (missed + _TRUST_IN_THE_USUAL * usual) / (people + _TRUST_IN_THE_USUAL)
        missed = self._missed[index] + _TRUST_IN_THE_CAMERA * of_camera
        of_place = missed / (self._people[index] + _TRUST_IN_THE_CAMERA)
        return np.asarray(sights * np.log(np.maximum(of_place, _LEAST_MISS_RATE)))

    def learn(self, expected: Array, sights: Array, has_box: Array) -> None:
        """From people who are known to be there, without that view's own box."""
        counts = sights >= _PLAIN_SIGHT
        index = tuple(part[counts] for part in self._bins(expected)[1])
        np.add.at(self._people, index, 1)
        np.add.at(self._missed, index, ~has_box[counts])
        kept = _MEMORY / np.maximum(self._people, _MEMORY)
        self._people *= kept
        self._missed *= kept

    def _bins(self, expected: Array) -> tuple[Array, tuple[Array, ...]]:
        """Each box's size as a share of its picture, and its index into the tables."""
        boxes = np.nan_to_num(expected)
        sizes = np.sqrt(box_area(boxes)) / self._pictures.min(axis=1)
        middles = (boxes[..., :2] + boxes[..., 2:]) / 2 / self._pictures
        places = (middles * _PLACES).clip(0, np.subtract(_PLACES, 1)).astype(int)
        views = np.broadcast_to(np.arange(len(self._pictures)), sizes.shape)
        return sizes, (views, np.searchsorted(_SIZES, sizes), places[..., 0], places[..., 1])
