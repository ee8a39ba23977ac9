"""Which floor a rig can watch, and the cheap checks that a calibration makes sense."""

from dataclasses import replace

import numpy as np

from mvdet.detections import Array
from mvdet.errors import RigError
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.grid import FloorMask, Grid
from mvdet.geometry.person import PERSON_HEIGHT
from mvdet.geometry.rig import Rig

LARGE_ENOUGH = 1 / 12
"""A person's height as a share of the image's shorter side, for the default area."""
LOWEST = 0.3
HIGHEST = 100.0
"""Metres above the floor at which a camera can plausibly be."""
_SEARCHED_CELLS = 60_000
"""Around each camera, to find the floor that it shows."""
_MASK_CELL = 0.25
"""Metres, of the default area: half a body."""
_OTHER_UNIT = 40
"""A camera that is so many times higher than the lowest is in centimetres, not on a mast."""
_LEVEL = 0.05
_OBLIQUE = 0.1
"""Sines: an inverted pose is level the other way round, which shows only in an oblique one."""
_CLEARLY_MORE = 1.2
"""Times the floor that the inverse must see."""


def views_per_cell(rig: Rig, grid: Grid) -> Array:
    return Cylinders.project(rig, grid.centres).visible.sum(axis=1).reshape(grid.shape)


def _watched(camera: Camera, xy: Array) -> Array:
    size = Cylinders.project([camera], xy).apparent_height[:, 0]
    return camera.project(lift(xy))[1] & (size >= LARGE_ENOUGH * min(camera.size))


def default_area(rig: Rig) -> FloorMask:
    """The floor on which some camera shows a person, feet included, large enough."""
    found = []
    for camera in rig:
        reach = 2 * camera.K[0, 0] * PERSON_HEIGHT / (LARGE_ENOUGH * min(camera.size))
        around = (
            Grid((-reach, reach), (-reach, reach)).coarse(_SEARCHED_CELLS).centres
            + camera.centre[:2]
        )
        found.append(around[_watched(camera, around)])
        if not len(found[-1]):
            raise RigError(
                f"camera '{camera.name}' shows no floor on which a person would be large enough. "
                "Is its pose inverted? R and t must take world points to the camera's frame. "
                "If people really are that small, give an `area`"
            )
    points = np.concatenate(found)
    low, high = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    grid = Grid((low[0], high[0]), (low[1], high[1]), cell=_MASK_CELL)
    mask = np.any([_watched(camera, grid.centres) for camera in rig], axis=0)
    return FloorMask(grid, mask.reshape(grid.shape))


def _likely_unit(height: float) -> str:
    if height > 1000:
        return "mm"
    return "cm" if height > HIGHEST else "m"


def check_heights(rig: Rig) -> None:
    """Refuse cameras at heights that only a wrong unit or a wrong pose can explain."""
    heights = np.array([camera.centre[2] for camera in rig])
    plausible = (np.abs(heights) >= LOWEST) & (np.abs(heights) <= HIGHEST)
    usual = np.abs(heights[plausible]).min() if plausible.any() else None
    for camera, height, fine in zip(rig, heights, plausible, strict=True):
        where = f"camera '{camera.name}' would be {abs(height):,.4g} m from the floor"
        if usual is None:
            unit = _likely_unit(abs(height))
            raise RigError(
                f"{where}. Is the calibration in {unit}? Then write `units: {unit}`. "
                "Otherwise the floor is not at Z = 0, or the pose is inverted"
            )
        if not fine or abs(height) > _OTHER_UNIT * usual:
            raise RigError(
                f"{where}, while another is at {usual:.3g} m. Is its calibration in another unit "
                "(cm or mm), or its pose inverted? A camera may have `units` of its own"
            )
        if height < 0:
            raise RigError(
                f"{where}, on the other side of it than the rest. Is its pose inverted? "
                "R and t must take world points to the camera's frame"
            )


def _is_inverted(camera: Camera, grid: Grid) -> bool:
    """An inverted pose may see some of the area by chance, but it then has a telling roll."""
    if abs(camera.R[2, 0]) > _LEVEL or np.abs(camera.R[:2, 2]).min() < _OBLIQUE:
        return False
    inverse = replace(camera, R=camera.R.T, centre=-camera.R @ camera.centre)
    own, other = Cylinders.project([camera, inverse], grid.coarse().centres).visible.sum(axis=0)
    return bool(inverse.centre[2] > 0 and other > _CLEARLY_MORE * own)


def check_coverage(rig: Rig, grid: Grid) -> None:
    """Refuse an area that nobody sees, and a camera that sees none of it."""
    visible = Cylinders.project(rig, grid.coarse().centres).visible
    if not visible.any():
        places = ", ".join(f"'{c.name}' ({c.centre[0]:.1f}, {c.centre[1]:.1f})" for c in rig)
        raise RigError(
            f"no camera sees the area x={list(grid.x)}, y={list(grid.y)}. It is in metres, along "
            f"the calibration's axes; the cameras stand at {places}"
        )
    for camera, seen in zip(rig, visible.sum(axis=0), strict=True):
        if not seen:
            raise RigError(
                f"camera '{camera.name}' sees none of the area. Is its pose inverted? R and t must "
                "take world points to the camera's frame"
            )
        if _is_inverted(camera, grid):
            raise RigError(
                f"camera '{camera.name}' is rolled to an odd angle, but would be level and see "
                "more of the area if its pose were inverted. Add `pose: camera_to_world` to it"
            )
