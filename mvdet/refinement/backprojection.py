"""Fit people's boxes to the person masks of all views at once (equations 4 to 9).

Each person has one height and, in each view, a position of their own within R2 of the shared one.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from mvdet.detections import Array, Detections
from mvdet.geometry.camera import GREY
from mvdet.geometry.canvas import Canvas
from mvdet.geometry.cylinders import Cylinders
from mvdet.refinement.cost import Cost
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


class BackProjection:
    def __init__(self, site: Site, settings: FitSettings) -> None:
        self.rig = site.rig
        self.settings = settings
        self.canvas = Canvas.fit(site.rig, site.places(), _WORKING_HEIGHT)

    def __call__(self, people: Detections, masks: Sequence[Array | None]) -> Detections:
        # Equation 4: every view starts from the shared position, at the usual height.
        xy = np.repeat(people.xy[:, None], len(self.rig), axis=1)
        heights = np.full(len(people), self.settings.height)
        if len(people):
            xy, heights = self._fit(self._weights(masks), xy, heights)
        boxes = Cylinders.project(self.rig, xy, heights, self.settings.aspect * heights).boxes()
        return replace(people, heights=heights, boxes=self.rig.clip(boxes))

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

    def _fit(self, weights: Array, start: Array, heights: Array) -> tuple[Array, Array]:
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
            cost = Cost(weights, axes, visible, settings.aspect)
            for move, slope in zip(moves, slopes[:2], strict=True):
                gains = cost.gain(axes + signs * slope)
                # Equation 5: no view strays further than R2.
                strayed = np.linalg.norm(xy + signs * move - start, axis=-1)
                gains[strayed > settings.radius] = -np.inf
                best = _SIGNS[gains.argmax(axis=0)][..., None]
                xy = xy + best * move
                axes = axes + best * slope
            gains_of_all_views = cost.gain(axes + signs * slopes[2]).sum(axis=2)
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
        """(N, V, 3) column, top row and bottom row at the working scale; and who is visible."""
        people = Cylinders.project(self.rig, xy, heights).warped(self.canvas.affines)
        column = (people.foot[..., 0] + people.head[..., 0]) / 2
        top = people.head[..., 1]
        bottom = people.foot[..., 1]
        is_upright = bottom - top > people.width  # From straight above, there is no axis to fit.
        return np.stack([column, top, bottom], axis=-1), people.visible & is_upright
