"""Other light than the footage has."""

import cv2
import numpy as np
from numpy.random import Generator

from mvdet.detections import Array
from mvdet.geometry.camera import size_of

_DARKEST = 0.2
"""The share of the brightness that is left at the end of dusk."""
_MOST_NOISE = 10.0
"""Grey levels, from a sensor at its highest gain."""
_SHADE = (0.35, 0.8)
"""The share of the brightness in a shadow: under the sun, and under a haze."""
_MOST_PATCHES = 14
"""Of light and shade, along each side of a picture."""
_EDGE_SHARPNESS = (2, 12)


def at_dusk(rng: Generator, image: Array) -> Array:
    gain = _DARKEST ** rng.random()
    noise = rng.standard_normal(image.shape, np.float32)
    noisy = cv2.addWeighted(image, gain, noise, rng.uniform(0, _MOST_NOISE), 0, dtype=cv2.CV_8U)
    return np.asarray(noisy)


def in_shadows(rng: Generator, image: Array) -> Array:
    """Patches or, where they are few along one side, bands."""
    coarse = rng.standard_normal(rng.integers(2, _MOST_PATCHES + 1, 2), np.float32)
    field = cv2.resize(coarse, size_of(image), interpolation=cv2.INTER_CUBIC)
    lit = (0.5 + rng.uniform(*_EDGE_SHARPNESS) * field).clip(rng.uniform(*_SHADE), 1)
    return np.asarray(cv2.multiply(image, cv2.merge([lit] * 3), dtype=cv2.CV_8U))
