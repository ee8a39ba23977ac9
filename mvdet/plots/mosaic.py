"""One frame as a picture: each view with its boxes, beside the floor map."""

import math
from collections import deque
from functools import cached_property
from typing import Literal, TypeAlias

import cv2
import numpy as np

from mvdet.detections import Array, Detections, Frame
from mvdet.geometry.camera import Size, size_of
from mvdet.plots.drawing import INK, PAPER, colour_of, label, outline, point, write_names
from mvdet.plots.floor import CAPTION, FloorMap, FloorPlan
from mvdet.plots.views import draw_shapes
from mvdet.scene import Scene

_VIEWS_WIDTH = 1120
_GAP = 4
"""Pixels, of all the views together and between them."""
_TRAIL = 2.5
"""Seconds of each track that are drawn behind a person."""
_BLURRED_SIDE = 32
"""Pixels that are left along a blurred view. A face that fills a tenth of it is then three wide."""
_LONE_MAP = 720
"""Pixels: the height of a map with no views beside it."""

Video: TypeAlias = bool | Literal["blur", "map"]


def _blurred(image: Array, size: Size) -> Array:
    """All of it, since whoever was not found must be hidden too."""
    few = [math.ceil(side * _BLURRED_SIDE / max(size)) for side in size]
    reduced = cv2.resize(image, few, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(reduced, (3, 3), 0), size, interpolation=cv2.INTER_CUBIC)


class Mosaic:
    def __init__(self, scene: Scene, video: Video = True) -> None:
        self.scene = scene
        self._video = video
        count = len(scene.rig)
        self.columns = math.ceil(math.sqrt(count))
        aspect = np.median([camera.size[0] / camera.size[1] for camera in scene.rig])
        width = min(_VIEWS_WIDTH // self.columns, 720)
        self.tile = width, round(width / max(aspect, 1))
        self.height = max(480, math.ceil(count / self.columns) * self.tile[1])
        if video == "map":
            self.height = _LONE_MAP
        grid = scene.site.grid
        floor_width = round(self.height * np.clip(grid.extent[0] / grid.extent[1], 0.6, 1.15))
        self.floor = FloorMap(scene.rig, FloorPlan.of(scene), (floor_width, self.height))
        self._recent: deque[tuple[float, dict[int, Array]]] = deque()

    @cached_property
    def _empty_floor(self) -> Array:
        return self.floor.add_shapes_and_cameras(self.floor.blank())

    @cached_property
    def _overlays(self) -> list[tuple[Array, Array]]:
        """At the size of each view: its shapes on black, and how much of the view shows through."""
        overlays = []
        for camera in self.scene.rig:
            zoom = float((np.subtract(self.tile, _GAP) / camera.size).min())
            width, height = (int(side * zoom) for side in camera.size)
            on_black, on_white = (np.full((height, width, 3), grey, np.uint8) for grey in (0, 255))
            for ground in (on_black, on_white):
                names = draw_shapes(ground, camera.resized((width, height)), self.floor.plan)
                write_names(ground, names, CAPTION)
            overlays.append((on_black, cv2.subtract(on_white, on_black)))
        return overlays

    def draw(self, frame: Frame, truth: Detections | None = None) -> Array:
        """`truth` is drawn on the floor as rings of half a metre."""
        people = frame.people
        ids = (np.arange(len(people)) if people.ids is None else people.ids).tolist()
        floor = self._draw_floor(frame, ids, truth)
        return floor if self._video == "map" else np.hstack([self._draw_views(frame, ids), floor])

    def _draw_views(self, frame: Frame, ids: list[int]) -> Array:
        people = frame.people
        boxes = self.scene.rig.boxes(people.xy) if people.boxes is None else people.boxes
        picture = np.full((self.height, self.columns * self.tile[0], 3), PAPER, np.uint8)
        for view, (camera, image) in enumerate(zip(self.scene.rig, frame.images, strict=True)):
            overlay, through = self._overlays[view]
            width, height = size_of(overlay)
            row, column = divmod(view, self.columns)
            tile = picture[row * self.tile[1] :, column * self.tile[0] :][:height, :width]
            if image is not None:
                shown = cv2.multiply(self._shown(image, (width, height)), through, scale=1 / 255)
                tile[:] = cv2.add(shown, overlay)
                for index in np.argsort(boxes[:, view, 3])[: np.isfinite(boxes[:, view, 3]).sum()]:
                    box = boxes[index, view] * width / camera.size[0]
                    colour = colour_of(ids[index])
                    cv2.rectangle(tile, point(box[:2]), point(box[2:]), colour, 1 + (width > 400))
                    if people.ids is not None:
                        label(tile, str(ids[index]), box[:2], PAPER, colour)
            label(tile, camera.name + " (no picture)" * (image is None), np.zeros(2), INK, PAPER)
        return picture

    def _shown(self, image: Array, size: Size) -> Array:
        while image.shape[1] >= 2 * size[0]:
            image = cv2.resize(image, None, fx=0.5, fy=0.5)
        return _blurred(image, size) if self._video == "blur" else cv2.resize(image, size)

    def _draw_floor(self, frame: Frame, ids: list[int], truth: Detections | None) -> Array:
        people = frame.people
        image = self._empty_floor.copy()
        places = self.floor.pixels(people.xy)
        metre = self.floor.zoom[0]
        for at in [] if truth is None else self.floor.pixels(truth.xy):
            cv2.circle(image, point(at), round(0.5 * metre), (170, 176, 188), 1, cv2.LINE_AA)
        if people.ids is not None and frame.time is not None:
            self._recent.append((frame.time, dict(zip(ids, places, strict=True))))
            while self._recent[0][0] < frame.time - _TRAIL:
                self._recent.popleft()
        for identity, at in zip(ids, places, strict=True):
            colour = colour_of(identity)
            if trail := [past[identity] for _, past in self._recent if identity in past]:
                outline(image, np.array(trail), colour, closed=False)
                label(image, str(identity), at + np.array([6, -3]), colour)
            cv2.circle(
                image, point(at), int(np.clip(0.2 * metre, 3, 9)), colour, cv2.FILLED, cv2.LINE_AA
            )
        time = "" if frame.time is None else f"   {frame.time:.1f} s"
        time = f"   {frame.date:%Y-%m-%d %H:%M:%S}" if frame.date else time
        label(
            image,
            f"frame {frame.number}{time}   {len(people)} people",
            np.zeros(2),
            ground=PAPER,
        )
        return image
