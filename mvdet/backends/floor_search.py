"""The fast model's head over a floor, with little work spent where it is plainly empty."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from scipy.special import logit

from mvdet.detections import Array
from mvdet.geometry.cylinders import Cylinders
from mvdet.models.geometry import ModelGeometry
from mvdet.models.taps import CHUNK, MapLayout, Taps

_WORTH_SEARCHING = 4000
"""Cells. On a smaller floor, the second pass costs as much as the first one saves."""
_SPACING = 0.4
"""Metres between the cells of the first pass, at most. A person's peak is wider than that."""
_WORTH_A_LOOK = logit(0.05)
"""The lowest threshold that is ever tried."""
_AROUND = np.ones((9, 9), np.uint8)
"""Cells that are scored around such a place: all that a peak there and its position depend on."""


class Chunk(NamedTuple):
    taps: Taps
    visible: Array
    """(cells, views)"""


Classify: TypeAlias = Callable[[list[Chunk]], tuple[Array, Array]]
"""To each cell's logit and last hidden layer."""
Smooth: TypeAlias = Callable[[Array, Array], Array]
"""From those, over the whole grid, to the logits once each cell has seen its neighbours."""


class FloorSearch:
    """A lattice of cells stands for the floor. Then every cell is scored where someone may be.

    It goes by the network's scores alone, so it saves as much where every pixel changes.
    """

    def __init__(
        self,
        geometry: ModelGeometry,
        layout: MapLayout,
        cylinders: Cylinders,
        image: Array,
        every_cell: bool,
    ) -> None:
        grid = geometry.padded_grid
        self._shape = grid.shape
        self._visible = visible = np.ascontiguousarray(cylinders.visible)
        self._blind = ~np.asarray(visible.any(axis=1))
        self._taps = layout.taps(
            cylinders, np.broadcast_to(image, visible.shape), geometry.canvas.size
        )
        self._pair = (visible.cumsum() - 1).reshape(visible.shape)
        is_searched = grid.cells >= _WORTH_SEARCHING and not every_cell
        step = max(1, int(_SPACING / grid.cell + 1e-6)) if is_searched else 1
        rows, columns = (
            (np.arange(side) // step * step + step // 2).clip(max=side - 1) for side in grid.shape
        )
        stand_ins = (rows[:, None] * grid.shape[1] + columns).ravel()
        # A blind cell cannot stand for one that is seen.
        stand_ins = np.where(self._blind[stand_ins] & ~self._blind, range(grid.cells), stand_ins)
        lattice, self._stand_in = np.unique(stand_ins, return_inverse=True)
        self._lattice = self._chunks(lattice)
        self._is_open = ~self._blind
        self._is_open[lattice] = False

    def _chunks(self, cells: Array) -> list[Chunk]:
        step = max(1, CHUNK // self._visible.shape[1])
        chunks = []
        for part in np.split(cells, range(step, len(cells), step)):
            visible = self._visible[part]
            pairs = self._pair[part][visible]
            rows, weight = (array.take(pairs, axis=0) for array in self._taps[:2])
            offsets = np.append(0, visible.cumsum() * rows.shape[1]).astype(np.int32)
            chunks.append(Chunk(Taps(rows, weight, offsets), visible))
        return chunks

    def _map(self, smooth: Smooth, logits: Array, hidden: Array) -> Array:
        return np.where(self._blind, -np.inf, smooth(logits, hidden)).reshape(self._shape)

    def __call__(self, classify: Classify, smooth: Smooth) -> Array:
        logits, hidden = (part.take(self._stand_in, axis=0) for part in classify(self._lattice))
        rough = self._map(smooth, logits, hidden)
        if not self._is_open.any():
            return rough
        is_wanted = cv2.dilate((rough > _WORTH_A_LOOK).view(np.uint8), _AROUND).ravel() > 0
        cells = np.flatnonzero(is_wanted & self._is_open)
        if not len(cells):
            return rough
        logits[cells], hidden[cells] = classify(self._chunks(cells))
        return self._map(smooth, logits, hidden)
