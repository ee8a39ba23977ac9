"""Random changes to one view's picture and geometry."""

import cv2
import numpy as np
from numpy.random import Generator

from mvdet.detections import Array
from mvdet.geometry.camera import Size
from mvdet.geometry.polygons import pixel_span
from mvdet.training.settings import Augmentation

_TINT_DIVISOR = 6
_GAMMA_SPREAD = 0.7
"""Against the strength: real cameras' white balance varies little, and their contrast more."""
_CORNER_EXTRA = 0.2
"""The share of the box by which a corner's mask is larger, to cover about as much as a side's."""


def random_affine(rng: Generator, size: Size, augment: Augmentation) -> Array:
    """A 3x3 flip, zoom, turn and shift about the middle of a picture."""
    angle = np.radians(rng.uniform(-1, 1) * augment.rotation)
    zoom = np.exp(rng.uniform(-1, 1) * augment.scale + rng.uniform(-1, 1, 2) * augment.scale / 3)
    zoom[0] *= -1 if rng.random() < augment.flip else 1
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * zoom
    middle = (np.array(size) - 1) / 2
    affine = np.eye(3)
    affine[:2, :2] = linear
    affine[:2, 2] = (
        middle - linear @ middle + rng.uniform(-1, 1, 2) * augment.shift * np.array(size)
    )
    return affine


def recolour(rng: Generator, image: Array, strength: float) -> Array:
    """Another exposure, contrast, white balance, hue and saturation."""
    if not strength:
        return image
    grey = np.full((3, 3), 1 / 3)
    hue = cv2.Rodrigues(np.full(3, rng.normal(0, 2 * strength) / np.sqrt(3)))[0]
    mix = grey + np.exp(rng.normal(0, strength)) * (hue - grey)
    gain = np.exp(rng.normal(0, strength / 2) + rng.normal(0, strength / _TINT_DIVISOR, 3))
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, strength * _GAMMA_SPREAD))
    return cv2.LUT(cv2.transform(image, gain[:, None] * mix), np.rint(curve).astype(np.uint8))


def drop_input(rng: Generator, image: Array, box: Array, extent: tuple[float, float]) -> None:
    """DeepMCD's input dropout: paint white noise over one of seven masks of the box.

    The masks are nothing, the top, the bottom, either side and either lower corner.
    """
    a, b = rng.uniform(min(extent), max(extent), 2)
    masks = [
        (0, 0, 0, 0),
        (0, 0, 1, a),
        (0, 1 - a, 1, 1),
        (0, 0, a, 1),
        (1 - a, 0, 1, 1),
        (0, 1 - _CORNER_EXTRA - b, _CORNER_EXTRA + a, 1),
        (1 - _CORNER_EXTRA - a, 1 - _CORNER_EXTRA - b, 1, 1),
    ]
    mask = np.reshape(masks[rng.integers(len(masks))], (2, 2))
    region = image[pixel_span((box[:2] + mask * (box[2:] - box[:2])).ravel())]
    region[:] = rng.integers(0, 256, region.shape, dtype=np.uint8)
