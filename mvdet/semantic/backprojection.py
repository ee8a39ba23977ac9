"""Fit people's boxes to the person masks of all views at once (equations 4 to 9).

Each person has one height and, in each view, a position of their own within R2 of the shared one.
The paper's cost weighs a pixel of a box by 1/d, with d its distance from the box's axis, and lets
boxes that overlap share their pixels. That weight is the same down a column, so a box's part of
the cost is read from column sums, and no candidate box touches all of its pixels.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from pydantic import PositiveFloat, PositiveInt

from mvdet.detections import Array, Detections
from mvdet.geometry.camera import GREY
from mvdet.geometry.canvas import Canvas
from mvdet.geometry.cylinders import Cylinders
from mvdet.scene import Site
from mvdet.settings import Settings

_PERSON, _BACKGROUND = 141, -47
"""Pixel weights of 1 and -1/3, as offsets from the canvas's grey, which then counts as neither."""
_PERSON_HEIGHT = 64
"""Pixels at the working scale."""
_NEAREST = 1.25
"""The least d. At 1, a box would leave nothing of its axis to any other."""
_BINS = np.linspace(0, 1, 6)
_METRES_PER_STEP = np.array([0.03, 0.03, 0.022])
"""What a step of 1 moves sideways, away from the camera, and up."""


class BackProjectionOptions(Settings):
    """conf/refine/semantic.yaml describes each key."""

    radius: PositiveFloat
    height: PositiveFloat
    aspect: PositiveFloat
    step: PositiveFloat
    iterations: PositiveInt


class BackProjection:
    def __init__(self, site: Site, options: BackProjectionOptions) -> None:
        self.rig, self.options = site.rig, options
        self.canvas = Canvas.fit(site.rig, site.places(), _PERSON_HEIGHT)

    def _axes(self, xy: Array, heights: Array) -> tuple[Array, Array]:
        """(N, V, 3) column, top row and bottom row at the working scale; and who is visible."""
        people = Cylinders.project(self.rig, xy, heights).warped(self.canvas.affines)
        column = (people.foot[..., 0] + people.head[..., 0]) / 2
        # From straight above a person has no axis to fit.
        upright = people.foot[..., 1] - people.head[..., 1] > people.width
        return np.stack(
            [column, people.head[..., 1], people.foot[..., 1]], -1
        ), people.visible & upright

    def __call__(self, people: Detections, masks: Sequence[Array | None]) -> Detections:
        options, count = self.options, len(people)
        weights = np.zeros((len(self.rig), *self.canvas.size[::-1]), np.float32)
        for view, mask in enumerate(masks):
            if mask is not None and count:
                coded = cv2.threshold(
                    mask.view(np.uint8), 0, _PERSON - _BACKGROUND, cv2.THRESH_BINARY
                )[1]
                weights[view] = self.canvas.draw(view, coded + np.uint8(GREY[0] + _BACKGROUND))
                weights[view] -= GREY[0]
        start = np.repeat(people.xy[:, None], len(self.rig), axis=1)
        away = start - [camera.centre[:2] for camera in self.rig]
        away /= np.maximum(np.linalg.norm(away, axis=-1, keepdims=True), 1e-9)
        directions = [away[..., ::-1] * [1, -1], away]
        xy, heights = start.copy(), np.full(count, options.height)
        for iteration in range(options.iterations if count else 0):
            steps = options.step * 0.5 ** (iteration // 3) * _METRES_PER_STEP
            # One projection gives the axes, and their forward differences for the three moves.
            probes = [xy, xy + steps[0] * directions[0], xy + steps[1] * directions[1], xy]
            all_axes, visible = self._axes(
                np.vstack(probes), np.hstack([heights] * 3 + [heights + steps[2]])
            )
            axes, *moved = np.split(all_axes, 4)
            slopes, visible = (
                [probe - axes for probe in moved],
                np.all(np.split(visible, 4), axis=0),
            )
            cost = _Cost(weights, axes, visible, options.aspect)
            signs = np.array([0, 1, -1])
            for move, slope in enumerate(slopes):
                gains = cost.gain(axes + signs[:, None, None, None] * slope)
                if move < 2:
                    shifts = steps[move] * signs[:, None, None, None] * directions[move]
                    gains[np.linalg.norm(xy + shifts - start, axis=-1) > options.radius] = -np.inf
                    chosen = signs[gains.argmax(axis=0)][..., None]
                    xy, axes = xy + chosen * steps[move] * directions[move], axes + chosen * slope
                else:
                    heights = heights + steps[move] * signs[gains.sum(axis=2).argmax(axis=0)]
        boxes = Cylinders.project(self.rig, xy, heights, options.aspect * heights).boxes()
        return replace(people, heights=heights, boxes=self.rig.clip(boxes))


class _Cost:
    """The masks as the present boxes leave them, ready to price a move of any one box."""

    def __init__(self, weights: Array, axes: Array, visible: Array, aspect: float) -> None:
        self.visible, self.aspect = visible, aspect
        views, self.height, self.width = weights.shape
        self.column = np.rint(axes[..., 0])
        self.top, self.bottom = np.rint(axes[..., 1:] + 0.5).clip(0, self.height).transpose(2, 0, 1)
        self.half = np.rint(aspect * (axes[..., 2] - axes[..., 1]) / 2).clip(0, self.width)
        reach = int(self.half.max())
        profile = _left_over(np.arange(-reach, reach + 1)).astype(np.float32)
        left_over = weights.copy()
        table = np.dstack([self.column, self.half, self.top, self.bottom])[visible].astype(int)
        for view, (column, half, top, bottom) in zip(
            np.nonzero(visible)[1], table.tolist(), strict=True
        ):
            first, last = max(column - half, 0), min(column + half + 1, self.width)
            if first < last:
                left_over[view, top:bottom, first:last] *= profile[
                    first - column + reach : last - column + reach
                ]
        self.sums = np.zeros((views, self.height + 1, self.width), np.float32)
        for row in range(self.height):  # Several times faster than cumsum along this axis.
            np.add(self.sums[:, row], left_over[:, row], out=self.sums[:, row + 1])

    def _down_to(self, rows: Array, columns: Array) -> Array:
        whole = np.minimum(rows.astype(int), self.height - 1)
        views = np.arange(len(self.sums))[:, None]
        index = ((views * (self.height + 1) + whole[..., None]) * self.width) + columns
        above, below = self.sums.take(index), self.sums.take(index + self.width)
        return above + (below - above) * (rows - whole).astype(np.float32)[..., None]

    def gain(self, axes: Array) -> Array:
        """By how much each of (..., N, V, 3) boxes lowers the cost, given everyone else's."""
        half = np.maximum(self.aspect * (axes[..., 2] - axes[..., 1]) / 2, _NEAREST)[..., None]
        # Bins of columns that grow with d, so that each holds an equal part of the sum of 1/d.
        offsets = np.concatenate([half ** ((_BINS[1:] + _BINS[:-1]) / 2), 0.5 + 0 * half], -1)
        mass = np.concatenate([np.log(half) * np.diff(_BINS), 1 / _NEAREST + 0 * half], -1)
        exact = np.rint(axes[..., :1] + np.concatenate([offsets, -offsets], -1))
        columns = exact.clip(0, self.width - 1).astype(int)
        top, bottom = ((axes[..., end] + 0.5).clip(0, self.height) for end in (1, 2))
        total = self._down_to(bottom, columns) - self._down_to(top, columns)
        # Give back what this person's present box has taken from the pixels that it shares.
        shared = self._down_to(bottom.clip(self.top, self.bottom), columns)
        shared -= self._down_to(top.clip(self.top, self.bottom), columns)
        d = np.abs(columns - self.column[..., None])
        total += shared * np.where(d <= self.half[..., None], 1 / _left_over(d) - 1, 0)
        return (total * np.tile(mass, 2) * (exact == columns)).sum(axis=-1) * self.visible


def _left_over(d: Array) -> Array:
    return 1 - 1 / np.maximum(np.abs(d), _NEAREST)
