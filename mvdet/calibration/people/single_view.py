"""One camera's tilt, roll and height over the floor, from how tall people look in it."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from mvdet.calibration.people.records import Known, Seen
from mvdet.calibration.people.unknowns import COUNT, ZOOM, changed, plain_camera
from mvdet.detections import Array
from mvdet.fusion.equations import BODY_DEPTH
from mvdet.geometry.camera import Camera
from mvdet.geometry.person import HEIGHT_SPREAD, PRIOR_HEIGHT

_ZOOMS = (0.45, 0.62, 0.85, 1.15, 1.55, 2.1, 2.9)
"""Focal lengths in picture sides, from 96 to 20 degrees. One view cannot tell them apart."""
_GIVEN_ZOOMS = (0.7, 1, 1.4)
"""Times the focal length of a calibration that does not fit: the lens may have been zoomed."""
_TILTS = np.radians(np.arange(0, 80, 0.5))
_ROLL_SPREAD = np.radians(2)
_SIZE_SPREAD = 1.5 * HEIGHT_SPREAD / PRIOR_HEIGHT
"""Of the logarithm of a box's height: people differ, and so do their boxes."""
_BORDER = 0.01
"""The share of the picture within which a box may be cut off."""
_MOST_BOXES = 300
FEWEST_BOXES = 8
"""Whole ones, for three unknowns and a few false boxes."""
_LEVEL = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])
"""The rotation of a camera that looks along X."""


def _rotations(tilt: Array, roll: Array | float) -> Array:
    angles = np.column_stack(np.broadcast_arrays(tilt, roll))
    return np.asarray(Rotation.from_euler("xz", angles).as_matrix() @ _LEVEL)


def _log_heights(rays: Array, R: Array) -> Array:
    """(rotations, boxes): how high the camera must be, for each box's person to be of usual height.

    `rays` are (2, boxes, 3), to the feet and to the head, in the camera's axes.
    """
    sines = np.einsum("ebk,rk->erb", rays, -R[:, :, 2]).clip(-0.999, 0.999)
    to_feet, to_head = sines / np.sqrt(1 - sines**2)
    share = 1 - to_head / np.maximum(to_feet, 1e-3)
    return np.log((PRIOR_HEIGHT + 2 * BODY_DEPTH * np.maximum(to_head, 0)) / share.clip(0.01))


def _stood_up(camera: Camera, ends: Array) -> Camera:
    rays = replace(camera, R=np.eye(3)).rays(ends)[0]
    heights = _log_heights(rays, _rotations(_TILTS, 0))
    middles = np.median(heights, axis=1)
    losses = np.log1p(((heights - middles[:, None]) / _SIZE_SPREAD) ** 2).sum(axis=1)
    # Where the feet are above the horizon, every box gives the same absurd height.
    best = np.argmin(np.where(middles < np.log(100), losses, np.inf))

    def errors(values: Array) -> Array:
        tilt, roll, height = values
        sizes = (_log_heights(rays, _rotations(np.array([tilt]), roll))[0] - height) / _SIZE_SPREAD
        return np.append(sizes, roll / _ROLL_SPREAD)

    start = [_TILTS[best], 0, middles[best]]
    tilt, roll, height = least_squares(errors, start, loss="cauchy", max_nfev=10, x_scale="jac").x
    R = _rotations(np.array([tilt]), roll)[0]
    return replace(camera, R=R, centre=np.array([0, 0, np.exp(height)]))


def guesses(known: Known, seen: Seen) -> list[Camera]:
    """The camera over the origin, for each lens that it may have. None with too few whole boxes."""
    blank = known.blank
    corners = seen.xyxy.reshape(-1, 2, 2)
    is_whole = blank.contains(corners, -_BORDER * max(blank.size)).all(axis=1) & ~seen.is_hidden
    if is_whole.sum() < FEWEST_BOXES:
        return []
    boxes = seen.xyxy[is_whole][:: 1 + is_whole.sum() // _MOST_BOXES]
    middle = boxes[:, ::2].mean(axis=1)
    ends = np.stack([np.column_stack([middle, boxes[:, edge]]) for edge in (3, 1)])
    if known.given:
        lenses = [changed(known.given, np.log(z) * np.eye(COUNT)[ZOOM]) for z in _GIVEN_ZOOMS]
    elif known.has_lens:
        lenses = [blank]
    else:
        lenses = [plain_camera(blank, zoom) for zoom in _ZOOMS]
    return [_stood_up(lens, ends) for lens in lenses]
