"""What all back ends share. Each takes one picture per camera to a logit per cell."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import cv2
import numpy as np

from mvdet.backends.floor_search import Chunk, FloorSearch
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
    """Of the views that are up, in the model's order, as the back end wants them."""
    up: tuple[bool, ...]


class Maps(NamedTuple):
    logits: Array
    encoded: Any
    """The feature maps of the views that are `up`, where the sampler has made any."""
    up: tuple[bool, ...]


class Backend:
    """A model bound to one site: the geometry is worked out once, here."""

    most_scorers = 8
    """Threads that score frames side by side. Each holds a frame in memory."""
    layout: MapLayout
    """Of a model that samples maps."""

    def __init__(self, model: ModelCard, geometry: ModelGeometry, every_cell: bool) -> None:
        self.geometry = geometry
        self.order = model.view_order(geometry.site.rig)
        self._every_cell = every_cell
        self._floor_search = lru_cache(maxsize=4)(self._plan_search)
        self._planning = threading.Lock()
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

    def _encode(self, pixels: Any) -> Any:
        """The table of features."""
        raise NotImplementedError

    def _classify(self, encoded: Any, chunks: list[Chunk]) -> tuple[Array, Array]:
        """Each cell's logit and last hidden layer."""
        raise NotImplementedError

    def _smooth(self, logits: Array, hidden: Array) -> Array:
        raise NotImplementedError

    def _moves(self, encoded: Any, lines: Chunk) -> Array:
        raise NotImplementedError

    def _cells(self, up: tuple[bool, ...]) -> Cylinders:
        """As the cameras that are up see them."""
        cylinders = self.geometry.cylinders[:, self.order]
        return replace(cylinders, visible=cylinders.visible & up)

    def _plan_search(self, up: tuple[bool, ...]) -> FloorSearch:
        image = picture_indices(up)
        return FloorSearch(self.geometry, self.layout, self._cells(up), image, self._every_cell)

    def _pixels(self, pictures: dict[int, Array]) -> Any:
        """(views, H, W, 3)"""
        pixels = np.empty((len(pictures), *self.geometry.canvas.size[::-1], 3), np.uint8)
        for slot, (view, image) in zip(pixels, pictures.items(), strict=True):
            self.geometry.canvas.draw(view, image, out=slot)
        return pixels

    def prepare(self, images: Sequence[Array | None]) -> Inputs:
        pictures = {view: image for view in self.order if (image := images[view]) is not None}
        up = tuple(view in pictures for view in self.order)
        return Inputs(self._pixels(pictures) if pictures else None, up)

    def _maps(self, inputs: Inputs) -> Maps:
        """Some camera is up."""
        encoded = self._encode(inputs.pixels)
        with self._planning:  # Else each scorer would make the first plan, in its own memory.
            search = self._floor_search(inputs.up)
        return Maps(search(partial(self._classify, encoded), self._smooth), encoded, inputs.up)

    def run(self, inputs: Inputs) -> Maps:
        if any(inputs.up):
            return self._maps(inputs)
        return Maps(np.full(self.geometry.padded_grid.shape, -np.inf, np.float32), None, inputs.up)

    def box_moves(self, maps: Maps, anchors: Array) -> Array:
        """The box head's (N, V, 5) answers, for anchors that are NaN in views that are down."""
        lines = probes(anchors[:, self.order])
        image = np.broadcast_to(picture_indices(maps.up), lines.visible.shape)
        taps = self.layout.taps(lines, image, self.geometry.canvas.size)
        return self._moves(maps.encoded, Chunk(taps, lines.visible))[:, np.argsort(self.order)]

    def __call__(self, images: Sequence[Array | None]) -> Array:
        return self.run(self.prepare(images)).logits


def picture_indices(up: tuple[bool, ...]) -> Array:
    """Where each view is among the `Inputs`."""
    return np.cumsum(up) - 1
