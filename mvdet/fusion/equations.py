"""What one 2D box says about where its person stands, and how sure that is.

A box gives four linear equations in the person's position (x, y) and height: the bearing of its
middle, the ray under the feet, the ray over the head, and the distance that its size suggests. An
edge that the image's border cuts off, or that a nearer person hides, counts for little or nothing.
"""

from typing import NamedTuple

import numpy as np

from mvdet.detections import Array
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.person import PERSON_WIDTH, PRIOR_HEIGHT

BODY_DEPTH = 0.14
"""Metres by which toes and crown reach past a person's axis, as seen from above."""
_SPREAD = np.array([0.09, 0.06, 0.05])
"""Metres, at right angles to the ray, of the middle, the feet and the head."""
_SPREAD_PER_METRE = 0.005
"""Radians: what a calibration's error adds to those, for each metre from the camera."""
_DISTANCE_SPREAD = 0.5
"""As a share of the distance. A box's size says little, since arms and bags change it."""
_BORDER = 0.008
"""The share of the picture's longer side within which an edge counts as cut off."""
_SQUAT = 0.65
"""A box with less than this share of the length that its width suggests ends at an obstacle."""
_SLIMMEST = 0.9
"""The share of the usual width that a person who is cut at one side has at least."""
_DOUBT_IF_HIDDEN = 4
_DOUBT_IF_SQUAT = 8
_DOUBT_IF_CUT = 1e3
"""Multiples of an edge's usual spread. The last is so large as to drop the equation."""
_SHARE_OF_STATE = np.array([[1, 1, 0], [1, 1, 0], [1, 1, 1], [1, 1, 0.5]])
"""How far up the person each equation's point is: the axis, the feet, the head, the waist."""


class Equations(NamedTuple):
    rows: Array
    """(N, 4, 3), scaled so that `rows @ state - values` has unit variance."""
    values: Array
    feet: Array
    """(N, 2): the floor under the middle of each box's lower edge."""
    valid: Array
    ends: Array
    """(N, 2, 2) pixels at which each box ends, at the feet and at the head."""
    down: Array
    """(N, 2): the direction from the head to the feet in the picture."""
    spread: Array
    """(N, 3) radians by which the middle, the feet and the head may be off."""


def box_equations(
    camera: Camera, boxes: Array, origin: Array, is_hidden: Array | None = None
) -> Equations:
    """For (N, 4) boxes. A state's x and y count from `origin`.

    The boxes are of one picture, unless `is_hidden` says whose feet others hide.
    """
    middle = (boxes[:, :2] + boxes[:, 2:]) / 2
    ray, valid = camera.rays(middle)
    down = _down(camera, ray)
    edges = _edges(boxes, middle, down)
    is_cut = ~camera.contains(edges, margin=-_BORDER * max(camera.size))
    feet_cut, head_cut, first_side_cut, second_side_cut = is_cut
    foot, head, first_side, second_side = camera.rays(edges)[0]

    width = _angle(first_side, second_side)
    distance_by_width = PERSON_WIDTH / width
    distance_by_length = _visible_length(ray) / _angle(foot, head)
    distance = np.minimum(distance_by_width, distance_by_length)

    # With one side cut off, the person is half a width beyond the other side.
    across = _unit(np.cross(ray, [0, 0, 1]) + np.array([1e-9, 0, 0]))
    one_side_cut = first_side_cut ^ second_side_cut
    whole_side = np.where(first_side_cut[:, None], second_side, first_side)
    outwards = -np.sign((whole_side * across).sum(axis=-1))
    missing_width = np.maximum(0, PERSON_WIDTH * _SLIMMEST - width * distance)
    sideways = one_side_cut * outwards * missing_width / 2

    is_squat = distance_by_width < _SQUAT * distance_by_length
    if is_hidden is None:
        is_hidden = hidden_feet(boxes, edges[0], down)
    doubt_of_feet = 1 + _DOUBT_IF_HIDDEN * is_hidden + _DOUBT_IF_SQUAT * is_squat
    spread = np.hypot(_SPREAD, _SPREAD_PER_METRE * distance[:, None])
    spread[:, 0] *= 1 + one_side_cut
    spread[:, 1] *= np.where(feet_cut, _DOUBT_IF_CUT, doubt_of_feet)
    spread[:, 2] *= np.where(head_cut, _DOUBT_IF_CUT, 1)
    angles = spread / distance[:, None]
    spread = np.column_stack([spread, _DISTANCE_SPREAD * distance])

    # Each equation puts a point of the person on a plane: normal . (point - camera) = offset.
    normals = np.stack([across, np.cross(across, foot), np.cross(across, head), ray], axis=1)
    toes = BODY_DEPTH * np.abs(foot[:, 2])
    crown = -BODY_DEPTH * np.abs(head[:, 2])
    offsets = np.stack([sideways, toes, crown, distance], axis=1)
    rows = normals * _SHARE_OF_STATE
    values = normals @ (camera.centre - lift(origin)) + offsets

    feet, below_horizon = camera.to_floor(edges[0])
    valid = valid & (below_horizon | feet_cut)
    ends = edges[:2].swapaxes(0, 1)
    return Equations(rows / spread[..., None], values / spread, feet, valid, ends, down, angles)


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def _angle(rays: Array, others: Array) -> Array:
    """Between unit rays, in radians for as long as it is small. It is never 0."""
    return np.maximum(np.linalg.norm(rays - others, axis=-1), 1e-6)


def _visible_length(ray: Array) -> Array:
    """Metres: a person's height as seen from the side, and their width as seen from above."""
    level = np.hypot(ray[:, 0], ray[:, 1])
    return PRIOR_HEIGHT * level + PERSON_WIDTH * np.abs(ray[:, 2])


def _down(camera: Camera, ray: Array) -> Array:
    """Which way is down at each box. It varies over the picture, and with the camera's roll."""
    here = camera.project(camera.centre + ray)[0]
    just_below = camera.project(camera.centre + ray - [0, 0, 1e-3])[0]
    return _unit(just_below - here + 1e-9)


def _edges(boxes: Array, middle: Array, down: Array) -> Array:
    """(4, N, 2): where a box ends, from its middle towards the feet, the head and either side."""
    half = (boxes[:, 2:] - boxes[:, :2]) / 2
    aside = down[:, ::-1] * [1, -1]
    directions = np.stack([down, -down, aside, -aside])
    reaches = half / np.maximum(np.abs(directions), 1e-9)
    return middle + directions * reaches.min(axis=-1, keepdims=True)


def hidden_feet(boxes: Array, feet: Array, down: Array) -> Array:
    """Whether each box's feet lie in the box of someone nearer, so that it may end too early."""
    inside = ((feet[:, None] >= boxes[:, :2]) & (feet[:, None] <= boxes[:, 2:])).all(axis=-1)
    nearer = ((feet - feet[:, None]) * down[:, None]).sum(axis=-1) > 0
    return (inside & nearer).any(axis=1)
