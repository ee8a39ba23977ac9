"""What all back ends share. Each takes one picture per camera to a logit per cell."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from mvdet.backends.floor_search import FloorSearch
from mvdet.detections import Array
from mvdet.geometry.cylinders import Cylinders
from mvdet.models.anchors import probes
from mvdet.models.card import ModelCard
from mvdet.models.geometry import ModelGeometry
from mvdet.models.taps import MapLayout
from mvdet.runtime.threads import ThreadCount

OPENCV_THREADS = ThreadCount(cv2.getNumThreads, cv2.setNumThreads)


class Inputs(NamedTuple):
    pixels: Any
    """(views that are up, H, W, 3), in the model's order."""
    up: tuple[bool, ...]


class Maps(NamedTuple):
    logits: Array
    encoded: Any
    """The feature maps of the views that are `up`, where the sampler has made any."""
    up: tuple[bool, ...]


class Backend:
    """A model bound to one site: the geometry is worked out once, here."""

    is_cpu = True

    def __init__(self, model: ModelCard, geometry: ModelGeometry, every_cell: bool) -> None:
        self.geometry = geometry
        self.order = model.view_order(geometry.site.rig)
        self._every_cell = every_cell
        self._floor_search = lru_cache(maxsize=4)(self._plan_search)
        self._own = threading.local()

    def borrowed_threads(self) -> AbstractContextManager[int]:
        """How many threads it has in all. While they are borrowed, they may be shared out."""
        return OPENCV_THREADS.borrowed()

    def take_share(self, threads: int) -> None:
        """Let the calling thread use so many."""
        self._own.threads = threads

    @property
    def _threads(self) -> int:
        return getattr(self._own, "threads", None) or OPENCV_THREADS.usual

    def _blank(self, shape: tuple[int, ...]) -> Any:
        return np.empty(shape, np.uint8)

    def _maps(self, inputs: Inputs) -> Maps:
        """Some camera is up."""
        raise NotImplementedError

    def _moves(self, encoded: Any, lines: Cylinders, image: Array) -> Array:
        raise NotImplementedError

    def _cells(self, up: tuple[bool, ...]) -> Cylinders:
        """As the cameras that are up see them."""
        cylinders = self.geometry.cylinders[:, self.order]
        return replace(cylinders, visible=cylinders.visible & up)

    def _plan_search(self, layout: MapLayout, up: tuple[bool, ...]) -> FloorSearch:
        image = picture_indices(up)
        return FloorSearch(self.geometry, layout, self._cells(up), image, self._every_cell)

    def prepare(self, images: Sequence[Array | None]) -> Inputs:
        views = [(view, image) for view in self.order if (image := images[view]) is not None]
        pixels = self._blank((len(views), *self.geometry.canvas.size[::-1], 3))
        for slot, (view, image) in zip(np.asarray(pixels), views, strict=True):
            self.geometry.canvas.draw(view, image, out=slot)
        return Inputs(pixels, tuple(images[view] is not None for view in self.order))

    def run(self, inputs: Inputs) -> Maps:
        if any(inputs.up):
            return self._maps(inputs)
        return Maps(np.full(self.geometry.padded_grid.shape, -np.inf, np.float32), None, inputs.up)

    def box_moves(self, maps: Maps, anchors: Array) -> Array:
        """The box head's (N, V, 5) answers, for anchors that are NaN in views that are down."""
        moves = self._moves(maps.encoded, probes(anchors[:, self.order]), picture_indices(maps.up))
        return moves[:, np.argsort(self.order)]

    def __call__(self, images: Sequence[Array | None]) -> Array:
        return self.run(self.prepare(images)).logits


def picture_indices(up: tuple[bool, ...]) -> Array:
    """Where each view is among the `Inputs`."""
    return np.cumsum(up) - 1
