"""The paper's two semantic steps, for people found by any method."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from mvdet.detections import Array, Detections
from mvdet.footage import Shot
from mvdet.footage.recording import Recording
from mvdet.footage.selection import spread
from mvdet.geometry.grid import FloorMask
from mvdet.refinement.background import BackgroundMasks
from mvdet.refinement.backprojection import BackProjection
from mvdet.refinement.floor import automatic_floor, read_floor
from mvdet.refinement.segmenters import HubSegmenter, LabelImages, Segmenter, class_indices
from mvdet.refinement.settings import RefineSettings
from mvdet.scene import Scene

log = logging.getLogger(__name__)

_FLOOR_CELL = 0.1
"""Metres, of the floor mask: finer than a position's own error."""
_LIVE_STEP = 5
"""Between the frames that are sampled from a stream, so that people have moved."""


class Refiner:
    def __init__(self, scene: Scene, settings: RefineSettings, device: str) -> None:
        self.scene = scene
        self.settings = settings
        self.device = device
        self.floor = self._find_floor()
        self.fit = BackProjection(scene.site, settings.fit) if settings.backproject else None
        self.mask = self._masks() if settings.backproject else None

    @cached_property
    def _segmenter(self) -> Segmenter:
        if self.settings.label_images:
            return LabelImages(Path(self.settings.label_images).expanduser(), self.scene.rig)
        return HubSegmenter(self.settings.segmenter, self.device)

    def _samples(self) -> Iterator[Shot]:
        footage = self.scene.footage
        count = self.settings.frames
        if isinstance(footage, Recording):
            return footage.shots(spread(footage.numbers, count))
        return islice(footage.shots(footage.select(step=_LIVE_STEP)), count)

    def _find_floor(self) -> FloorMask | None:
        settings = self.settings
        grid = self.scene.site.regrid(_FLOOR_CELL)
        if settings.filter is False:
            return None
        if settings.area:
            return read_floor(Path(settings.area).expanduser(), grid)
        if (
            settings.filter == "auto"
            and settings.masks == "background"
            and not settings.label_images
        ):
            log.info("no floor filter: it needs refine.area, or a segmenter (refine.filter=true)")
            return None
        return automatic_floor(
            self.scene.rig, grid, self._samples(), self._segmenter, settings.ground
        )

    def _masks(self) -> Callable[[int, int, Array], Array]:
        if self.settings.masks == "background":
            return BackgroundMasks(len(self.scene.rig), self._samples())
        person = class_indices(self._segmenter.classes, self.settings.person)
        return lambda view, number, image: np.isin(self._segmenter(view, number, image), person)

    def catch_up(self, numbers: Iterable[int]) -> None:
        """Background masks learn from each frame, so a resumed run shows them the earlier ones."""
        if isinstance(self.mask, BackgroundMasks):
            for shot in self.scene.footage.shots(numbers):
                for view, image in enumerate(shot.images):
                    if image is not None:
                        self.mask(view, shot.own_number(view), image)

    def backproject(self, shot: Shot, people: Detections) -> Detections:
        if self.fit is None or self.mask is None:
            return people
        images = enumerate(shot.images)
        return self.fit(
            people, [None if i is None else self.mask(v, shot.own_number(v), i) for v, i in images]
        )
