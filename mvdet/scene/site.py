"""Cameras and their area, with no footage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn, Self

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.geometry.camera import Camera
from mvdet.geometry.coverage import check_coverage, check_heights
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.grid import FloorMask, Grid
from mvdet.geometry.rig import Rig


@dataclass(frozen=True, eq=False)
class Site:
    """Cameras and the floor that they watch. Making one runs the cheap checks on the rig."""

    rig: Rig
    grid: Grid
    floor: FloorMask | None = None
    """The part of the grid that counts, where that is not all of it."""
    cell_boxes: Array | None = None
    """(cells, V, 4): a data set's own rectangles for the cells of `grid`."""
    polygon: Array | None = None
    """The corners of `floor`, where it was given by them."""

    @classmethod
    def within(cls, rig: Rig, polygon: Array) -> Self:
        return cls(rig, Grid.around(polygon), FloorMask.of_polygon(polygon), polygon=polygon)

    def __post_init__(self) -> None:
        check_heights(self.rig)
        check_coverage(self.rig, self.grid)

    @property
    def cameras(self) -> Sequence[Camera]:
        """For their names, sizes and ignored polygons, which need no calibration."""
        return self.rig

    def contains(self, xy: Array) -> Array:
        inside = self.grid.contains(xy)
        return inside if self.floor is None else inside & self.floor.contains(xy)

    def regrid(self, cell: float | None) -> Grid:
        return replace(self.grid, cell=cell or self.grid.cell)

    def cylinders(self, grid: Grid) -> Cylinders:
        if self.cell_boxes is not None and grid == self.grid:
            return Cylinders.from_boxes(self.cell_boxes)
        return Cylinders.project(self.rig, grid.centres)

    def places(self) -> Array:
        """A few thousand positions spread over the floor that counts."""
        xy = self.grid.coarse().centres
        return xy[self.contains(xy)]


class UncalibratedSite(Site):
    """Some cameras have no pose yet. That is a fault once the rig or the area is asked for."""

    def __init__(self, cause: str, cameras: Sequence[Camera], posed: Sequence[str]) -> None:
        """Of `cameras`, only those named in `posed` have a pose."""
        self.cause = cause
        self.posed = posed
        self._cameras = cameras

    def refuse(self) -> NoReturn:
        raise InputError(self.cause)

    rig = grid = property(refuse)  # type: ignore[assignment]

    @property
    def cameras(self) -> Sequence[Camera]:
        return self._cameras

    def __repr__(self) -> str:
        return f"UncalibratedSite({self.cause!r})"
