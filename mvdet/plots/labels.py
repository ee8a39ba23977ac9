"""Names on a map, moved until none is printed over another."""

from collections.abc import Sequence

import numpy as np

from mvdet.detections import Array
from mvdet.geometry.polygons import box_intersection

_TRIES = sorted(
    ((across / 2, up) for across in range(-2, 3) for up in range(-6, 7)),
    key=lambda step: (3 * step[0]) ** 2 + step[1] ** 2,
)
"""Steps in a label's own width and height, the nearest first. Labels are wider than tall."""


def apart(boxes: Array, bounds: Sequence[float]) -> Array:
    """(N, 2) shifts that part (N, 4) boxes and keep them within a box. Earlier ones move less."""
    placed = np.empty((0, 4))
    for box in boxes:
        size = box[2:] - box[:2]
        corners = np.minimum(box[:2] + (size + 2) * _TRIES, bounds[2:] - size).clip(min=bounds[:2])
        tries = np.hstack([corners, corners + size])
        placed = np.vstack([placed, tries[box_intersection(tries, placed).sum(axis=1).argmin()]])
    return (placed - boxes.reshape(-1, 4))[:, :2]
