"""The numbers that are sought for each camera, and what is believed of them without any people."""

from dataclasses import astuple, replace

import cv2
import numpy as np

from mvdet.calibration.people.records import Clock, Known
from mvdet.detections import Array
from mvdet.geometry.camera import Camera, lift, same_shape
from mvdet.geometry.lens import Lens, TsaiLens

TURN = slice(0, 3)
PLACE = slice(3, 6)
ZOOM = 6
BEND = 7
ASPECT = 8
CENTRE = slice(9, 11)
CLOCK = slice(11, 13)
BODY = slice(13, 15)
OF_CAMERA = 11
COUNT = 15
"""Where each stands in a change: radians about the camera's axes; its place; the logarithm of the
focal length; the first term of the distortion; the logarithm of the pixels' aspect; the principal
point, in picture sides; the clock; and how much further than usual the toes and the crown reach
in its boxes."""
NUDGE = 1e-5
"""The step of finite differences."""

_BODY_SPREAD = 0.03
"""Metres. It depends on the detector, and on how steeply a camera looks."""
_USUAL_BEND = 0.1
_BEND_SPREAD = 0.15
"""Of Tsai's term. A corrected lens has 0, and surveyed ones of PETS and Terrace have up to 0.34."""
_ZOOM_SPREAD = 0.8
"""About a focal length of one picture side: lenses from 25 to 100 degrees are usual."""
_CENTRE_SPREAD = 0.025
"""In picture sides. WILDTRACK's and Terrace's principal points are about so far off the middle."""
_SQUARE = 0.005
_SQUEEZED = 0.15
"""Of the logarithm of the pixels' aspect. Recorders squeeze 16:9 into 4:3, and do not say so."""
_ROLL_SPREAD = np.radians(4)
_GIVEN_SPREAD = np.array([*[np.radians(1)] * 3, *[0.15] * 3, 0.03, 0.05, 0.005, 0.01, 0.01])
"""How far a calibration that the user gave is usually off. One that is far off is let go."""
_HEIGHT_SPREAD = 0.02
"""Metres, of a camera's `height`."""
_POINT_SPREAD = 0.002
"""In picture sides, of a floor point."""


def spreads_of_a_change(half_span: float) -> Array:
    """All but the body's are wide. They only fix what nothing else does, such as the origin."""
    spreads = np.ones(COUNT)
    spreads[PLACE] = 10
    spreads[CLOCK] = 1, 1 / max(half_span, 1)
    spreads[BODY] = _BODY_SPREAD
    return spreads


def first_term(lens: Lens) -> float:
    return float(next(iter(astuple(lens)), 0))


def changed(camera: Camera, change: Array) -> Camera:
    K = camera.K.copy()
    K[:2, :2] *= np.exp(change[ZOOM])
    K[1, 1] *= np.exp(change[ASPECT])
    K[:2, 2] += change[CENTRE] * max(camera.size)
    lens = camera.lens
    if change[BEND]:
        # Tsai's model, unlike OpenCV's first term alone, does not fold back within a wide picture.
        kind = TsaiLens if type(lens) is Lens else type(lens)
        lens = kind(first_term(lens) + float(change[BEND]), *astuple(lens)[1:])  # type: ignore[call-arg]
    R = cv2.Rodrigues(change[TURN])[0] @ camera.R
    return replace(camera, K=K, R=R, centre=camera.centre + change[PLACE], lens=lens)


def orbited(camera: Camera, change: Array, pivot: Array) -> Camera:
    """`changed`, but moved so that `pivot` keeps its place and size in the picture.

    The boxes leave a long valley of cameras that circle the people, or zoom in while backing off.
    In these numbers it is straight, which the solver needs far fewer steps for.
    """
    moved = changed(camera, change)
    x, y, depth = camera.R @ (pivot - camera.centre) + change[PLACE]
    ahead = np.array([x, y, depth * np.exp(change[ZOOM])])
    ahead[:2] -= change[CENTRE] * max(camera.size) * depth / camera.K[0, 0]
    return replace(moved, centre=pivot - ahead @ moved.R)


def changed_clock(clock: Clock, change: Array) -> Clock:
    return clock + Clock(*change[CLOCK].tolist())


def difference(camera: Camera, base: Camera) -> Array:
    """The change that makes `camera` of `base`."""
    zoom, down = np.log(np.diag(camera.K)[:2] / np.diag(base.K)[:2])
    bend = first_term(camera.lens) - first_term(base.lens)
    turn = cv2.Rodrigues(camera.R @ base.R.T)[0].ravel()
    centre = (camera.K - base.K)[:2, 2] / max(camera.size)
    return np.concatenate([turn, camera.centre - base.centre, [zoom, bend, down - zoom], centre])


def plain_camera(blank: Camera, zoom: float) -> Camera:
    """With the usual lens, and a focal length of `zoom` times the picture's longer side."""
    focal = zoom * max(blank.size)
    across, down = (np.array(blank.size) - 1) / 2
    K = np.array([[focal, 0, across], [0, focal, down], [0, 0, 1]])
    return replace(blank, K=K, lens=TsaiLens(_USUAL_BEND))


def surprise(camera: Camera, scale: float, known: Known, is_anchored: bool) -> tuple[Array, Array]:
    """Standard deviations by which a camera departs from what holds for any, and from the scene.

    What the scene says may be wrong. Its places count once the rig `is_anchored` in its axes.
    """
    camera = replace(camera, centre=camera.centre / scale)
    if known.given:
        usual = np.empty(0)
        stated = [difference(camera, known.given) / _GIVEN_SPREAD]
        stated[0][: PLACE.stop] *= is_anchored
    elif known.has_lens:
        usual = difference(camera, known.blank)[ZOOM:] / _GIVEN_SPREAD[ZOOM:]
        stated = [camera.R[:1, 2] / _ROLL_SPREAD]
    else:
        off = difference(camera, plain_camera(camera, 1))[ZOOM:]
        is_wide = same_shape((max(camera.size), min(camera.size)), (16, 9))
        aspect = _SQUARE if is_wide and not camera.stretched else _SQUEEZED
        usual = off / [_ZOOM_SPREAD, _BEND_SPREAD, aspect, _CENTRE_SPREAD, _CENTRE_SPREAD]
        stated = [camera.R[:1, 2] / _ROLL_SPREAD]
        # People show which cameras are squeezed more than others, but not which have square pixels.
        if is_anchored and not camera.stretched:
            stated.append(off[[ASPECT - ZOOM]] / (2 * _SQUARE))
    if is_anchored and known.height:
        stated.append((camera.centre[2:] - known.height) / _HEIGHT_SPREAD)
    if is_anchored and len(known.points):
        errors = camera.project(lift(known.points[:, 2:]))[0] - known.points[:, :2]
        stated.append(errors.ravel() / (_POINT_SPREAD * max(camera.size)))
    return usual, np.concatenate(stated)
