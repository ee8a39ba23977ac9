"""Pictures in which a wrong calibration is plain to see."""

from collections.abc import Sequence

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.person import PERSON_HEIGHT
from mvdet.plots.drawing import INK, LINE, PAPER, Name, grid_step, label, write_names
from mvdet.plots.floor import CAPTION, FloorMap, FloorPlan, grid_lines
from mvdet.plots.views import draw_shapes, stroke
from mvdet.scene import Scene

_ANGLES = np.linspace(0, 2 * np.pi, 17)
_FIGURE = [
    np.column_stack([0.1 * np.cos(_ANGLES), 1.63 + 0.12 * np.sin(_ANGLES)]),
    np.array([[-0.15, 0], [0, 0.9], [0.15, 0]]),
    np.array([[0, 0.9], [0, 1.51]]),
    np.array([[-0.26, 0.85], [-0.2, 1.42], [0.2, 1.42], [0.26, 0.85]]),
]
"""Strokes of a figure of PERSON_HEIGHT, as metres sideways and up."""


def draw_calibration(camera: Camera, scene: Scene, picture: Array | None) -> Array:
    """One view with a metre grid, the scene's shapes, and figures standing on the floor."""
    site = scene.site
    zoom = 1280 / max(camera.size)
    camera = camera.resized((round(camera.size[0] * zoom), round(camera.size[1] * zoom)))
    image = camera.blank(
        cv2.resize(np.zeros((9, 9, 3), np.uint8) if picture is None else picture, camera.size)
    )
    step = grid_step(max(site.grid.extent))
    for line in grid_lines(site.grid, step, 200):
        stroke(image, camera, lift(line), (60, 230, 160), 1)
    names = draw_shapes(image, camera, FloorPlan.of(scene), 2)
    places = site.grid.coarse(16).centres
    for xy in places[site.contains(places)]:
        bearing = np.arctan2(*(xy - camera.centre[:2])[::-1])
        aside = np.array([-np.sin(bearing), np.cos(bearing)])
        for limb in _FIGURE:
            stroke(image, camera, lift(xy + limb[:, :1] * aside, limb[:, 1]), LINE, 2)
        foot, shown = camera.project(lift(xy))
        if shown:
            names.append(Name(f"{xy[0]:.1f}, {xy[1]:.1f}", foot + np.array([0, 14]), LINE))
    write_names(image, names, CAPTION)
    caption = f"{camera.name}   grid: {step:g} m   figures: {PERSON_HEIGHT} m"
    label(image, caption, np.zeros(2), INK, PAPER)
    return image


def draw_floor_views(scene: Scene, images: Sequence[Array | None]) -> Array:
    """All views laid on the floor and averaged. Its marks are sharp only if the cameras agree."""
    site = scene.site
    floor = FloorMap(site.rig, FloorPlan.of(scene), (1000, 1000))
    points = lift(floor.positions())
    image = floor.blank()
    total = np.zeros(image.shape)
    count = np.zeros(image.shape[:2])
    for camera, picture in zip(site.rig, images, strict=True):
        if picture is not None:
            pixels, seen = camera.for_picture(picture).project(points)
            seen &= site.grid.contains(points[..., :2])
            u, v = np.moveaxis(pixels * seen[..., None], -1, 0).astype(np.float32)
            total += cv2.remap(picture, u, v, cv2.INTER_LINEAR) * seen[..., None]
            count += seen
    views = (total / np.maximum(count, 1)[..., None]).astype(np.uint8)
    floor.add_plan(views)
    image[count > 0] = views[count > 0]
    return floor.add_shapes_and_cameras(image)
