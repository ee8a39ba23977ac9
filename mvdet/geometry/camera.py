"""One calibrated camera."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError, RigError
from mvdet.geometry.lens import Lens

Size: TypeAlias = tuple[int, int]
"""Width and height in pixels."""
GREY = (114, 114, 114)
_SAME_SHAPE = 0.015
"""The relative difference in aspect ratio that rounding such as 1080 to 1088 stays within."""
_ROUNDED_ROTATION = 0.005
"""The error in R times its transpose that three decimals leave."""


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]


def every_pixel(size: Size) -> Array:
    """(H, W, 2): each pixel's own x and y."""
    return np.moveaxis(np.indices(size[::-1], float)[::-1], 0, -1)


def same_shape(a: Size, b: Size) -> bool:
    """Whether two sizes have one aspect ratio."""
    return abs(a[0] * b[1] / (a[1] * b[0]) - 1) < _SAME_SHAPE


def resizing(old: Size, new: Size) -> Array:
    """The 3x3 map between the pixels of an image and of its resized copy."""
    sx = new[0] / old[0]
    sy = new[1] / old[1]
    return np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2], [0, 0, 1]])


def apply_affine(matrix: Array, points: Array) -> Array:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


@dataclass(frozen=True, eq=False)
class Camera:
    """World points are metres with Z up. Pixel centres lie at whole numbers, as in OpenCV."""

    name: str
    K: Array
    R: Array
    """World axes to camera axes. A mirror where the calibration's world is left-handed."""
    centre: Array
    size: Size
    lens: Lens = field(default_factory=Lens)
    ignore: tuple[Array, ...] = ()
    """Polygons in pixels, such as mirrors and posters, that no model is shown."""
    stretched: bool = False
    """Whether pictures may have another shape than the calibration."""

    @classmethod
    def from_pose(cls, name: str, K: Array, R: Array, t: Array, size: Size, lens: Lens) -> Self:
        """From a world-to-camera pose whose R may have been rounded."""
        if not all(np.isfinite(values).all() for values in (K, R, t)):
            raise InputError("the calibration holds NaN or infinity")
        if K[0, 0] <= 0 or K[1, 1] <= 0 or not np.allclose([K[1, 0], *K[2]], [0, 0, 0, 1]):
            raise InputError("K must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with fx, fy > 0")
        if np.abs(R @ R.T - np.eye(3)).max() > _ROUNDED_ROTATION:
            raise RigError("R is not a rotation: its rows must be unit vectors at right angles")
        # The centre comes from R as written: far from the origin, mending R first would move it.
        u, _, vt = np.linalg.svd(R)
        return cls(name, K, u @ vt, -np.linalg.solve(R, t), size, lens)

    @classmethod
    def looking_at(
        cls, name: str, centre: Array, target: Array, size: Size, fov: float = 70, roll: float = 0
    ) -> Self:
        """An ideal camera. `fov` is across the image's width; both angles are degrees."""
        forward = (target - centre) / np.linalg.norm(target - centre)
        right = np.cross(forward, [0, 0, 1]) if abs(forward[2]) < 0.999 else np.array([1.0, 0, 0])
        right = right - forward * (right @ forward)
        right /= np.linalg.norm(right)
        focal = size[0] / 2 / np.tan(np.radians(fov) / 2)
        K = np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])
        R = np.stack([right, np.cross(forward, right), forward])
        return cls(name, K, R, np.asarray(centre, float), size).turned([0, 0, roll])

    def turned(self, degrees: Array | list[float]) -> Self:
        """The camera after a turn about its own x (tilt), y (pan) and z (roll) axes."""
        from scipy.spatial.transform import Rotation

        return replace(self, R=Rotation.from_rotvec(degrees, degrees=True).as_matrix() @ self.R)

    def resized(self, size: Size) -> Self:
        affine = resizing(self.size, size)
        ignore = tuple(apply_affine(affine, polygon) for polygon in self.ignore)
        return replace(self, K=affine @ self.K, size=size, ignore=ignore)

    def for_picture(self, image: Array) -> Self:
        """The camera in the pixels of a picture that a caller gave, which is checked."""
        shape: tuple[int, ...] = getattr(image, "shape", ())
        dtype = getattr(image, "dtype", type(image).__name__)
        if len(shape) != 3 or shape[2] != 3 or 0 in shape or dtype != np.uint8:
            raise InputError(
                f"camera '{self.name}': expected a (height, width, 3) uint8 RGB array, "
                f"got {shape} {dtype}"
            )
        if not (self.stretched or same_shape(size_of(image), self.size)):
            raise InputError(
                f"camera '{self.name}': a {shape[1]}x{shape[0]} picture has another shape than "
                f"{self.size[0]}x{self.size[1]}. If it was resized, add `stretched: true`"
            )
        return self if size_of(image) == self.size else self.resized(size_of(image))

    def blank(self, image: Array) -> Array:
        """This camera's picture, at any scale, with the ignored polygons painted grey."""
        if self.ignore:
            image = image.copy()
            for polygon in self.resized(size_of(image)).ignore:
                cv2.fillPoly(image, [np.rint(polygon).astype(np.int32)], GREY)
        return image

    def contains(self, pixels: Array, margin: float = 0) -> Array:
        return within(pixels, np.array(self.size), margin)

    def project(self, points: Array, margin: float = 0) -> tuple[Array, Array]:
        """Pixels of (..., 3) points, and a mask of those that the camera really shows.

        The mask excludes points behind the camera, more than `margin` pixels outside the image,
        or where the distortion folds back.
        """
        pixels, valid = project_each([self], points.reshape(1, -1, 3))
        pixels = pixels.reshape(*points.shape[:-1], 2)
        return pixels, valid.reshape(points.shape[:-1]) & self.contains(pixels, margin)

    def trace(self, points: Array) -> list[Array]:
        """The pixels of a path of (N, 3) points, in the pieces that are in or near the picture."""
        pixels, shown = self.project(points, margin=max(self.size) / 4)
        runs = np.split(np.arange(len(points)), np.flatnonzero(np.diff(shown)) + 1)
        return [pixels[run] for run in runs if shown[run[0]]]

    def rays(self, pixels: Array) -> tuple[Array, Array]:
        """Unit world directions through (..., 2) pixels, and where the lens model holds."""
        ideal, valid = self.lens.undistort(apply_affine(np.linalg.inv(self.K), pixels))
        directions = ideal @ self.R[:2] + self.R[2]
        return directions / np.linalg.norm(directions, axis=-1, keepdims=True), valid

    def to_floor(self, pixels: Array) -> tuple[Array, Array]:
        """Floor positions under (..., 2) pixels; the mask excludes those above the horizon."""
        directions, valid = self.rays(pixels)
        reach = self.centre[2] / np.maximum(-directions[..., 2:], 1e-6)
        return self.centre[:2] + reach * directions[..., :2], valid & (directions[..., 2] < -1e-6)


def within(pixels: Array, size: Array, margin: Array | float = 0) -> Array:
    inside = np.abs(pixels - (size - 1) / 2) <= size / 2 + margin
    return inside[..., 0] & inside[..., 1]


def project_each(cameras: Sequence[Camera], points: Array) -> tuple[Array, Array]:
    """Pixels of (V, N, 3) points, a set per camera; and where they are in front and not folded."""
    centres, R, K = (np.array([getattr(c, name) for c in cameras]) for name in ("centre", "R", "K"))
    local = (points - centres[:, None]) @ R.mT
    plane = local[..., :2] / np.maximum(local[..., 2:], 1e-6)
    valid = local[..., 2] > 1e-6
    for view, camera in enumerate(cameras):
        if not camera.lens.ideal:
            plane[view], holds = camera.lens.distort(plane[view])
            valid[view] &= holds
    return plane @ K[:, :2, :2].mT + K[:, None, :2, 2], valid


def lift(xy: Array, z: Array | float = 0.0) -> Array:
    """(..., 2) floor positions as (..., 3) points at height `z`."""
    return np.concatenate([xy, np.broadcast_to(z, xy.shape[:-1])[..., None]], axis=-1)
