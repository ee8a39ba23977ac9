"""Zones, lines and ignored polygons that could only be in the wrong unit."""

import numpy as np

from mvdet.detections import Array
from mvdet.errors import RigError, about
from mvdet.geometry.camera import Camera
from mvdet.geometry.grid import Grid
from mvdet.geometry.polygons import in_polygon, is_flat, points_in
from mvdet.scene.site import Site

_MOST_OVERHANG = 50.0
"""Metres by which a shape may reach past the area; or twice the area's length, if that is more."""
_EDGE = 0.5
"""Metres outside the area at which a line still counts those who leave."""
_SMALLEST_POLYGON = 2
"""Pixels."""


def check_shapes(site: Site, zones: dict[str, Array], lines: dict[str, Array]) -> None:
    grid = site.grid
    for name, zone in zones.items():
        with about(f"zone '{name}'"):
            inside = points_in(zone)
            if is_flat(zone) or not len(inside):
                raise RigError("its corners lie on one line")
            overlaps = grid.contains(inside).any() or in_polygon(site.places(), zone).any()
            _check_place(zone, grid, overlaps)
    margin = grid.padded(int(np.ceil(_EDGE / grid.cell)))
    for name, ends in lines.items():
        with about(f"line '{name}'"):
            if (ends[0] == ends[1]).all():
                raise RigError("it has no length")
            _check_place(ends, grid, margin.contains(np.linspace(ends[0], ends[1], 1000)).any())


def _check_place(shape: Array, grid: Grid, overlaps: np.bool) -> None:
    overhang = np.maximum(grid.origin - shape, shape - grid.origin - grid.extent).max()
    if not overlaps or overhang > max(_MOST_OVERHANG, 2 * max(grid.extent)):
        area = f"x={grid.x[0]:.4g} to {grid.x[1]:.4g}, y={grid.y[0]:.4g} to {grid.y[1]:.4g}"
        raise RigError(
            f"it reaches {overhang:,.4g} m outside the area ({area}). Give it in metres on the "
            "floor, whatever `units` says, and not in pixels"
        )


def check_ignored(camera: Camera) -> None:
    for polygon in camera.ignore:
        low, high = polygon.min(axis=0), polygon.max(axis=0)
        if (
            (high - low).max() < _SMALLEST_POLYGON
            or (low >= camera.size).any()
            or (high <= 0).any()
        ):
            raise RigError(
                f"a polygon in `ignore` covers nothing. Give it in pixels of the "
                f"{camera.size[0]}x{camera.size[1]} frames, not in fractions or metres"
            )
