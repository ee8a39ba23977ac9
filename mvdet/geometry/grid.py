"""The floor, cut into square cells."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError

MAX_CELLS = 4_000_000
_POLYGON_CELLS = 1_000_000
"""Of a polygon's mask. Its edge is then true to 1 cm in a room, and to 10 cm over a hectare."""
_FRACTION_BITS = 4
"""Of the corners that OpenCV is given."""


@dataclass(frozen=True)
class Grid:
    """Cells over a rectangle, in metres. Maps are indexed [row, column], with rows along Y."""

    x: tuple[float, float]
    y: tuple[float, float]
    cell: float = 0.125

    def __post_init__(self) -> None:
        if not np.isfinite([*self.x, *self.y, self.cell]).all() or self.cell <= 0:
            raise InputError(
                "the area and the cell size must be finite, and the cell size positive"
            )
        if min(self.extent) <= 0:
            raise InputError(f"the area must run from low to high, but x={self.x} and y={self.y}")
        if self.cells > MAX_CELLS:
            raise InputError(
                f"an area of {self.extent[0]:g} x {self.extent[1]:g} m at {self.cell:g} m has "
                f"{self.cells:,} cells, and the limit is {MAX_CELLS:,}. The area is in metres, "
                "whatever `units` says; make it smaller, or raise model.cell"
            )

    @classmethod
    def around(cls, xy: Array, cells: int | None = None) -> Self:
        """The smallest that holds (N, 2) positions; in about `cells` cells, if that is given."""
        x, y = zip(xy.min(axis=0).tolist(), xy.max(axis=0).tolist(), strict=True)
        return cls(x, y, float(np.ptp(xy, axis=0).max())).coarse(cells) if cells else cls(x, y)

    @property
    def corners(self) -> Array:
        return np.column_stack([np.repeat(self.x, 2), [*self.y, *self.y[::-1]]])

    @property
    def origin(self) -> Array:
        return np.array([self.x[0], self.y[0]])

    @property
    def extent(self) -> tuple[float, float]:
        return self.x[1] - self.x[0], self.y[1] - self.y[0]

    @property
    def shape(self) -> tuple[int, int]:
        columns, rows = (max(1, math.ceil(side / self.cell - 1e-4)) for side in self.extent)
        return rows, columns

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def centres(self) -> Array:
        """(rows x columns, 2), row by row."""
        return self.position(np.indices(self.shape).reshape(2, -1).T)

    def position(self, index: Array) -> Array:
        """Metres at (..., 2) fractional (row, column) indices."""
        return self.origin + (index[..., ::-1] + 0.5) * self.cell

    def index(self, xy: Array) -> Array:
        """Fractional (row, column) indices of (..., 2) positions."""
        return ((xy - self.origin) / self.cell - 0.5)[..., ::-1]

    def contains(self, xy: Array) -> Array:
        offset = xy - self.origin
        return np.all((offset >= 0) & (offset <= self.extent), axis=-1)

    def histogram(self, xy: Array, weights: Array | None = None) -> Array:
        """A map of (N, 2) positions. One that lies outside counts at the edge."""
        cells = np.rint(self.index(xy)).clip(0, np.subtract(self.shape, 1)).astype(int)
        flat = np.ravel_multi_index(tuple(cells.T), self.shape)
        return np.bincount(flat, weights, self.cells).reshape(self.shape)

    def padded(self, cells: int) -> Self:
        pad = cells * self.cell
        return replace(
            self, x=(self.x[0] - pad, self.x[1] + pad), y=(self.y[0] - pad, self.y[1] + pad)
        )

    def coarse(self, cells: int = 4000) -> Self:
        """The same area in about `cells` cells, for statistics."""
        return replace(self, cell=math.sqrt(math.prod(self.extent) / cells))


@dataclass(frozen=True, eq=False)
class FloorMask:
    """A part of the floor, of any shape."""

    grid: Grid
    mask: Array

    @classmethod
    def of_polygon(cls, corners: Array) -> Self:
        grid = Grid.around(corners, _POLYGON_CELLS)
        mask = np.zeros(grid.shape, np.uint8)
        fine = np.rint(grid.index(corners)[:, ::-1] * 2**_FRACTION_BITS).astype(np.int32)
        cv2.fillPoly(mask, [fine], (1,), shift=_FRACTION_BITS)
        return cls(grid, mask.view(bool))

    def contains(self, xy: Array) -> Array:
        last = np.array(self.grid.shape) - 1
        index = np.clip(np.rint(self.grid.index(xy)), 0, last).astype(int)
        return self.grid.contains(xy) & self.mask[index[..., 0], index[..., 1]]
