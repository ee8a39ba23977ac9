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
from mvdet.plots.drawing import grid_step
from mvdet.plots.floor import grid_lines
from mvdet.scene import Scene
from mvdet.scene.plan import placement_of, to_floor
from mvdet.scene.site import UncalibratedSite
from mvdet.service.drawing import Drawing

_BLANK = np.array([[0.0, 0.0], [10.0, 10.0]])
"""Metres that the map shows of a site with no plan and no calibration."""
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
        return Grid(drawing.area.x, drawing.area.y).corners
    return None if isinstance(scene.site, UncalibratedSite) else scene.site.grid.corners


def _traced(camera: Camera, paths: Iterable[Array]) -> list[Any]:
    return [piece.round(1).tolist() for path in paths for piece in camera.trace(lift(path))]


def _outline(camera: Camera, corners: Any, closed: bool) -> dict[str, Any]:
    path = along(np.array(corners), closed, _PATH_POINTS)
    pixels, shown = camera.project(lift(path))
    middle = pixels[shown].mean(axis=0).tolist() if shown.any() else None
    return {"pieces": _traced(camera, [path]), "middle": middle}


def _view(camera: Camera, drawing: Drawing, area: Array | None, sketch: Array) -> dict[str, Any]:
    shapes = [("zone", name, corners) for name, corners in drawing.zones.items()]
    shapes += [("line", name, list(line.ends)) for name, line in drawing.lines.items()]
    grid = []
    if area is not None:
        shapes.insert(0, ("area", "", area.tolist()))
        around = Grid.around(area)
        grid = _traced(camera, grid_lines(around, grid_step(max(around.extent)), _PATH_POINTS))
    if len(sketch):
        shapes.append(("sketch", "", sketch.tolist()))
    corners, is_near = camera.project(lift(sketch), margin=max(camera.size))
    own = drawing.cameras.get(camera.name)
    ignored = [camera.to_floor(np.array(polygon)) for polygon in own.ignore] if own else []
    return {
        "place": camera.centre[:2].tolist(),
        "ahead": camera.R[2, :2].tolist(),
        "grid": grid,
        "shapes": [
            {"kind": kind, "name": name, **_outline(camera, points, kind in ("area", "zone"))}
            for kind, name, points in shapes
        ],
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
    return {
        "bounds": [corners.min(axis=0).tolist(), corners.max(axis=0).tolist()],
        "area": None if area is None else area.tolist(),
        "plan": matrix and {"matrix": matrix, "size": plan},
        "views": {name: _view(camera, drawing, area, sketch) for name, camera in posed.items()},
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
