"""Lens distortion, between ideal and distorted points on the plane z = 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvdet.detections import Array

_RADII = np.tan(np.linspace(0, np.radians(89), 20_000))


@dataclass(frozen=True)
class Lens:
    """An ideal lens. A subclass gives the curve from ideal to distorted radius."""

    def _curve(self) -> tuple[Array, Array]:
        return _RADII, _RADII

    def _tangential(self, ideal: Array) -> Array | float:
        return 0.0

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """The curve up to where it folds back, which puts far points inside the image again."""
        ideal, distorted = self._curve()
        folds = np.flatnonzero((np.diff(ideal) <= 0) | (np.diff(distorted) <= 0))
        end = folds[0] + 1 if len(folds) else len(ideal)
        return ideal[:end], distorted[:end]

    @cached_property
    def ideal(self) -> bool:
        return np.array_equal(*self._curve()) and not np.any(self._tangential(np.ones(2)))

    def distort(self, ideal: Array) -> tuple[Array, Array]:
        """(..., 2) points, and a mask of those for which the model holds."""
        points, valid = _along_radius(ideal, *self._table)
        return points + self._tangential(ideal), valid

    def undistort(self, distorted: Array) -> tuple[Array, Array]:
        inverse = self._table[::-1]
        ideal, valid = _along_radius(distorted, *inverse)
        for _ in range(12):
            shift = self._tangential(ideal)
            if not np.any(shift):
                break
            ideal, valid = _along_radius(distorted - shift, *inverse)
        return ideal, valid


def _along_radius(points: Array, source: Array, target: Array) -> tuple[Array, Array]:
    radius = np.maximum(np.hypot(points[..., 0], points[..., 1]), 1e-12)
    return points * (np.interp(radius, source, target) / radius)[..., None], radius <= source[-1]


@dataclass(frozen=True)
class OpenCVLens(Lens):
    """OpenCV's rational model, with its terms in OpenCV's order."""

    k1: float = 0.0
    k2: float = 0.0
    p1: float = 0.0
    p2: float = 0.0
    k3: float = 0.0
    k4: float = 0.0
    k5: float = 0.0
    k6: float = 0.0

    def _curve(self) -> tuple[Array, Array]:
        above = np.polyval([self.k3, self.k2, self.k1, 1], _RADII**2)
        below = np.polyval([self.k6, self.k5, self.k4, 1], _RADII**2)
        return _RADII, _RADII * above / below

    def _tangential(self, ideal: Array) -> Array | float:
        if not (self.p1 or self.p2):
            return 0.0
        x, y = ideal[..., 0], ideal[..., 1]
        squared = x * x + y * y
        dx = 2 * self.p1 * x * y + self.p2 * (squared + 2 * x * x)
        dy = 2 * self.p2 * x * y + self.p1 * (squared + 2 * y * y)
        return np.stack([dx, dy], axis=-1)


@dataclass(frozen=True)
class FisheyeLens(Lens):
    """OpenCV's fisheye model, which ROS and Kalibr call equidistant."""

    k1: float = 0.0
    k2: float = 0.0
    k3: float = 0.0
    k4: float = 0.0

    def _curve(self) -> tuple[Array, Array]:
        angle = np.arctan(_RADII)
        return _RADII, angle * np.polyval([self.k4, self.k3, self.k2, self.k1, 1], angle**2)


@dataclass(frozen=True)
class TsaiLens(Lens):
    """Tsai's model, which runs from distorted to ideal. `kappa` is kappa1 x focal^2."""

    kappa: float = 0.0

    def _curve(self) -> tuple[Array, Array]:
        return _RADII * (1 + self.kappa * _RADII**2), _RADII
