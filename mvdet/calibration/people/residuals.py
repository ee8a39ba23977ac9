"""What the adjustment makes small: the errors of boxes, and of people's heights and speeds."""

from typing import NamedTuple

import numpy as np

from mvdet.detections import Array
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.person import HEIGHT_SPREAD, PRIOR_HEIGHT

USUAL_BODY = np.array([0.16, 0.05])
"""Metres by which the nearer toes, and the far side of the crown, reach past a person's axis."""
OUTLIER = 2.4
"""Standard deviations: the width of the Cauchy loss at which it is 95% efficient."""
SPEED_SPREAD = 0.25
"""Of the logarithm of a walker's speed."""
_WIDEST_BEARING = np.cos(np.radians(50))
"""From the camera's heading. Beyond it, as under a ceiling camera, a box's side meets the toes."""
_ABSURD = 1000
"""Standard deviations, as of someone behind the camera. Such an error is given no slope."""


class Outlines(NamedTuple):
    """One camera's boxes, as the adjustment takes them."""

    track: Array
    time: Array
    ends: Array
    """(N, 2, 2) pixels, at the feet and at the head."""
    down: Array
    weights: Array
    """(N, 3) standard deviations in a pixel."""


def box_errors(camera: Camera, boxes: Outlines, people: Array, body: Array) -> Array:
    """For (..., N, 3) people: standard deviations of each middle, feet and head."""
    xy, height = people[..., :2], people[..., 2]
    away = _unit(xy - camera.centre[:2])
    # A box's edge runs along a row of the picture, so it touches the body askew near the sides.
    away /= np.abs(away @ _unit(camera.R[2, :2]))[..., None].clip(_WIDEST_BEARING)
    toes = xy - away * body[0]
    crown = xy + away * body[1] * np.sign(camera.centre[2] - height)[..., None]
    off = camera.project(np.stack([lift(toes), lift(crown, height)], axis=-2))[0] - boxes.ends
    across, down = boxes.down[:, :1], boxes.down[:, 1:]
    sideways = (off[..., 0] * down - off[..., 1] * across).mean(axis=-1, keepdims=True)
    lengthways = off[..., 0] * across + off[..., 1] * down
    errors = np.concatenate([sideways, lengthways], axis=-1) * boxes.weights
    return errors.clip(-_ABSURD, _ABSURD)


def habit_errors(states: Array, walks: Array, log_speed: float) -> tuple[Array, Array]:
    """(T, 2) standard deviations of each track's height and speed, and their (T, 2, 5) slopes.

    That people walk as fast in one direction as in another tells how the floor is foreshortened.
    """
    velocity = states[:, 3:]
    squared = np.maximum((velocity**2).sum(axis=1), 1e-4)
    too_tall = (states[:, 2] - PRIOR_HEIGHT) / HEIGHT_SPREAD
    too_fast = walks * (np.log(squared) / 2 - log_speed) / SPEED_SPREAD
    slopes = np.zeros((len(states), 2, 5))
    slopes[:, 0, 2] = 1 / HEIGHT_SPREAD
    slopes[:, 1, 3:] = velocity * (walks / squared / SPEED_SPREAD)[:, None]
    return np.column_stack([too_tall, too_fast]), slopes


def cauchy(errors: Array, width: float = OUTLIER) -> tuple[float, Array]:
    """The loss, and the weight of each squared error that makes least squares follow it."""
    ratio = 1 + (errors / width) ** 2
    return float(width**2 / 2 * np.log(ratio).sum()), 1 / ratio


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)
