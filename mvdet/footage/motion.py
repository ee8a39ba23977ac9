"""Where on the floor something of a person's size has changed, told from thumbnails alone."""

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.footage.backdrop import SIZE
from mvdet.geometry.camera import lift
from mvdet.geometry.rig import Rig

_BODY = (0.45, 0.95, 1.45)
"""Metres above the floor: knees, waist and shoulders."""
_OVERHEAD = 2.6
"""Metres. What also changes up there is a vehicle, a cloud, or someone nearer to the camera."""
_CHANGED = 10
"""Grey levels: more than noise and compression leave in a thumbnail."""


class FloorMotion:
    def __init__(self, rig: Rig, places: Array) -> None:
        """`places` are (P, 2) positions on the floor."""
        points = np.stack([lift(places, height) for height in (*_BODY, _OVERHEAD)])
        pixels, shown = map(
            np.array, zip(*(c.resized(SIZE).project(points) for c in rig), strict=True)
        )
        columns, rows = np.moveaxis(
            np.rint(pixels.clip(0, np.subtract(SIZE, 1))).astype(int), -1, 0
        )
        self._pixels = rows * SIZE[0] + columns
        self._shows_overhead = shown[:, -1]
        self.sees = np.asarray(shown[:, :-1].all(axis=1))
        """(V, P)"""

    def changed(self, view: int, before: Array, now: Array) -> Array:
        """(P,): the places that two of one camera's thumbnails show differently."""
        is_changed = cv2.dilate(cv2.absdiff(before, now), np.ones((2, 2), np.uint8)) > _CHANGED
        *body, overhead = is_changed.ravel()[self._pixels[view]]
        is_tall = overhead & self._shows_overhead[view]
        return np.asarray(np.all(body, axis=0) & ~is_tall & self.sees[view])
