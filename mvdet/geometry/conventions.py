"""The usual ways to write a camera's pose, and how to bring each to OpenCV's."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from mvdet.detections import Array

Pose: TypeAlias = Literal["world_to_camera", "camera_to_world", "position"]
Axes: TypeAlias = Literal["opencv", "blender", "unity"]
Axis: TypeAlias = Literal["x", "y", "z", "-x", "-y", "-z"]

_TO_OPENCV = {"opencv": [1, 1, 1], "blender": [1, -1, -1], "unity": [1, -1, 1]}
"""OpenCV's camera has y down and z ahead; Blender's y up and z behind; Unity's y up and z ahead."""


@dataclass(frozen=True)
class Convention:
    """None is "not stated", which is read as OpenCV's way, over a floor along X and Y."""

    pose: Pose | None = None
    """With "position", R takes the world to the camera, but t is where the camera stands."""
    axes: Axes | None = None
    floor_axes: tuple[Axis, Axis] | None = None
    """The world's axes that become the floor's x and y."""

    def to_opencv(self, R: Array, t: Array) -> tuple[Array, Array]:
        """World to camera, with OpenCV's camera axes and the floor at Z = 0."""
        turn = R.T if self.pose == "camera_to_world" else R
        centre = -np.linalg.pinv(R) @ t if self.pose in (None, "world_to_camera") else t
        world = self._world()
        turn = np.diag(_TO_OPENCV[self.axes or "opencv"]) @ turn @ world.T
        return turn, -turn @ world @ centre

    def _world(self) -> Array:
        x, y = (
            np.eye(3)["xyz".index(axis[-1])] * (-1 if axis[0] == "-" else 1)
            for axis in self.floor_axes or ("x", "y")
        )
        return np.stack([x, y, np.abs(np.cross(x, y))])
