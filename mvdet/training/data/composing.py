"""Moments that never were: more people than a frame has, before other scenery."""

import math
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from mvdet.detections import Array, Detections, Labels
from mvdet.footage.selection import spread
from mvdet.geometry.camera import size_of
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.person import PERSON_WIDTH, TALL_HEIGHT
from mvdet.geometry.polygons import pixel_span
from mvdet.geometry.rig import Rig
from mvdet.training.data.occlusion import nearness, paint_texture
from mvdet.training.data.scratch import ScratchFrames
from mvdet.training.settings import Augmentation

_BACKGROUND_FRAMES = 25
"""Whose median shows a view with nobody in it."""
_CROWD_TRIES = 20
"""Frames that are tried, for those whose people stand clear of the first frame's."""
_ADDED_PEOPLE = 3
_MOST_ADDED_FRAMES = 3
"""Where frames have fewer people than the first, several are added, up to the second."""
_MOST_SCENERY = 4
_SCENERY_SIDES = (0.05, 0.5)
"""Patches in one picture, and their shares of its sides: from a crate to a stall."""


class Composer:
    def __init__(
        self, frames: ScratchFrames, labels: Labels, rig: Rig, augment: Augmentation
    ) -> None:
        """The labels come from `with_boxes`."""
        self._frames = frames
        self._labels = labels
        self._rig = rig
        self._augment = augment
        usual = np.mean([len(people) for people in labels.values() if len(people)])
        self._added_frames = min(math.ceil(_ADDED_PEOPLE / usual), _MOST_ADDED_FRAMES)

    @cached_property
    def backgrounds(self) -> dict[int, Array]:
        backgrounds = {}
        for view in range(len(self._rig)):
            shown = [n for n in self._frames.numbers if self._frames.has(view, n)]
            images = [self._frames.read(view, n) for n in spread(shown, _BACKGROUND_FRAMES)]
            if len(images) > 2 and len({image.shape for image in images}) == 1:
                backgrounds[view] = np.median(images, axis=0).astype(np.uint8)
        return backgrounds

    def choose(self, rng: Generator, pool: Sequence[int]) -> tuple[list[int], Detections]:
        """A random frame, at times with others whose people are to be added; and all of those."""
        numbers = [pool[int(rng.integers(len(pool)))]]
        people = self._labels[numbers[0]]
        views = [view for view in range(len(self._rig)) if self._frames.has(view, numbers[0])]
        # An empty frame has little to teach by itself.
        chance = self._augment.crowd if len(people) else math.sqrt(self._augment.crowd)
        if rng.random() >= chance or not set(views) <= set(self.backgrounds):
            return numbers, people
        for other in rng.choice(pool, _CROWD_TRIES).tolist():
            added = self._labels[other]
            is_apart = cdist(people.xy, added.xy).min(initial=np.inf) > PERSON_WIDTH
            if len(added) and is_apart and all(self._frames.has(view, other) for view in views):
                numbers.append(other)
                people += added
                if len(numbers) > self._added_frames:
                    break
        return numbers, people

    def picture(self, rng: Generator, view: int, numbers: list[int]) -> Array:
        """One view of the frames from `choose`. Each person is before or behind the others."""
        picture = self._frames.read(view, numbers[0])
        has_scenery = view in self.backgrounds and rng.random() < self._augment.scenery
        if len(numbers) == 1 and not has_scenery:
            return picture
        first = self._labels[numbers[0]]
        nearest = self._nearness(view, picture, np.vstack([first.xy, first.ignore]))
        if has_scenery:
            scenery = self._with_scenery(rng, picture)
            picture = cv2.copyTo(picture, (nearest > 0).view(np.uint8), scenery)
        for number in numbers[1:]:
            other = self._frames.read(view, number)
            there = self._nearness(view, other, self._labels[number].xy)
            picture = cv2.copyTo(other, (there > nearest).view(np.uint8), picture)
            nearest = np.maximum(nearest, there)
        return picture

    def _nearness(self, view: int, picture: Array, xy: Array) -> Array:
        camera = self._rig[view].resized(size_of(picture))
        people = Cylinders.project([camera], xy, TALL_HEIGHT)[:, 0]
        return nearness(picture, self.backgrounds[view], people)

    def _with_scenery(self, rng: Generator, picture: Array) -> Array:
        changed = picture.copy()
        size = np.array(size_of(picture))
        for _ in range(rng.integers(1, _MOST_SCENERY + 1)):
            sides = rng.uniform(*_SCENERY_SIDES, 2) * size
            corner = rng.random(2) * (size - sides)
            region = changed[pixel_span(np.append(corner, corner + sides))]
            if region.size:
                paint_texture(rng, region, list(self.backgrounds.values()))
        return changed
