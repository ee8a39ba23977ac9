"""The paper's two semantic steps, for people found by any method."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from mvdet.detections import Array, Detections
from mvdet.footage import Shot
from mvdet.footage.recording import Recording
from mvdet.geometry.grid import FloorMask
from mvdet.scene import Scene
from mvdet.selection import spread
from mvdet.semantic.area import automatic_area, read_area
from mvdet.semantic.background import BackgroundMasks
from mvdet.semantic.backprojection import BackProjection, BackProjectionOptions
from mvdet.semantic.segmenters import HubSegmenter, LabelImages, Segmenter, class_indices
from mvdet.settings import Settings

log = logging.getLogger(__name__)


class RefineOptions(Settings):
    """conf/refine/semantic.yaml describes each key."""

    filter: bool | Literal["auto"]
    backproject: bool
    masks: Literal["segmenter", "background"]
    segmenter: str
    label_images: str | None
    area: str | None
    frames: PositiveInt
    ground: list[str]
    person: list[str]
    fit: BackProjectionOptions


class Refiner:
    def __init__(self, scene: Scene, options: RefineOptions, device: str) -> None:
        self.scene, self.options, self.device = scene, options, device
        self.area = self._area()
        self.fit = BackProjection(scene.site, options.fit) if options.backproject else None
        self.mask = self._masks() if options.backproject else None

    @cached_property
    def _segmenter(self) -> Segmenter:
        if self.options.label_images:
            return LabelImages(Path(self.options.label_images).expanduser(), self.scene.rig)
        return HubSegmenter(self.options.segmenter, self.device)

    def _samples(self) -> Iterator[Shot]:
        footage, count = self.scene.footage, self.options.frames
        if isinstance(footage, Recording):
            return footage.shots(spread(footage.numbers, count))
        return islice(footage.shots(footage.select(step=5)), count)

    def _area(self) -> FloorMask | None:
        options, grid = self.options, self.scene.site.regrid(0.1)
        if options.filter is False:
            return None
        if options.area:
            return read_area(Path(options.area).expanduser(), grid)
        if options.filter == "auto" and options.masks == "background" and not options.label_images:
            log.info("no floor filter: it needs refine.area, or a segmenter (refine.filter=true)")
            return None
        return automatic_area(
            self.scene.rig, grid, self._samples(), self._segmenter, options.ground
        )

    def _masks(self) -> Callable[[int, int, Array], Array]:
        if self.options.masks == "background":
            return BackgroundMasks(len(self.scene.rig), self._samples())
        person = class_indices(self._segmenter.classes, self.options.person)
        return lambda view, number, image: np.isin(self._segmenter(view, number, image), person)

    def allows(self, xy: Array) -> Array:
        return np.ones(len(xy), bool) if self.area is None else self.area.contains(xy)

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
