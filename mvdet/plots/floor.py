"""The floor from above, with X to the right and Y up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.geometry.camera import Size
from mvdet.geometry.grid import FloorMask, Grid
from mvdet.geometry.rig import Rig
from mvdet.plots.drawing import INK, PANEL, PAPER, RULE, grid_step, label, outline, point
from mvdet.scene import Scene


@dataclass(frozen=True)
class FloorPlan:
    """What the charts show of a scene. Scoring a file may have no more of one than this."""

    title: str
    area: Grid
    cameras: Sequence[str] = ()
    zones: Mapping[str, Array] = field(default_factory=dict)
    lines: Mapping[str, Array] = field(default_factory=dict)
    directions: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    caveat: str | None = None

    @classmethod
    def of(cls, scene: Scene) -> Self:
        return cls(
            Path(scene.name).name,
            scene.site.grid,
            scene.rig.names,
            scene.zones,
            scene.lines,
            scene.directions,
            scene.caveat,
        )


class FloorMap:
    def __init__(self, rig: Rig, grid: Grid, size: Size) -> None:
        self.rig = rig
        self.grid = grid
        self.size = size
        self.middle = grid.origin + np.array(grid.extent) / 2
        self.zoom = 0.78 * float(np.divide(size, grid.extent).min()) * np.array([1, -1])

    def pixels(self, xy: Array) -> Array:
        return (xy - self.middle) * self.zoom + np.divide(self.size, 2)

    def positions(self) -> Array:
        """(H, W, 2): the floor under each pixel."""
        pixels = np.moveaxis(np.indices(self.size[::-1], float)[::-1], 0, -1)
        return (pixels - np.divide(self.size, 2)) / self.zoom + self.middle

    def blank(self) -> Array:
        image = np.full((*self.size[::-1], 3), PAPER, np.uint8)
        ends = self.pixels(np.array([self.grid.x, self.grid.y]).T)
        cv2.rectangle(image, point(ends[0]), point(ends[1]), PANEL, cv2.FILLED)
        step = grid_step(max(self.grid.extent))
        for line in grid_lines(self.grid, step, 2):
            outline(image, self.pixels(line), RULE, closed=False)
        label(image, f"grid: {step:g} m", np.array([4, self.size[1] - 4]), (140, 148, 162))
        return image

    def add_cameras(self, image: Array) -> Array:
        """Cameras beyond the picture are drawn at its edge."""
        for camera in self.rig:
            at = np.clip(self.pixels(camera.centre[:2]), 26, np.subtract(self.size, 26))
            ahead = camera.R[2, :2] * [18, -18]
            aside = ahead[::-1] * [0.5, -0.5]
            outline(image, np.stack([at, at + ahead + aside, at + ahead - aside]), INK)
            cv2.circle(image, point(at), 3, INK, cv2.FILLED, cv2.LINE_AA)
            label(image, camera.name, at + np.array([-10, 22 if ahead[1] < 0 else -5]))
        return image


def grid_lines(grid: Grid, step: float, points: int) -> list[Array]:
    """(points, 2) lines across the area, at whole multiples of `step`."""
    xs, ys = (
        np.arange(np.ceil(low / step) * step, high + 1e-6, step) for low, high in (grid.x, grid.y)
    )
    along_y = [np.linspace([x, grid.y[0]], [x, grid.y[1]], points) for x in xs]
    return along_y + [np.linspace([grid.x[0], y], [grid.x[1], y], points) for y in ys]


def draw_floor_mask(rig: Rig, area: FloorMask) -> Array:
    floor = FloorMap(rig, area.grid, (900, 900))
    image = floor.blank()
    image[area.contains(floor.positions())] += np.array([20, 100, 50], np.uint8)
    return floor.add_cameras(image)
