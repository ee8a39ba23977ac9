"""Several cameras over one floor."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.grid import Grid
from mvdet.geometry.person import PERSON_HEIGHT
from mvdet.geometry.same_site import Signature

MAX_CAMERAS = 256


class Rig(tuple[Camera, ...]):
    """Cameras with distinct names, in a world whose Z points up."""

    def __new__(cls, cameras: Iterable[Camera]) -> Self:
        rig = super().__new__(cls, cameras)
        cls.check_names(rig.names)
        return rig

    @staticmethod
    def check_names(names: list[str]) -> None:
        if not 1 <= len(names) <= MAX_CAMERAS:
            raise InputError(f"a rig has 1 to {MAX_CAMERAS} cameras, not {len(names)}")
        # Names become file names, and some file systems ignore letter case.
        folded = [name.casefold() for name in names]
        for name in names:
            if folded.count(name.casefold()) > 1:
                raise InputError(f"two cameras are named '{name}'; give each its own name")

    @classmethod
    def upright(
        cls, cameras: Iterable[Camera], area: Grid | None = None, opencv_axes: bool = True
    ) -> Self:
        """Bring calibrations to Z up and positive depth, keeping their X and Y.

        Cameras with Blender's axes also seem to look backwards, and would come out mirrored. So
        the depth is only turned where the axes are known to be OpenCV's.
        """
        rig = cls(cameras)
        if sum(np.sign(camera.centre[2]) for camera in rig) < 0:
            flip = np.array([1.0, 1.0, -1.0])
            rig = cls(
                replace(camera, R=camera.R * flip, centre=camera.centre * flip) for camera in rig
            )
        # A left-handed world gives every visible point negative depth. One camera alone that
        # looks away is a fault instead, which `check_coverage` reports.
        if opencv_axes and all(_looks_backwards(camera, area) for camera in rig):
            rig = cls(replace(camera, R=-camera.R) for camera in rig)
        return rig

    @property
    def names(self) -> list[str]:
        return [camera.name for camera in self]

    def view(self, name: object) -> int:
        if str(name) not in self.names:
            raise InputError(f"there is no camera '{name}'; there are {', '.join(self.names)}")
        return self.names.index(str(name))

    def for_pictures(self, images: Sequence[Array | None]) -> Self:
        """The cameras in the pixels of pictures that a caller gave, which are checked."""
        if len(images) != len(self):
            names = ", ".join(self.names)
            raise InputError(f"expected {len(self)} pictures ({names}), got {len(images)}")
        return type(self)(
            camera if image is None else camera.for_picture(image)
            for camera, image in zip(self, images, strict=True)
        )

    def boxes(self, xy: Array, heights: Array | float = PERSON_HEIGHT) -> Array:
        """(N, V, 4) boxes of standing people, clipped to the images; NaN where unseen."""
        return self.clip(Cylinders.project(self, xy, heights).boxes())

    def clip(self, boxes: Array) -> Array:
        return np.clip(boxes, 0, np.tile([camera.size for camera in self], 2))

    def signature(self) -> Signature:
        """Each camera's centre and viewing direction, by which a rig is known again."""
        return {camera.name: [*camera.centre.tolist(), *camera.R[2].tolist()] for camera in self}


def _looks_backwards(camera: Camera, area: Grid | None) -> bool:
    upwards = camera.R[2, 2] > 0 and camera.R[2, 2] + camera.R[1, 2] > 0
    if area is None:
        return bool(upwards)
    floor = lift(area.coarse().centres)
    return bool(
        replace(camera, R=-camera.R).project(floor)[1].sum() > camera.project(floor)[1].sum()
    )
