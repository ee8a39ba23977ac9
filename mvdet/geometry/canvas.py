"""How each camera's picture is cut, turned upright and scaled to the network's input."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.geometry.camera import GREY, Camera, Size, resizing, size_of
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.rig import Rig

MAX_PIXELS = 1920 * 1088
"""Of a network's input: full HD, which bounds the time and memory of one view."""
_MOST_GROWTH = 4
"""By which a larger area may take a trained model's input past MAX_PIXELS."""
_STRIDE = 16
"""Pixels, of the backbone's coarsest map. An input's sides are multiples of it."""
_NEARLY_HALF = 1.1
"""A scale within this factor of a half is halved too, which is quicker and hardly blurs."""
_COMMON_LEAN = 0.7
"""The length of people's mean direction from which they lean one way: within about 45 degrees."""


@dataclass(frozen=True, eq=False)
class Canvas:
    """One input size for all views, and each view's map from its own pixels to that input."""

    size: Size
    affines: Array
    """(V, 3, 3)"""
    rig: Rig

    @classmethod
    def fit(cls, rig: Rig, xy: Array, person_height: float, size: Size | None = None) -> Self:
        """Cut each view to where people at `xy` can show.

        Unless `size` is given, it is the one at which a person is typically `person_height`
        pixels tall (the geometric mean over `xy`) in the second best view of that place.
        """
        cylinders = Cylinders.project(rig, xy)
        cuts = [_cut(camera, cylinders[:, view]) for view, camera in enumerate(rig)]
        extents = np.array([extent for _, extent in cuts])
        if size is None:
            unit = np.array([np.exp(np.log(extents[:, 0] / extents[:, 1]).mean()), 1])
            heights = np.sort(cylinders.apparent_height * (unit / extents).min(axis=1), axis=1)
            second = heights[:, max(-2, -len(rig))]
            heights = np.where(second > 0, second, heights[:, -1])
            scale = person_height / np.exp(np.log(heights[heights > 0]).mean())
            scale = min(scale, np.sqrt(MAX_PIXELS / unit[0]))
            width, height = (max(2, round(side / _STRIDE)) * _STRIDE for side in unit * scale)
            size = width, height
        return cls._centred(rig, cuts, (size / extents).min(axis=1), size)

    @classmethod
    def at_scale(cls, rig: Rig, xy: Array, focals: Array, usual: Size) -> Self:
        """Cut as `fit` does, but scale each view to a focal length in the input's pixels.

        The input has the `usual` size if the cuts fill most of it.
        """
        cylinders = Cylinders.project(rig, xy)
        cuts = [_cut(camera, cylinders[:, view]) for view, camera in enumerate(rig)]
        zooms = focals / _focals(rig)
        needed = (np.array([extent for _, extent in cuts]) * zooms[:, None]).max(axis=0)
        if (needed < np.add(usual, 1)).all() and needed.prod() > math.prod(usual) / 2:
            return cls._centred(rig, cuts, zooms, usual)
        width, height = (max(2, math.ceil(side / _STRIDE)) * _STRIDE for side in needed)
        if width * height > _MOST_GROWTH * MAX_PIXELS:
            raise InputError(
                f"at the scale that this model was trained at, the area needs {width}x{height} "
                "pixels of each view. Make the area smaller, or train on the whole of it"
            )
        return cls._centred(rig, cuts, zooms, (width, height))

    @classmethod
    def _centred(cls, rig: Rig, cuts: list[tuple[Array, Array]], zooms: Array, size: Size) -> Self:
        affines = []
        for (affine, extent), zoom in zip(cuts, zooms, strict=True):
            x, y = (size - zoom * extent - 1) / 2
            affines.append(np.array([[zoom, 0, x], [0, zoom, y], [0, 0, 1]]) @ affine)
        return cls(size, np.stack(affines), rig)

    @property
    def focals(self) -> Array:
        """(V,) focal lengths in the input's pixels. They fix how large a person comes out."""
        return _focals(self.rig) * np.linalg.norm(self.affines[:, 0, :2], axis=1)

    def halvings(self, view: int, size: Size) -> int:
        """How often a picture of `size` is halved before bilinear sampling, lest it alias."""
        scale = math.hypot(*self.affines[view, 0, :2]) * self.rig[view].size[0] / size[0]
        return max(0, int(math.log2(_NEARLY_HALF / scale)))

    def affine_from(self, view: int, size: Size) -> Array:
        """The map to the input from a copy of the view's picture at another `size`."""
        return self.affines[view] @ resizing(size, self.rig[view].size)

    def reduce(self, view: int, image: Array) -> Array:
        for _ in range(self.halvings(view, size_of(image))):
            width, height = size_of(image)
            image = cv2.resize(image, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
        return image

    def draw(
        self, view: int, image: Array, then: Array | None = None, out: Array | None = None
    ) -> Array:
        """The network's input for one view, optionally moved by a further 3x3 affine map."""
        image = self.rig[view].blank(self.reduce(view, image))
        affine = self.affine_from(view, size_of(image))
        affine = affine if then is None else then @ affine
        return cv2.warpAffine(image, affine[:2], self.size, out, borderValue=GREY)


def _focals(rig: Rig) -> Array:
    return np.sqrt([camera.K[0, 0] * camera.K[1, 1] for camera in rig])


def quarter_turn(cylinders: Cylinders) -> Array:
    """The 2x2 turn by a multiple of 90 degrees that stands one view's people upright."""
    down = (cylinders.foot - cylinders.head)[cylinders.visible]
    mean = (down / np.maximum(np.linalg.norm(down, axis=1, keepdims=True), 1e-9)).mean(axis=0)
    # Under a ceiling camera people lean every way, and no turn helps.
    if np.linalg.norm(mean) < _COMMON_LEAN:
        return np.eye(2)
    x, y = np.sign(mean) * (np.arange(2) == np.abs(mean).argmax())
    return np.array([[y, -x], [x, y]])


def _cut(camera: Camera, cylinders: Cylinders) -> tuple[Array, Array]:
    """A map that puts the useful part of a view upright at the origin, and that part's extent."""
    low = np.zeros(2)
    high = np.array(camera.size, float)
    turn = np.eye(2)
    if cylinders.visible.any():
        boxes = cylinders.boxes()[cylinders.visible]
        pad = cylinders.width[cylinders.visible, None] / 2
        low = np.maximum(low, (boxes[:, :2] - pad).min(axis=0))
        high = np.minimum(high, (boxes[:, 2:] + pad).max(axis=0))
        turn = quarter_turn(cylinders)
    ends = (np.stack([low, high]) - 0.5) @ turn.T
    affine = np.eye(3)
    affine[:2, :2] = turn
    affine[:2, 2] = -ends.min(axis=0)
    return affine, np.ptp(ends, axis=0)
