"""Where the page is to draw things, on the map and in each camera's picture."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.geometry.camera import Camera, Size, lift
from mvdet.geometry.grid import Grid
from mvdet.geometry.polygons import along
from mvdet.geometry.similarity import Similarity
from mvdet.plots.drawing import AREA, LINE, ZONE, grid_step
from mvdet.plots.floor import FloorPlan, Shape, grid_lines
from mvdet.plots.views import name_place
from mvdet.scene import Scene
from mvdet.scene.plan import placement_of, to_floor
from mvdet.scene.schema import grid_over
from mvdet.scene.site import UncalibratedSite
from mvdet.service.drawing import Drawing

_BLANK = np.array([[0.0, 0.0], [10.0, 10.0]])
"""Metres that the map shows of a site with no plan and no calibration."""
_KINDS = {AREA: "area", ZONE: "zone", LINE: "line"}
_PATH_POINTS = 60
"""Enough for a lens's bend at the size of a screen."""
_LEAST_SPREAD = 1.0
"""Metres between the points that lay a plan on the floor."""


def posed_cameras(scene: Scene) -> dict[str, Camera]:
    site = scene.site
    names = site.posed if isinstance(site, UncalibratedSite) else site.rig.names
    return {camera.name: camera for camera in site.cameras if camera.name in names}


def _area(scene: Scene, drawing: Drawing) -> Array | None:
    if isinstance(drawing.area, list):
        return np.array(drawing.area)
    if drawing.area:
        return grid_over(drawing.area).corners
    return None if isinstance(scene.site, UncalibratedSite) else scene.site.grid.corners


def _traced(camera: Camera, paths: Iterable[Array]) -> list[Any]:
    return [piece.round(1).tolist() for path in paths for piece in camera.trace(lift(path))]


def _shapes(drawing: Drawing, area: Array | None) -> list[Shape]:
    zones = {name: np.array(corners) for name, corners in drawing.zones.items()}
    lines = {name: np.array(line.ends) for name, line in drawing.lines.items()}
    return FloorPlan("", Grid.around(_BLANK), zones=zones, lines=lines, polygon=area).shapes


def _outline(camera: Camera, shape: Shape) -> dict[str, Any]:
    anchor = name_place(camera, shape)
    return {
        "kind": _KINDS[shape.colour],
        "name": shape.name,
        "pieces": _traced(camera, [along(shape.corners, not shape.is_line, _PATH_POINTS)]),
        "anchor": None if anchor is None else anchor.tolist(),
    }


def _view(
    camera: Camera, drawing: Drawing, shapes: list[Shape], grid: list[Array], sketch: Array
) -> dict[str, Any]:
    outlines = [_outline(camera, shape) for shape in shapes]
    if len(sketch):
        pieces = _traced(camera, [along(sketch, False, _PATH_POINTS)])
        outlines.append({"kind": "sketch", "pieces": pieces})
    corners, is_near = camera.project(lift(sketch), margin=max(camera.size))
    own = drawing.cameras.get(camera.name)
    ignored = [camera.to_floor(np.array(polygon)) for polygon in own.ignore] if own else []
    return {
        "place": camera.centre[:2].tolist(),
        "ahead": camera.R[2, :2].tolist(),
        "grid": _traced(camera, grid),
        "shapes": outlines,
        "sketch": corners[is_near].round(1).tolist(),
        "shows_sketch": bool(is_near.all() and camera.contains(corners).any()),
        "ignored_floor": [xy.tolist() for xy, on_floor in ignored if on_floor.all()],
    }


def preview(scene: Scene, drawing: Drawing, plan: Size | None, sketch: Array) -> dict[str, Any]:
    """`plan` is the size of its picture, and `sketch` the (N, 2) corners of an unfinished shape."""
    area = _area(scene, drawing)
    shown = [] if area is None else [area]
    matrix = None
    if drawing.plan and plan:
        motion = to_floor(drawing.plan)
        origin, right, down = motion(np.array([[0, 0], [1, 0], [0, 1]]) - 0.5)
        matrix = [*(right - origin), *(down - origin), *origin]
        shown.append(motion(np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * plan))
    corners = np.vstack(shown or [_BLANK])
    posed = posed_cameras(scene)
    shapes = _shapes(drawing, area)
    grid = []
    if area is not None:
        around = Grid.around(area)
        grid = grid_lines(around, grid_step(max(around.extent)), _PATH_POINTS)
    return {
        "anchors": {shape.name: shape.anchor.tolist() for shape in shapes if shape.colour == ZONE},
        "bounds": [corners.min(axis=0).tolist(), corners.max(axis=0).tolist()],
        "area": None if area is None else area.tolist(),
        "plan": matrix and {"matrix": matrix, "size": plan},
        "views": {name: _view(c, drawing, shapes, grid, sketch) for name, c in posed.items()},
    }


def floor_under(scene: Scene, name: str, pixels: Array) -> Array:
    camera = posed_cameras(scene).get(name)
    if camera is None:
        raise InputError(f"camera '{name}' is not calibrated yet, so draw on the map instead")
    xy, on_floor = camera.to_floor(pixels)
    if not on_floor.all():
        raise InputError(f"that pixel of camera '{name}' is above the horizon, not on the floor")
    return xy


def with_plan_laid(scene: Scene, drawing: Drawing) -> Drawing:
    """The plan, and the points on it, moved to where the calibrated cameras see those points."""
    posed = posed_cameras(scene)
    tables = {n: np.array(c.points) for n, c in drawing.cameras.items() if c.points and n in posed}
    if not drawing.plan or not tables:
        raise InputError("load a plan, and match two or more points on it with a calibrated camera")
    on_plan = np.vstack(list(tables.values()))[:, 2:]
    seen = np.vstack([floor_under(scene, name, table[:, :2]) for name, table in tables.items()])
    if np.ptp(seen, axis=0).max() < _LEAST_SPREAD or not np.ptp(on_plan, axis=0).any():
        raise InputError(f"match two points that are {_LEAST_SPREAD:g} m or more apart")
    to_pixels = to_floor(drawing.plan).inverse
    is_right_handed = bool(np.linalg.det(next(iter(posed.values())).R) > 0)
    placement = placement_of(Similarity.between(to_pixels(on_plan), seen, is_right_handed))
    cameras = {}
    for name, camera in drawing.cameras.items():
        table = np.reshape(camera.points, (-1, 4))
        table[:, 2:] = to_floor(placement)(to_pixels(table[:, 2:])).round(3)
        cameras[name] = camera.model_copy(update={"points": list(map(tuple, table.tolist()))})
    return drawing.model_copy(update={"plan": placement, "cameras": cameras})
