"""A walking person, as a few coloured capsules in 3D."""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.geometry.camera import Camera

_SKINS = np.array([[240, 200, 170], [205, 155, 115], [150, 100, 70], [95, 62, 45]])
_SHIFT = 4
"""Fractional bits of the pixel coordinates given to OpenCV."""


@dataclass(frozen=True)
class Figure:
    ends: Array
    """(parts, 2, 3) world points."""
    radii: Array
    colours: Array

    @staticmethod
    def height_of(look: int) -> float:
        return float(np.random.default_rng([look, 0]).uniform(1.5, 2.0))

    @classmethod
    def posed(cls, look: int, xy: Array, heading: float, phase: float) -> Self:
        """`look` seeds the height, the build and the clothes."""
        rng = np.random.default_rng([look, 1])
        shirt, trousers, extra = rng.uniform(0.15, 1, (3, 1)) * rng.uniform(40, 255, (3, 3))
        skin = _SKINS[rng.integers(4)]
        hair = rng.uniform(0.1, 1) ** 2 * np.array([200, 160, 110])
        sleeve, shin = (skin if rng.random() < 0.3 else cloth for cloth in (shirt, trousers))
        build = rng.uniform(0.9, 1.2)
        swing = 0.12 * np.sin(phase)
        # Forward, left and up, in units of the height.
        parts: list[tuple[Any, ...]] = [
            ((0, 0, 0.82), (0, 0, 0.88), 0.028, skin),
            ((0.012, 0, 0.9), (0.012, 0, 0.93), 0.052, skin),
            ((-0.012, 0, 0.935), (-0.004, 0, 0.945), 0.055, hair),
        ]
        for side in (-1, 1):
            step = side * swing
            hip = side * 0.048 * build
            arm = side * 0.118 * build
            knee = (step / 2 + 0.01, hip, 0.28)
            elbow = (-step / 3, arm, 0.63)
            parts += [
                ((0, hip, 0.5), knee, 0.047 * build, trousers),
                (knee, (step, hip, 0.06), 0.035, shin * 0.9),
                ((step - 0.015, hip, 0.025), (step + 0.055, hip, 0.025), 0.025, extra * 0.4),
                ((0, hip * 0.7, 0.54), (0, hip, 0.77), 0.064 * build, shirt * (0.93 + side * 0.07)),
                ((0, arm * 0.9, 0.8), elbow, 0.03, shirt * 0.85),
                (elbow, (0.02 - step * 0.8, arm, 0.47), 0.024, sleeve * 0.85),
            ]
        if rng.random() < 0.35:
            parts.append(((-0.08, 0, 0.62), (-0.08, 0, 0.74), 0.06, extra))
        starts, stops, radii, colours = map(np.array, zip(*parts, strict=True))
        cos = np.cos(heading)
        sin = np.sin(heading)
        height = cls.height_of(look)
        turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        return cls(np.stack([starts, stops], 1) * height @ turn + [*xy, 0], radii * height, colours)

    def draw(
        self, camera: Camera, image: Array
    ) -> tuple[tuple[slice, slice], Array, Array, Array] | None:
        """A part of the image with the figure on it: where, the pixels, the mask, the tight box."""
        pixels, valid = camera.project(self.ends, margin=2 * max(camera.size))
        if not valid.all():
            return None
        middles = self.ends.mean(axis=1) - camera.centre
        radii = self.radii * camera.K[0, 0] / (middles @ camera.R[2])
        reach = radii[:, None, None]
        box = np.concatenate([(pixels - reach).min(axis=(0, 1)), (pixels + reach).max(axis=(0, 1))])
        left, top, right, bottom = np.clip(
            box + np.array([-2, -2, 3, 3]), 0, camera.size * 2
        ).astype(int)
        if left >= right or top >= bottom:
            return None
        where = slice(top, bottom), slice(left, right)
        patch = image[where].copy()
        mask = np.zeros(patch.shape[:2], np.uint8)
        points = np.rint((pixels - [left, top]) * 2**_SHIFT).astype(int).tolist()
        for part in np.argsort(-np.linalg.norm(middles[:, :2], axis=1) + 0.3 * middles[:, 2]):
            start, stop = points[part]
            thickness = max(1, round(2 * radii[part] - 1))
            cv2.line(
                patch, start, stop, self.colours[part].tolist(), thickness, cv2.LINE_AA, _SHIFT
            )
            cv2.line(mask, start, stop, (1,), thickness, cv2.LINE_8, _SHIFT)
        return where, patch, mask > 0, box
