"""What each person looks like in each camera: the colours of their clothes."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.geometry.camera import Size

_ROWS = np.array([0.22, 0.29, 0.36, 0.42, 0.54, 0.58, 0.62, 0.66], np.float32)
"""Four on the torso and four on the thighs. Heads and shins miss the box's middle too often."""
_COLUMNS = np.array([0.33, 0.42, 0.5, 0.58, 0.67], np.float32)
_BANDS = np.repeat(np.eye(2, dtype=np.float32), 20, axis=0) / 20
FEATURES = 6
"""Red, green and blue, of the torso and of the thighs."""
_GREY_WEIGHT = 0.6
_COLOUR_WEIGHT = 2.5
"""Brightness changes with the light as people walk, and hue far less."""
_WEIGHT_IF_HIDDEN = 0.02
_WEIGHT_IF_CLIPPED = 0.15
"""Against 1 for a clear view. A box that the picture's edge has clipped has other proportions."""
_BODY_REACH = 0.4
_SAMPLES_REACH = 0.15
"""From a box's middle, as shares of its width: a body that hides, and the sampled columns."""


class Looks(NamedTuple):
    """Cameras differ in colour, so looks are kept and compared camera by camera."""

    colours: Array
    """(N, V, FEATURES)"""
    weights: Array
    """(N, V): from 0 for hidden or unseen to 1 for a clear view."""

    def of(self, people: Array) -> "Looks":
        return Looks(self.colours[people], self.weights[people])


def describe(images: Sequence[Array | None], boxes: Array, sizes: Sequence[Size]) -> Looks:
    """From (N, V, 4) boxes in pictures of those `sizes`. The `images` may be smaller."""
    colours = np.zeros((*boxes.shape[:2], FEATURES), np.float32)
    weights = np.zeros(boxes.shape[:2], np.float32)
    for view, image in enumerate(images):
        seen = np.flatnonzero(boxes[:, view, 2] > boxes[:, view, 0] + 1)
        if image is None or not len(seen):
            continue
        left, top, right, bottom = boxes[seen, view].astype(np.float32).T[..., None]
        width, height = right - left, bottom - top
        zoom = image.shape[1] / sizes[view][0]
        u = zoom * np.tile(left + width * _COLUMNS, len(_ROWS))
        v = zoom * np.repeat(top + height * _ROWS, len(_COLUMNS), axis=1)
        pixels = cv2.remap(image, u, v, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        # The square root spreads out the dark clothes that most people wear.
        bands = np.sqrt(pixels, dtype=np.float32).transpose(0, 2, 1) @ _BANDS
        grey = bands.mean(axis=1, keepdims=True)
        features = grey * _GREY_WEIGHT + (bands - grey) * _COLOUR_WEIGHT
        colours[seen, view] = features.reshape(-1, FEATURES)
        middle = (left + right) / 2
        in_front = (bottom < bottom.T) & (top + 0.5 * height > top.T)
        in_front &= np.abs(middle.T - middle) < _BODY_REACH * width.T + _SAMPLES_REACH * width
        whole = (bottom < sizes[view][1]) & (left > 0) & (right < sizes[view][0])
        if_in_sight = np.where(whole[:, 0], 1, _WEIGHT_IF_CLIPPED)
        weights[seen, view] = np.where(in_front.any(axis=1), _WEIGHT_IF_HIDDEN, if_in_sight)
    return Looks(colours, weights)


def difference(a: Looks, rows: Array, b: Looks, columns: Array) -> tuple[Array, Array]:
    """For each pair: how far apart its colours are, and how much evidence there is for that."""
    weights = np.minimum(a.weights[rows], 1) * b.weights[columns]
    gaps = a.colours[rows] - b.colours[columns]
    distances = np.sqrt(np.einsum("nvf,nvf->nv", gaps, gaps) / FEATURES)
    evidence = weights.sum(axis=1)
    return (distances * weights).sum(axis=1) / np.maximum(evidence, 1e-6), evidence
