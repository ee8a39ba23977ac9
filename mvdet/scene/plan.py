"""A picture of the floor, such as an architect's plan, and where it lies."""

import cmath
import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.geometry.camera import Size, resizing, size_of, within
from mvdet.geometry.similarity import Similarity, as_complex
from mvdet.scene.schema import Placement

_LONGEST_SIDE = 2400
"""Pixels that are kept of a plan. No map is drawn larger."""


def to_floor(placement: Placement) -> Similarity:
    """From the plan's pixels. Its rows run down, and the floor's Y up."""
    factor = cmath.rect(placement.metres_per_pixel, math.radians(placement.turn))
    turned = Similarity(factor, 0, not placement.mirrored)
    return Similarity(factor, -complex(*turned(np.array(placement.origin))), turned.mirrors)


def placement_of(motion: Similarity) -> Placement:
    """The inverse of `to_floor`, rounded for a file."""
    origin = complex(as_complex(motion.inverse(np.zeros(2))))
    return Placement(
        metres_per_pixel=float(f"{motion.scale:.5g}"),
        origin=(round(origin.real, 1), round(origin.imag, 1)),
        turn=round(math.degrees(cmath.phase(motion.factor)), 2),
        mirrored=not motion.mirrors,
    )


@dataclass(frozen=True, eq=False)
class PlanImage:
    image: Array
    """Perhaps smaller than the file's."""
    size: Size
    """That of the file, whose pixels the placement goes by."""
    placement: Placement

    @classmethod
    def of(cls, image: Array, placement: Placement) -> Self:
        size = size_of(image)
        if (zoom := _LONGEST_SIDE / max(size)) < 1:
            reduced = [max(1, round(side * zoom)) for side in size]
            image = cv2.resize(image, reduced, interpolation=cv2.INTER_AREA)
        return cls(image, size, placement)

    def under(self, positions: Array) -> tuple[Array, Array]:
        """Its colours at a lattice of (H, W, 2) floor positions, and where it has any."""
        pixels = to_floor(self.placement).inverse(positions)
        # Reduced to about the lattice's step first, lest thin walls fall between its points.
        step = max(float(np.linalg.norm(pixels[0, 1] - pixels[0, 0])), 1)
        size = np.minimum(np.ceil(np.divide(self.size, step)), size_of(self.image)).astype(int)
        reduced = cv2.resize(self.image, size.tolist(), interpolation=cv2.INTER_AREA)
        affine = resizing(self.size, size_of(reduced))
        lattice = (pixels * affine.diagonal()[:2] + affine[:2, 2]).astype(np.float32)
        colours = cv2.remap(reduced, lattice, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return colours, within(pixels, np.array(self.size))
