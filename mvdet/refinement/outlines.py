"""Which boxes have an outline in the person masks that they can be fitted to."""

from collections.abc import Sequence

import numpy as np

from mvdet.detections import Array
from mvdet.geometry.polygons import box_area, box_intersection
from mvdet.geometry.rig import Rig

_LEAST_FILL = 0.03
"""The share of a box that must be a person's pixels. With less, there is no mask to fit it to."""
_SURROUNDINGS = np.array([1, 0.15])
"""Widths and heights of a box, on each side of it."""
_MOST_FILL = 0.8
"""Of a box with its surroundings. Fuller ones are a crowd or a change of light, with no outline."""
_HIDDEN_SHARE = 0.5
"""Of a box, that lies in a nearer person's. The pixels there are that person's."""


def _fill(masks: Sequence[Array | None], boxes: Array) -> Array:
    """(N, V) shares of the boxes that are a person's pixels."""
    fill = np.zeros(boxes.shape[:2])
    spans = np.maximum(np.rint(np.nan_to_num(boxes)), 0).astype(int).tolist()
    for person, view in np.argwhere(np.isfinite(boxes[..., 0])).tolist():
        if (mask := masks[view]) is not None:
            left, top, right, bottom = spans[person][view]
            inside = mask[top:bottom, left:right]
            fill[person, view] = np.count_nonzero(inside) / max(inside.size, 1)
    return fill


def has_outline(masks: Sequence[Array | None], boxes: Array) -> Array:
    """(N, V), for (N, V, 4) boxes."""
    margin = _SURROUNDINGS * (boxes[..., 2:] - boxes[..., :2])
    around = boxes + np.concatenate([-margin, margin], axis=-1)
    return (_fill(masks, boxes) >= _LEAST_FILL) & (_fill(masks, around) <= _MOST_FILL)


def is_hidden(rig: Rig, xy: Array, boxes: Array, share: float = _HIDDEN_SHARE) -> Array:
    """(N, V), for people at (N, 2) with (N, V, 4) boxes."""
    hidden = np.zeros(boxes.shape[:2], bool)
    for view, camera in enumerate(rig):
        seen = np.isfinite(boxes[:, view, 0])
        own = boxes[seen, view]
        distance = np.linalg.norm(xy[seen] - camera.centre[:2], axis=1)
        is_covered = box_intersection(own, own) >= share * box_area(own)[:, None]
        hidden[seen, view] = (is_covered & (distance < distance[:, None])).any(axis=1)
    return hidden
