"""How much a rig looks like one that somebody would put up, to choose between readings of it."""

from collections.abc import Sequence

import numpy as np

from mvdet.detections import Array
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.grid import Grid
from mvdet.geometry.rig import Rig

_STEEP = 0.9
"""The sine of the tilt, about 65 degrees, beyond which a camera may have any roll."""
_MOST_ROLL = 15
"""Degrees. Whoever puts a camera up gets it at least this level."""
_FARTHEST = 12
"""In camera heights: floor beyond this is seen at under 5 degrees, and is not aimed at."""
_SEEN_ALONE = 0.3
"""The worth of floor that one camera sees, against 1 for floor that it shares."""
_SAMPLES = np.stack(np.meshgrid(*[np.linspace(0.1, 0.9, 9)] * 2), axis=-1).reshape(-1, 2)


def _roll(camera: Camera) -> float:
    right, down, _ = -camera.R[:, 2]
    return float(np.degrees(np.arctan2(right, down)))


def is_overhead(camera: Camera) -> bool:
    return bool(-camera.R[2, 2] > _STEEP)


def is_upright(camera: Camera) -> bool:
    """Whether down in the picture is about down in the world, or the camera hangs overhead."""
    return is_overhead(camera) or abs(_roll(camera)) < _MOST_ROLL


def is_level(camera: Camera) -> bool:
    """Upright, on its side or upside down."""
    return is_overhead(camera) or abs((_roll(camera) + 45) % 90 - 45) < _MOST_ROLL


def _footprint(camera: Camera) -> Array:
    """Floor positions under pixels that are spread over the picture."""
    xy, below_horizon = camera.to_floor(_SAMPLES * camera.size)
    near = np.linalg.norm(xy - camera.centre[:2], axis=1) < _FARTHEST * camera.centre[2]
    return xy[below_horizon & near]


def shared_floor(camera: Camera, others: Sequence[Camera]) -> float:
    """The share of its picture of the floor that any of the others shows too."""
    floor = lift(_footprint(camera))
    is_shared = np.any([other.project(floor)[1] for other in others], axis=0)
    return float(is_shared.sum() / max(len(floor), 1))


def aim(rig: Rig, area: Grid | None) -> Array:
    """Per camera, from 0 to 1: how much of its picture of the floor is put to use.

    That is floor which lies in the area, if there is one. It counts in full if another camera
    sees it too.
    """
    footprints = [_footprint(camera) for camera in rig]
    owner = np.repeat(np.arange(len(rig)), [len(xy) for xy in footprints])
    xy = np.concatenate(footprints)
    shared = np.full(len(xy), len(rig) == 1)
    for view, camera in enumerate(rig):
        shared |= camera.project(lift(xy))[1] & (owner != view)
    useful = np.where(shared, 1, _SEEN_ALONE) * (area.contains(xy) if area else 1)
    counts = np.bincount(owner, minlength=len(rig))
    return np.bincount(owner, useful, len(rig)) / np.maximum(counts, 1)
