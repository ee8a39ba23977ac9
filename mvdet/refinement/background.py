"""Person masks with no model: whatever differs from the usual look of a fixed view."""

from collections.abc import Iterable

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.footage import Shot
from mvdet.geometry.camera import size_of

_WIDEST = 960
"""Pixels. Wider pictures cost time, and the fit shrinks their masks anyway."""
_LEARNING_RATE = 0.002
"""Per frame: slow, so that someone who stands still does not fade at once."""
_LEAST_CHANGE = 36
"""Squared standard deviations. OpenCV's own 16 takes compression noise for people."""
_SHADOW = 0.7
"""The share of its brightness that shadowed floor keeps. Any lower, dark clothes are lost."""
_EXPOSURE_STRIDE = 8
"""Pixels between those that are compared, to tell a change of exposure."""


def _sparse(image: Array) -> Array:
    return image[::_EXPOSURE_STRIDE, ::_EXPOSURE_STRIDE].reshape(-1, 3) + 1.0


def _small(image: Array) -> Array:
    zoom = min(1, _WIDEST / image.shape[1])
    return cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)


class BackgroundMasks:
    def __init__(self, views: int, samples: Iterable[Shot]) -> None:
        """The median of `samples` is the first background, so people in frame 0 are found too."""
        self.models = [
            cv2.createBackgroundSubtractorMOG2(varThreshold=_LEAST_CHANGE) for _ in range(views)
        ]
        seen: list[list[Array]] = [[] for _ in range(views)]
        for shot in samples:
            for pictures, image in zip(seen, shot.images, strict=True):
                if image is not None:
                    pictures.append(_small(image))
        self._usual: dict[int, Array] = {}
        for view, (model, pictures) in enumerate(zip(self.models, seen, strict=True)):
            model.setShadowThreshold(_SHADOW)
            if pictures:
                background = np.median(pictures, axis=0).astype(np.uint8)
                model.apply(background, learningRate=1)
                self._usual[view] = _sparse(background)

    def _as_usually_exposed(self, view: int, image: Array) -> Array:
        """A camera opens up when someone dark comes near, and the whole picture would differ."""
        sparse = _sparse(image)
        gain = np.median(self._usual.setdefault(view, sparse) / sparse, axis=0)
        return cv2.transform(image, np.diag(gain))

    def __call__(self, view: int, number: int, image: Array) -> Array:
        picture = self._as_usually_exposed(view, _small(image))
        marks = self.models[view].apply(picture, learningRate=_LEARNING_RATE)
        mask = (marks == 255).view(np.uint8)  # Shadows are marked 127.
        mask = cv2.morphologyEx(cv2.medianBlur(mask, 3), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        return cv2.resize(mask, size_of(image), interpolation=cv2.INTER_NEAREST_EXACT) > 0
