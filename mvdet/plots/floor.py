"""The floor from above, with X to the right and Y up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.geometry.camera import Size, every_pixel
from mvdet.geometry.grid import FloorMask, Grid
from mvdet.geometry.polygons import roomiest
from mvdet.geometry.rig import Rig
from mvdet.plots.drawing import (
    AREA,
    INK,
    LINE,
    PANEL,
    PAPER,
    RULE,
    ZONE,
    Colour,
    Name,
    arrow,
    grid_step,
    label,
    outline,
    point,
    write_names,
)
from mvdet.scene import Scene
from mvdet.scene.plan import PlanImage

CAPTION = 22
"""Pixels at the top of a picture that its caption takes."""
_PLAN_STRENGTH = 0.35
"""Against a dark ground, so that people and shapes stand out from a white plan."""
_ARROW = 26
"""Pixels."""


class Shape(NamedTuple):
    name: str
    corners: Array
    colour: Colour
    anchor: Array
    """Where its name goes."""

    @property
    def is_line(self) -> bool:
        return len(self.corners) == 2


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
    polygon: Array | None = None
    image: PlanImage | None = None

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
            scene.site.polygon,
            scene.plan,
        )

    @cached_property
    def shapes(self) -> list[Shape]:
        """An area that is a polygon, which has no name, and then the zones and the lines."""
        zones = self.zones
        return [
            *([] if self.polygon is None else [Shape("", self.polygon, AREA, self.polygon[0])]),
            *(
                Shape(name, zone, ZONE, roomiest(zone, zones.values()))
                for name, zone in zones.items()
            ),
            *(Shape(name, ends, LINE, ends[0]) for name, ends in self.lines.items()),
        ]

    def arrows(self, line: str) -> list[tuple[str, Array]]:
        """The name and the unit vector of each direction in which it is crossed."""
        x, y = np.diff(self.lines[line], axis=0)[0]
        left = np.array([-y, x]) / np.hypot(x, y)
        return list(zip(self.directions[line], (left, -left), strict=True))


class FloorMap:
    def __init__(self, rig: Rig, plan: FloorPlan, size: Size) -> None:
        self.rig = rig
        self.plan = plan
        self.grid = grid = plan.area
        self.size = size
        self.middle = grid.origin + np.array(grid.extent) / 2
        self.zoom = 0.78 * float(np.divide(size, grid.extent).min()) * np.array([1, -1])

    def pixels(self, xy: Array) -> Array:
        return (xy - self.middle) * self.zoom + np.divide(self.size, 2)

    def positions(self) -> Array:
        """(H, W, 2): the floor under each pixel."""
        return (every_pixel(self.size) - np.divide(self.size, 2)) / self.zoom + self.middle

    def blank(self) -> Array:
        image = np.full((*self.size[::-1], 3), PAPER, np.uint8)
        border = self.grid.corners if self.plan.polygon is None else self.plan.polygon
        cv2.fillPoly(image, [np.rint(self.pixels(border)).astype(np.int32)], PANEL)
        step = grid_step(max(self.grid.extent))
        for line in grid_lines(self.grid, step, 2):
            outline(image, self.pixels(line), RULE, closed=False)
        self.add_plan(image)
        label(image, f"grid: {step:g} m", np.array([4, self.size[1] - 4]), (140, 148, 162), PAPER)
        return image

    def add_plan(self, image: Array) -> None:
        if self.plan.image:
            colours, covered = self.plan.image.under(self.positions())
            blend = cv2.addWeighted(image, 1 - _PLAN_STRENGTH, colours, _PLAN_STRENGTH, 0)
            image[covered] = blend[covered]

    def add_shapes_and_cameras(self, image: Array) -> Array:
        write_names(image, self._add_shapes(image) + self._add_cameras(image), CAPTION)
        return image

    def _add_shapes(self, image: Array) -> list[Name]:
        names = []
        for shape in self.plan.shapes:
            corners = self.pixels(shape.corners)
            middle = corners.mean(axis=0)
            outline(image, corners, shape.colour, width=1 + shape.is_line)
            if shape.name:
                names.append(Name(shape.name, self.pixels(shape.anchor), shape.colour))
            for direction, way in self.plan.arrows(shape.name) if shape.is_line else ():
                step = _ARROW * way * [1, -1]
                arrow(image, middle, middle + step, LINE)
                names.append(Name(direction, middle + 1.7 * step, LINE))
        return names

    def _add_cameras(self, image: Array) -> list[Name]:
        """Cameras beyond the picture are drawn at its edge."""
        names = []
        for camera in self.rig:
            at = np.clip(self.pixels(camera.centre[:2]), 44, np.subtract(self.size, 44))
            ahead = camera.R[2, :2] * [18, -18]
            aside = ahead[::-1] * [0.5, -0.5]
            outline(image, np.stack([at, at + ahead + aside, at + ahead - aside]), INK)
            cv2.circle(image, point(at), 3, INK, cv2.FILLED, cv2.LINE_AA)
            names.append(Name(camera.name, at + np.array([0, 14 if ahead[1] < 0 else -14])))
        return names


def grid_lines(grid: Grid, step: float, points: int) -> list[Array]:
    """(points, 2) lines across the area, at whole multiples of `step`."""
    xs, ys = (
        np.arange(np.ceil(low / step) * step, high + 1e-6, step) for low, high in (grid.x, grid.y)
    )
    along_y = [np.linspace([x, grid.y[0]], [x, grid.y[1]], points) for x in xs]
    return along_y + [np.linspace([grid.x[0], y], [grid.x[1], y], points) for y in ys]


def draw_floor_mask(scene: Scene, area: FloorMask) -> Array:
    floor = FloorMap(scene.rig, replace(FloorPlan.of(scene), area=area.grid), (900, 900))
    image = floor.blank()
    image[area.contains(floor.positions())] += np.array([20, 100, 50], np.uint8)
    return floor.add_shapes_and_cameras(image)
