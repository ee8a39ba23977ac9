"""One training step's inputs: a part of each view, changed at random."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mvdet.detections import Array
from mvdet.geometry.camera import lift
from mvdet.geometry.cylinders import Cylinders
from mvdet.models.geometry import ModelGeometry
from mvdet.training.data.augment import random_affine, recolour
from mvdet.training.data.lighting import at_dusk, in_shadows
from mvdet.training.data.occlusion import paint_occluders
from mvdet.training.settings import Augmentation

_PART = (384, 256)
"""Pixels: the most of a view that one step trains on. That is about 9 m of floor across, so a
large site gets many small steps near people, and not a few that are mostly of empty floor."""
_WORTH_CUTTING = 1.5
"""A view is left whole unless it has so many times a part's pixels."""
_PAST_THE_FRAME = 1.15
"""Half pictures from the middle. A person whose waist is further out has little left to show."""
_OCCLUDER_HEIGHTS = (0.5, 2)
"""Metres, from a bench to a pillar that hides a whole person."""


class Shown(NamedTuple):
    images: list[Array | None]
    """None for a view that is not used."""
    true: Array
    """(V, 3, 3), from the network's usual input to these images."""
    believed: Array
    """The same, as a calibration that is slightly off would have it."""


class Views:
    def __init__(self, geometry: ModelGeometry, augment: Augmentation) -> None:
        self._rig = geometry.site.rig
        self._augment = augment
        self._whole = np.array(geometry.canvas.size)
        part = np.minimum(self._whole, _PART)
        self.is_cut = bool(self._whole.prod() > _WORTH_CUTTING * part.prod())
        width, height = (part if self.is_cut else self._whole).tolist()
        self.size = width, height
        self._canvas = replace(geometry.canvas, size=self.size)

    def draw(
        self,
        rng: Generator,
        picture: Callable[[int], Array],
        used: Array,
        cells: tuple[Array, Cylinders],
        focus: Array,
        backgrounds: list[Array],
    ) -> Shown:
        """`used` masks the views. Each shows those of the `cells` that lie around `focus`."""
        augment = self._augment
        places, cylinders = cells
        changes = [random_affine(rng, self.size, augment) for _ in self._rig]
        true = np.stack(changes) @ self._cuts(np.linalg.norm(places - focus, axis=1), cylinders)
        occluders = self._occluders(rng, places).warped(true @ self._canvas.affines)
        is_dusk = rng.random() < augment.dusk
        has_shadows = rng.random() < augment.shadows
        images: list[Array | None] = [None] * len(self._rig)
        for view in np.flatnonzero(used).tolist():
            image = self._canvas.draw(view, picture(view), true[view])
            paint_occluders(rng, image, occluders[:, view], backgrounds)
            image = in_shadows(rng, image) if has_shadows else image
            image = recolour(rng, image, augment.colour)
            images[view] = at_dusk(rng, image) if is_dusk else image
        return Shown(images, true, self._miscalibrated(rng, true, focus))

    def place(self, cylinders: Cylinders, shown: Shown) -> Cylinders:
        """From the network's usual input into the images."""
        waist = ((cylinders.foot + cylinders.head) / 2).clip(0, self._whole)
        waist = replace(cylinders, foot=waist).warped(shown.believed).foot
        is_framed = (np.abs(2 * waist / self.size - 1) < _PAST_THE_FRAME).all(axis=-1)
        is_used = [image is not None for image in shown.images]
        moved = cylinders.warped(shown.believed)
        return replace(moved, visible=moved.visible & is_framed & is_used)

    def _cuts(self, distances: Array, cylinders: Cylinders) -> Array:
        """(V, 3, 3) shifts that put each view's nearest cell to the focus in the part's middle."""
        views = np.arange(len(self._rig))
        nearest = np.where(cylinders.visible, distances[:, None], np.inf).argmin(axis=0)
        waists = (cylinders.foot[nearest, views] + cylinders.head[nearest, views]) / 2
        shifts = np.tile(np.eye(3), (len(views), 1, 1))
        shifts[:, :2, 2] = -(waists - np.divide(self.size, 2)).clip(0, self._whole - self.size)
        return shifts

    def _miscalibrated(self, rng: Generator, affines: Array, focus: Array) -> Array:
        """The cylinders shift and the picture does not, as when a camera has been turned."""
        distances = np.linalg.norm([camera.centre - lift(focus) for camera in self._rig], axis=1)
        radians = np.radians(self._augment.calibration_noise)
        radians = np.minimum(radians, self._augment.calibration_metres / distances) * rng.random()
        believed = affines.copy()
        believed[:, :2, 2] += rng.normal(
            0, (radians * self._canvas.focals)[:, None], (len(radians), 2)
        )
        return believed

    def _occluders(self, rng: Generator, places: Array) -> Cylinders:
        """They stand in 3D, so that each hides the right people in every view."""
        count = rng.integers(self._augment.occluders + 1)
        heights = rng.uniform(*_OCCLUDER_HEIGHTS, count)
        return Cylinders.project(self._rig, rng.choice(places, count), heights)
