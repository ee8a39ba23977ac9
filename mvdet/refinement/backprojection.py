"""Fit people's boxes to the person masks of all views at once (equations 4 to 9).

Each person has one height and, in each view, a position of their own within R2 of the shared one.
A 2D detector's boxes are tighter than masks can make them, so they stay, and hold their pixels.
So do those of hidden people. Any other is replaced only by one that fits its mask clearly better.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from mvdet.detections import Array, Detections
from mvdet.geometry.camera import GREY
from mvdet.geometry.canvas import Canvas
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.polygons import paired_iou
from mvdet.refinement.cost import Cost
from mvdet.refinement.outlines import has_outline, is_hidden
from mvdet.refinement.settings import FitSettings
from mvdet.scene import Site

_PERSON = 141
_BACKGROUND = -47
"""Pixel weights of 1 and -1/3, as offsets from the canvas's grey, which then counts as neither."""
_WORKING_HEIGHT = 64
"""Pixels of a typical person at the working scale, where one pixel is about 3 cm."""
_METRES_PER_STEP = np.array([0.03, 0.03, 0.022])
"""What a step of 1 moves sideways, away from the camera, and up."""
_HALVING = 3
"""Iterations after which the paper halves its step τ."""
_SIGNS = np.array([0, 1, -1])
"""Stay, step forward, step back. The first wins a tie."""
_CLEARLY_BETTER = 0.05
"""By how much a fitted box must beat the given one, as a share of the most that a box can gain."""
_ALREADY_GOOD = 0.7
"""The IoU with the fitted box from which the given one stays. The cost is drawn to a leg or to the
torso, and places a box no better. Both were chosen on the training frames of PETS and Terrace."""


def _axes_of(people: Cylinders) -> Array:
    """(N, V, 3) column, top row and bottom row."""
    column = (people.foot[..., 0] + people.head[..., 0]) / 2
    return np.stack([column, people.head[..., 1], people.foot[..., 1]], axis=-1)


class _Boxes(NamedTuple):
    """What the ascent may do with each of the (N, V) boxes that came in."""

    axes: Array
    is_fixed: Array
    is_free: Array
    has_height: Array
    """(N,), from a 2D detector's boxes."""


class BackProjection:
    def __init__(self, site: Site, settings: FitSettings) -> None:
        self.rig = site.rig
        self.settings = settings
        self.canvas = Canvas.fit(site.rig, site.places(), _WORKING_HEIGHT)

    def __call__(self, people: Detections, masks: Sequence[Array | None]) -> Detections:
        """With heights, which are NaN for anyone whom neither the method nor a mask measured."""
        known = np.full(len(people), np.nan) if people.heights is None else people.heights
        heights = np.nan_to_num(known, nan=self.settings.height)
        boxes = self.rig.boxes(people.xy, heights) if people.boxes is None else people.boxes
        detected = np.zeros(boxes.shape[:2], bool) if people.detected is None else people.detected
        is_fixed = detected | is_hidden(self.rig, people.xy, boxes)
        is_free = has_outline(masks, np.where(is_fixed[..., None], np.nan, boxes))
        if not is_free.any():
            return replace(people, heights=known, boxes=boxes)

        given_axes = _axes_of(Cylinders.from_boxes(boxes).warped(self.canvas.affines))
        given = _Boxes(given_axes, is_fixed, is_free, detected.sum(axis=1) > 0)
        weights = self._weights(masks)
        # Equation 4: every view starts from the shared position.
        start = np.repeat(people.xy[:, None], len(self.rig), axis=1)
        xy, heights = self._fit(weights, given, start, heights)

        axes, has_axis = self._axes(xy, heights)
        cost = self._cost(weights, given, axes, has_axis)
        improvement = (cost.gain(axes) - cost.gain(given.axes)) / (_PERSON * cost.most(axes))
        is_fitted = is_free & has_axis
        fitted = Cylinders.project(self.rig, xy, heights, self.settings.aspect * heights).boxes()
        fitted = self.rig.clip(fitted)
        is_off = paired_iou(fitted, boxes) < _ALREADY_GOOD
        is_better = is_fitted & is_off & (improvement > _CLEARLY_BETTER)
        return replace(
            people,
            heights=np.where(is_fitted.any(axis=1), heights, known),
            boxes=np.where(is_better[..., None], fitted, boxes),
        )

    def _cost(self, weights: Array, given: _Boxes, axes: Array, has_axis: Array) -> Cost:
        axes = np.where(given.is_fixed[..., None], given.axes, axes)
        counts = has_axis & (given.is_fixed | given.is_free)
        return Cost(weights, axes, counts, self.settings.aspect)

    def _weights(self, masks: Sequence[Array | None]) -> Array:
        """(V, H, W) at the working scale."""
        weights = np.zeros((len(self.rig), *self.canvas.size[::-1]), np.float32)
        for view, mask in enumerate(masks):
            if mask is not None:
                contrast = _PERSON - _BACKGROUND
                coded = cv2.threshold(mask.view(np.uint8), 0, contrast, cv2.THRESH_BINARY)[1]
                weights[view] = self.canvas.draw(view, coded + np.uint8(GREY[0] + _BACKGROUND))
                weights[view] -= GREY[0]
        return weights

    def _fit(
        self, weights: Array, given: _Boxes, start: Array, heights: Array
    ) -> tuple[Array, Array]:
        """Equation 8, along one direction at a time, from (N, V, 2) positions and (N,) heights."""
        settings = self.settings
        away = start - [camera.centre[:2] for camera in self.rig]
        away /= np.maximum(np.linalg.norm(away, axis=-1, keepdims=True), 1e-9)
        sideways = away[..., ::-1] * [1, -1]
        signs = _SIGNS[:, None, None, None]
        xy = start
        for iteration in range(settings.iterations):
            tau = settings.step * 0.5 ** (iteration // _HALVING)
            across, along, taller = tau * _METRES_PER_STEP
            moves = [across * sideways, along * away]
            axes, slopes, visible = self._differences(xy, heights, moves, taller)
            cost = self._cost(weights, given, axes, visible)
            for move, slope in zip(moves, slopes[:2], strict=True):
                gains = cost.gain(axes + signs * slope)
                # Equation 5: no view strays further than R2.
                strayed = np.linalg.norm(xy + signs * move - start, axis=-1)
                gains[strayed > settings.radius] = -np.inf
                best = _SIGNS[gains.argmax(axis=0)][..., None]
                xy = xy + best * move
                axes = axes + best * slope
            gains = cost.gain(axes + signs * slopes[2]) * given.is_free
            gains_of_all_views = gains.sum(axis=2) * ~given.has_height
            heights = heights + taller * _SIGNS[gains_of_all_views.argmax(axis=0)]
        return xy, heights

    def _differences(
        self, xy: Array, heights: Array, moves: Sequence[Array], taller: float
    ) -> tuple[Array, list[Array], Array]:
        """The axes, their forward differences (equation 9), and who stays visible throughout."""
        probes = [(xy, heights), *((xy + move, heights) for move in moves), (xy, heights + taller)]
        all_axes, all_visible = self._axes(*map(np.concatenate, zip(*probes, strict=True)))
        axes, *moved = np.split(all_axes, len(probes))
        visible = np.all(np.split(all_visible, len(probes)), axis=0)
        return axes, [probe - axes for probe in moved], visible

    def _axes(self, xy: Array, heights: Array) -> tuple[Array, Array]:
        """The axes at the working scale, and who is visible."""
        people = Cylinders.project(self.rig, xy, heights).warped(self.canvas.affines)
        length = people.foot[..., 1] - people.head[..., 1]
        is_upright = length > people.width  # From straight above, there is no axis to fit.
        return _axes_of(people), people.visible & is_upright
