"""From a person's cylinder to their true box in each view, and their height.

An anchor is the cylinder's box in the network's input. The box head reads the feature map along a
few upright lines in and beside it, and says how far each of its edges must move.
"""

import numpy as np

from mvdet.detections import Array
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.person import PERSON_HEIGHT

PROBES = np.array([[0, 0], [-0.8, 0], [-0.4, 0], [0.4, 0], [0.8, 0], [0, -0.15], [0, 0.15]])
"""Shifts of the anchor, in its widths and heights. They reach a person who is 0.4 m off."""
_LEAST_SIDE = 0.2
"""The share of an anchor's side below which no box shrinks."""


def _sides(boxes: Array) -> Array:
    return np.tile(boxes[..., 2:] - boxes[..., :2], 2)


def probes(anchors: Array) -> Cylinders:
    """Each person's lines in turn, for (N, V, 4) anchors with NaN where unseen."""
    shifted = anchors[:, None] + np.tile(PROBES, 2)[:, None] * _sides(anchors)[:, None]
    return Cylinders.from_boxes(shifted.reshape(-1, *anchors.shape[1:]))


def offsets(anchors: Array, boxes: Array, heights: Array) -> Array:
    """(N, V, 5): each edge's move in the anchor's sides, and the height against the cylinder's."""
    edges = (boxes - anchors) / _sides(anchors)
    taller = np.where(np.isnan(anchors[..., 0]), np.nan, heights[:, None] / PERSON_HEIGHT - 1)
    return np.dstack([edges, taller])


def moved(anchors: Array, moves: Array) -> tuple[Array, Array]:
    """The inverse of `offsets`. Larger views have more say in a height; it is NaN with none."""
    sides = _sides(anchors)
    low, high = np.split(anchors + moves[..., :4] * sides, 2, axis=-1)
    half = np.maximum(high - low, _LEAST_SIDE * sides[..., :2]) / 2
    middle = (low + high) / 2
    say = np.nan_to_num(sides[..., 1])
    with np.errstate(invalid="ignore"):
        taller = (moves[..., 4] * say).sum(axis=1) / say.sum(axis=1)
    return np.concatenate([middle - half, middle + half], axis=-1), PERSON_HEIGHT * (1 + taller)
