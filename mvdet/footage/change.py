"""Whether anything has happened between two pictures of one camera."""

import cv2
import numpy as np

from mvdet.detections import Array

_THUMBNAIL = (96, 72)
"""Pixels. Noise averages out, and a person of a twentieth of the picture still fills a few."""
_CHANGED = 12
"""Levels of 255, in any colour: more than compression leaves in a thumbnail."""
_STRAY_PIXELS = 1
"""Up to so many may change in a picture that counts as the same."""


def thumbnail(image: Array) -> Array:
    return cv2.resize(image, _THUMBNAIL, interpolation=cv2.INTER_AREA)


def differ(first: Array, second: Array) -> bool:
    """Of two thumbnails."""
    return int(np.sum(cv2.absdiff(first, second).max(axis=-1) > _CHANGED)) > _STRAY_PIXELS
