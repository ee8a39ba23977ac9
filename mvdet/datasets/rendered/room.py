"""The still part of a rendered scene: floor, walls and clutter, cast ray by ray."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.geometry.camera import Camera, every_pixel
from mvdet.geometry.grid import Grid
from mvdet.geometry.rig import Rig

CLASSES = ("wall", "floor", "box", "person")
WALL, FLOOR, BOX, PERSON = range(4)


class Backdrop(NamedTuple):
    image: Array
    classes: Array
    clutter_distance: Array
    """Metres along the floor to the clutter in each pixel; infinite where there is none."""


@dataclass(frozen=True)
class Room:
    low: Array
    high: Array
    clutter: Array
    """(K, 2, 3): opposite corners of crates and pillars."""
    seed: int

    @classmethod
    def around(cls, rig: Rig, grid: Grid, clutter: int, seed: int) -> Self:
        rng = np.random.default_rng([seed, 2])
        points = np.vstack([grid.origin, grid.origin + grid.extent, *(c.centre[:2] for c in rig)])
        top = max(camera.centre[2] for camera in rig) + 3
        middles = grid.origin + rng.uniform(0.1, 0.9, (clutter, 2)) * grid.extent
        halves = rng.uniform(0.13, 0.25, (clutter, 2))
        heights = rng.uniform(0.4, 2.0, (clutter, 1))
        boxes = [np.hstack([middles - halves, 0 * heights]), np.hstack([middles + halves, heights])]
        low, high = np.append(points.min(axis=0) - 1, 0), np.append(points.max(axis=0) + 1, top)
        return cls(low, high, np.stack(boxes, axis=1), seed)

    def backdrop(self, camera: Camera) -> Backdrop:
        rng = np.random.default_rng([self.seed, 3])
        pixels = every_pixel(camera.size)
        rays = np.moveaxis(camera.rays(pixels)[0], -1, 0).astype(np.float32) + 1e-12
        eye = (camera.centre - self.low).astype(np.float32)

        def slabs(corners: Array) -> tuple[Array, Array]:
            a, b = ((corners - self.low - eye).astype(np.float32)[..., None, None]) / rays
            return np.minimum(a, b), np.maximum(a, b)

        exits = slabs(np.stack([self.low, self.high]))[1]
        reach = exits.min(axis=0)
        face = exits.argmin(axis=0)
        classes = np.where((face == 2) & (rays[2] < 0), FLOOR, WALL).astype(np.uint8)
        x, y, z = eye[:, None, None] + rays * reach
        floor = classes == FLOOR
        across = np.where(floor, x, x + y) / 0.8
        along = np.where(floor, y / 0.8, z / 1.1)
        tile = (np.floor(across).astype(int) * 31 + np.floor(along).astype(int) * 17) % 97
        stone = rng.uniform(0.9, 1.08, (97, 1)) * rng.uniform(135, 165, 3)
        panels = np.where(rng.random((97, 1)) < 0.2, rng.uniform(70, 220, (97, 3)), [205, 200, 190])
        image = np.where(
            floor[..., None], stone[tile], panels[tile] * (0.8 + 0.1 * face[..., None])
        )
        image[(across % 1 < 0.035) | (along % 1 < 0.035)] *= 0.85
        for corners in self.clutter:
            entries, exits = slabs(corners)
            entry = entries.max(axis=0)
            hit = (entry < exits.min(axis=0)) & (entry > 0) & (entry < reach)
            image[hit] = (
                rng.uniform(50, 210, 3) * (0.7 + 0.15 * entries[:, hit].argmax(axis=0))[:, None]
            )
            reach[hit] = entry[hit]
            classes[hit] = BOX
        distance = np.where(classes == BOX, reach * np.hypot(rays[0], rays[1]), np.inf)
        soft = cv2.GaussianBlur(image.clip(0, 255).astype(np.uint8), (3, 3), 0.7)
        return Backdrop(soft, classes, distance)
