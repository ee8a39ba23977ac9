"""What each 2D box says about where its person stands, and how sure that is.

A box gives four linear equations in the person's position (x, y) and height: the bearing of its
middle, the ray under the feet, the ray over the head, and its width. An edge that the image's
border cuts off, or that a nearer person hides, counts for little or nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mvdet.detections import Array, Boxes
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.rig import Rig

HEIGHT, HEIGHT_SPREAD = 1.72, 0.1
_WIDTH = 0.55
_DEPTH = 0.14
"""Metres by which toes and crown reach past a person's axis, as seen from above."""
_SPREAD = np.array([0.09, 0.06, 0.05])
"""Metres, at right angles to the ray, of the middle, the feet and the head."""
_SPREAD_PER_METRE = 0.005
_SQUAT = 0.65
_PRIOR = np.outer(*[np.array([0, 0, 1, -HEIGHT]) / HEIGHT_SPREAD] * 2) + 1e-12 * np.eye(4)


@dataclass(frozen=True)
class Sightings:
    """All boxes of one frame. States are (x, y, height), with x and y counted from `origin`."""

    view: Array
    boxes: Boxes
    rows: Array
    """(N, 4, 3), scaled so that `rows @ state - values` has unit variance."""
    values: Array
    """(N, 4)"""
    feet: Array
    """(N, 2): the floor under the middle of each box's lower edge, in world coordinates."""
    origin: Array

    @classmethod
    def of(cls, rig: Rig, found: Sequence[Boxes | None]) -> Self:
        origin, parts = rig[0].centre[:2], []
        for view, (camera, boxes) in enumerate(zip(rig, found, strict=True)):
            boxes = boxes or Boxes()
            rows, values, feet, valid = _equations(camera, boxes.xyxy, origin)
            columns = (np.full(len(boxes), view), boxes.xyxy, boxes.score, rows, values, feet)
            parts.append([column[valid] for column in columns])
        views, xyxy, score, rows, values, feet = map(np.concatenate, zip(*parts, strict=True))
        return cls(views, Boxes(xyxy, score), rows, values, feet, origin)

    def __len__(self) -> int:
        return len(self.view)

    def __getitem__(self, index: Array) -> Self:
        parts = self.view, self.boxes, self.rows, self.values, self.feet
        return type(self)(*(part[index] for part in parts), self.origin)  # type: ignore[arg-type, call-arg]

    @cached_property
    def _forms(self) -> Array:
        """(N + 1, 4, 4): each box's chi-square as a quadratic form in (state, 1). The last is 0."""
        augmented = np.dstack([self.rows, -self.values])
        return np.concatenate([augmented.mT @ augmented, np.zeros((1, 4, 4))])

    def solve(self, groups: Array) -> tuple[Array, Array]:
        """The state that fits each row of box indices (-1 for none), and its chi-square."""
        total = _PRIOR + self._forms[groups].sum(axis=1)
        state = -np.linalg.solve(total[:, :3, :3], total[:, :3, 3:])[..., 0]
        return state, total[:, 3, 3] + (total[:, 3, :3] * state).sum(axis=1)

    def misfit(self, states: Array, boxes: Array) -> Array:
        """(states, boxes) chi-squares."""
        extended = np.column_stack([states, np.ones(len(states))])
        products = (extended[:, None] * extended[..., None]).reshape(-1, 16)
        return products @ self._forms[boxes].reshape(-1, 16).T

    def alone(self) -> Array:
        """(N, 2) world positions, each from its own box only."""
        return self.solve(np.arange(len(self))[:, None])[0][:, :2] + self.origin


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def _equations(camera: Camera, boxes: Array, origin: Array) -> tuple[Array, Array, Array, Array]:
    middle, half = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    ray, valid = camera.rays(middle)
    # Which way is down at each box. It varies over the picture, and with the camera's roll.
    down = _unit(
        camera.project(camera.centre + ray - [0, 0, 1e-3])[0]
        - camera.project(camera.centre + ray)[0]
        + 1e-9
    )
    directions = np.stack([down, -down, down[:, ::-1] * [1, -1], down[:, ::-1] * [-1, 1]])
    reaches = half / np.maximum(np.abs(directions), 1e-9)
    edges = middle + directions * reaches.min(axis=-1, keepdims=True)
    cut = ~camera.contains(edges, margin=-0.008 * max(camera.size))
    foot, head, *sides = camera.rays(edges)[0]

    across = _unit(np.cross(ray, [0, 0, 1]) + np.array([1e-9, 0, 0]))
    angle = np.maximum(np.linalg.norm(sides[0] - sides[1], axis=-1), 1e-6)
    length = np.maximum(np.linalg.norm(foot - head, axis=-1), 1e-6)
    level = np.hypot(ray[:, 0], ray[:, 1])
    by_width, by_length = _WIDTH / angle, (HEIGHT * level + _WIDTH * np.abs(ray[:, 2])) / length
    distance = np.minimum(by_width, by_length)
    # A box too squat for a whole person ends at something that stands in front.
    squat = by_width < _SQUAT * by_length
    spread = np.hypot(_SPREAD, _SPREAD_PER_METRE * distance[:, None])
    # With one side cut off, the person is half a width beyond the other side.
    inner = np.where(cut[2][:, None], sides[1], sides[0])
    one_side = cut[2] ^ cut[3]
    lateral = (inner * across).sum(axis=-1)
    beyond = one_side * -np.sign(lateral) * np.maximum(0, _WIDTH * 0.9 - angle * distance) / 2
    spread[:, 0] *= 1 + one_side
    spread[:, 1] *= np.where(cut[0], 1e3, 1 + 4 * _hidden(boxes, edges[0], down) + 8 * squat)
    spread[:, 2] *= np.where(cut[1], 1e3, 1)

    under, over = np.cross(across, foot), np.cross(across, head)
    normals = np.stack([across, under, over, ray], axis=1)
    offsets = np.stack(
        [beyond, _DEPTH * np.abs(foot[:, 2]), -_DEPTH * np.abs(head[:, 2]), distance], 1
    )
    values = normals @ (camera.centre - lift(origin)) + offsets
    rows = normals * [[1, 1, 0], [1, 1, 0], [1, 1, 1], [1, 1, 0.5]]
    spread = np.column_stack([spread, 0.5 * distance])
    feet, below_horizon = camera.to_floor(edges[0])
    return rows / spread[..., None], values / spread, feet, valid & (below_horizon | cut[0])


def _hidden(boxes: Array, feet: Array, down: Array) -> Array:
    """Whether each box's feet lie in the box of someone nearer, so that it may end too early."""
    inside = ((feet[:, None] >= boxes[:, :2]) & (feet[:, None] <= boxes[:, 2:])).all(axis=-1)
    nearer = ((feet - feet[:, None]) * down[:, None]).sum(axis=-1) > 0
    return (inside & nearer).any(axis=1)
