"""A turn, a shift and a scaling of the floor. Its points are complex numbers here."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mvdet.detections import Array
from mvdet.geometry.camera import Camera, lift

_REWEIGHTINGS = 20


def as_complex(xy: Array) -> Array:
    return xy[..., 0] + 1j * xy[..., 1]


@dataclass(frozen=True)
class Similarity:
    """A point z goes to factor * z + shift. Heights are scaled along."""

    factor: complex = 1
    shift: complex = 0
    mirrors: bool = False
    """Whether y changes its sign first."""

    @classmethod
    def between(
        cls, xy: Array, target: Array, mirrors: bool = False, tolerance: float = np.inf
    ) -> Self:
        """The best one. Points that stay further than `tolerance` from their target count less."""
        points, goals = as_complex(cls(mirrors=mirrors)(xy)), as_complex(target)
        weights = np.ones(len(points))
        for _ in range(_REWEIGHTINGS):
            middle, goal = np.average(points, weights=weights), np.average(goals, weights=weights)
            arms = weights * (points - middle).conj()
            factor = arms @ (goals - goal) / (arms @ (points - middle))
            shift = goal - factor * middle
            weights = 1 / (1 + (np.abs(factor * points + shift - goals) / tolerance) ** 2)
        return cls(complex(factor), complex(shift), mirrors)

    @property
    def scale(self) -> float:
        return abs(self.factor)

    @property
    def inverse(self) -> Self:
        factor, shift = 1 / self.factor, -self.shift / self.factor
        if self.mirrors:
            return type(self)(factor.conjugate(), shift.conjugate(), True)
        return type(self)(factor, shift)

    def __call__(self, xy: Array) -> Array:
        points = as_complex(xy)
        moved = self.factor * (points.conj() if self.mirrors else points) + self.shift
        return np.stack([moved.real, moved.imag], axis=-1)

    def camera(self, camera: Camera) -> Camera:
        """The camera that sees the moved world as this one sees its own."""
        axes = np.eye(3)
        axes[:2, :2] = replace(self, factor=self.factor / self.scale, shift=0)(np.eye(2))
        centre = lift(self(camera.centre[:2]), self.scale * camera.centre[2])
        return replace(camera, R=camera.R @ axes, centre=centre)
