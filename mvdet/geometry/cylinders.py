"""Standing people, as each camera shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mvdet.detections import Array
from mvdet.geometry.camera import Camera, project_each, within
from mvdet.geometry.person import PERSON_HEIGHT, PERSON_WIDTH


@dataclass(frozen=True)
class Cylinders:
    """N upright cylinders in V views, in pixels."""

    foot: Array
    """(N, V, 2)"""
    head: Array
    """(N, V, 2)"""
    width: Array
    """(N, V)"""
    visible: Array
    """(N, V): whether the image shows the foot, the middle or the head."""

    @classmethod
    def project(
        cls,
        cameras: Sequence[Camera],
        xy: Array,
        height: Array | float = PERSON_HEIGHT,
        width: Array | float = PERSON_WIDTH,
    ) -> Self:
        """`xy` is (N, 2), or (N, V, 2) for a position of its own in each view."""
        views = len(cameras)
        sizes = np.array([[camera.size] for camera in cameras])
        # The foot, the head, the middle, and the side as each camera sees it.
        points = np.empty((views, 4, len(xy), 3))
        points[..., :2] = xy if xy.ndim == 2 else xy.swapaxes(0, 1)[:, None]
        points[..., 2] = np.array([[0], [1], [0.5], [0.5]]) * height
        away = points[:, 0, :, :2] - np.array([[camera.centre[:2]] for camera in cameras])
        bearing = np.arctan2(away[..., 1], away[..., 0])
        points[:, 3, :, 0] -= np.sin(bearing) * width / 2
        points[:, 3, :, 1] += np.cos(bearing) * width / 2
        pixels, valid = project_each(cameras, points.reshape(views, -1, 3))
        valid &= within(pixels, sizes, 3 * sizes.max(axis=-1, keepdims=True))
        shape = points.shape[:3]
        framed = within(pixels, sizes).reshape(shape)[:, :3]
        visible = np.asarray(valid.reshape(shape).all(axis=1) & framed.any(axis=1))
        foot, head, middle, side = (
            pixels.reshape(*shape, 2) * visible[:, None, :, None]
        ).transpose(1, 2, 0, 3)
        widths = 2 * np.linalg.norm(side - middle, axis=-1)
        return cls(foot.copy(), head.copy(), widths.copy(), visible.T.copy())

    @classmethod
    def from_boxes(cls, boxes: Array) -> Self:
        """From (N, V, 4) upright boxes; NaN marks a view that does not show the person."""
        visible = np.isfinite(boxes.sum(axis=-1))
        left, top, right, bottom = np.moveaxis(np.nan_to_num(boxes), -1, 0)
        middle = (left + right) / 2
        return cls(
            np.stack([middle, bottom], -1), np.stack([middle, top], -1), right - left, visible
        )

    def __len__(self) -> int:
        return len(self.width)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(
            self.foot[index], self.head[index], self.width[index], self.visible[index]
        )

    @property
    def apparent_height(self) -> Array:
        """(N, V) pixels that a person would span if seen from the side; 0 where unseen."""
        return self.width * self.visible * (PERSON_HEIGHT / PERSON_WIDTH)

    def boxes(self) -> Array:
        """(N, V, 4) upright boxes around the cylinders, not clipped; NaN where unseen."""
        axis = np.abs(self.head - self.foot)
        # Seen from above or lying sideways, the width takes the place of the short axis.
        half = np.maximum(axis, self.width[..., None]) / 2
        middle = (self.foot + self.head) / 2
        boxes = np.concatenate([middle - half, middle + half], axis=-1)
        return np.where(self.visible[..., None], boxes, np.nan)

    def warped(self, affines: Array) -> Self:
        """The cylinders after a (V, 3, 3) affine map of each view."""
        linear = affines[:, :2, :2]
        shift = affines[:, :2, 2]
        foot, head = (
            points[..., :1] * linear[..., 0] + points[..., 1:] * linear[..., 1] + shift
            for points in (self.foot, self.head)
        )
        scale = np.sqrt(np.abs(np.linalg.det(linear)))
        return type(self)(foot, head, self.width * scale, self.visible)
