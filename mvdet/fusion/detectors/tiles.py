"""Showing a picture to a detector at scales that suit the people in it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Self, TypeAlias

import cv2
import numpy as np

from mvdet.detections import Array, Boxes
from mvdet.geometry.camera import Camera, Size, size_of
from mvdet.geometry.canvas import quarter_turn
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.polygons import box_area, box_intersection, box_iou
from mvdet.models.nms import greedy_nms

_SHORT_SIDE = 480
"""Pixels: the least that DETR was trained on."""
_PASS = np.array([1066, 600])
"""The width and height that one pass takes at most, which bounds its time."""
_PIXELS = int(_PASS.prod())
_MOST_ZOOM = 1.5
"""For which further passes are made. Only a small picture, which fits one pass, grows more."""
_SMALL_PEOPLE = 10
"""The percentile of people's heights that must be large enough. The rest are too far to matter."""
_WORTH_TILING = 1.25
"""The least gain in scale for which closer passes are made."""
_SMALLEST_TILE = 0.6
"""As a share of a pass. A detector needs some of the surroundings."""
_AT_THE_EDGE = 4
"""Pixels within which a box is taken to be cut by its tile."""
_REPEAT_IOU = 0.8
_REPEAT_IOU_ACROSS_PASSES = 0.45
"""From which two boxes are one person. Within a pass, the detector has told people apart itself."""
_PIECE_INSIDE = 0.85
_PIECE_IOU = 0.25
"""A box that lies so far inside another pass's, and is not tiny beside it, is a piece of it."""
_SURE_SCORE = 0.7
_FULL = 14
"""DETR gives about 20 sure boxes a pass, however many people there are, and starts to miss some
from this many on."""
_MOST_SPLITS = 2
"""Of a full pass, and then of its full halves. Each doubles the time."""
_TALL_PEOPLE = 75
"""The percentile of the boxes' widths or heights by which two halves overlap."""

Tile: TypeAlias = tuple[int, int, int, int]


@dataclass(frozen=True)
class Tiling:
    """One pass over the whole picture, and closer ones over the parts where people are small."""

    turns: int
    """Quarter turns, anticlockwise, that stand the people upright. The rest is after the turn."""
    zoom: float
    tiles: tuple[Tile, ...] = ()
    tile_zoom: float = 1.0

    @classmethod
    def whole(cls, camera: Camera) -> Self:
        """For an upright camera with no calibration: one pass, as close as a pass can be."""
        return cls(0, _zoom(np.array(camera.size), _MOST_ZOOM))

    @classmethod
    def plan(cls, camera: Camera, places: Array, person_height: float) -> Self:
        """`person_height` is the height in pixels that the detector needs."""
        people = Cylinders.project([camera], places)[:, 0]
        people = people[people.visible]
        turn = quarter_turn(people) if len(people) else np.eye(2)
        turns = round(math.atan2(turn[0, 1], turn[0, 0]) / (math.pi / 2)) % 4
        size = np.abs(turn @ camera.size)
        needed = (
            person_height / np.percentile(people.apparent_height, _SMALL_PEOPLE)
            if len(people)
            else 0
        )
        zoom = _zoom(size, needed)
        needed = min(needed, _MOST_ZOOM)
        if needed <= _WORTH_TILING * zoom:
            return cls(turns, zoom)
        small = people[people.apparent_height * zoom < person_height]
        points = (
            np.concatenate([small.foot, small.head]) - np.divide(camera.size, 2)
        ) @ turn.T + size / 2
        overlap = person_height / zoom
        low = np.maximum(points.min(axis=0) - overlap, 0)
        high = np.minimum(points.max(axis=0) + overlap, size)
        tile = np.minimum(_PASS / needed, size)
        counts = np.maximum(
            np.ceil((high - low - overlap) / np.maximum(tile - overlap, tile / 2)), 1
        )
        tile = np.clip((high - low + (counts - 1) * overlap) / counts, tile * _SMALLEST_TILE, tile)
        first, last = np.minimum(low, size - tile), np.maximum(high - tile, 0)
        xs, ys = (np.linspace(first[axis], last[axis], int(counts[axis])) for axis in (0, 1))
        tiles = [(int(x), int(y), int(x + tile[0]), int(y + tile[1])) for x, y in product(xs, ys)]
        return cls(turns, zoom, tuple(tiles), float(needed))

    def detect(self, network: Callable[[Array], Boxes], image: Array) -> Boxes:
        upright = np.ascontiguousarray(np.rot90(image, self.turns))
        size = size_of(upright)
        passes = [_look(network, upright, (0, 0, *size), self.zoom)]
        passes += [_look(network, upright, tile, self.tile_zoom) for tile in self.tiles]
        return _turned(_merge(passes), -self.turns, size)

    def look_into_crowds(
        self, network: Callable[[Array], Boxes], image: Array, found: Boxes
    ) -> Boxes:
        """Add to what `detect` has found, from both halves of each pass that was full."""
        upright = np.ascontiguousarray(np.rot90(image, self.turns))
        size = size_of(upright)
        found = _turned(found, self.turns, size_of(image))
        tiles = list(self.tiles) or [(0, 0, *size)]
        for _ in range(_MOST_SPLITS):
            tiles = [half for tile in tiles for half in _halves(tile, found)]
            looks = [_look(network, upright, tile, _zoom_into(tile)) for tile in tiles]
            found = _merge([found, *looks])
        return _turned(found, -self.turns, size)


def is_crowded(found: Boxes) -> bool:
    """Whether any pass could have been full."""
    return int((found.score >= _SURE_SCORE).sum()) >= _FULL


def _halves(tile: Tile, found: Boxes) -> list[Tile]:
    """Two tiles with about as many of its people each; none unless it is full."""
    low, high = np.split(found.xyxy, 2, axis=1)
    inside = found[((low >= tile[:2]) & (high <= tile[2:])).all(axis=1)]
    if not is_crowded(inside):
        return []
    low, high = np.split(inside.xyxy[inside.score >= _SURE_SCORE], 2, axis=1)
    overlaps = np.percentile(high - low, _TALL_PEOPLE, axis=0)
    axis = int((np.std(low + high, axis=0) / overlaps).argmax())
    middle = np.median(low[:, axis] + high[:, axis]) / 2
    first, second = list(tile), list(tile)
    first[axis + 2] = min(math.ceil(middle + overlaps[axis]), tile[axis + 2])
    second[axis] = max(math.floor(middle - overlaps[axis]), tile[axis])
    return [(left, top, right, bottom) for left, top, right, bottom in (first, second)]


def _zoom_into(tile: Tile) -> float:
    return _zoom(np.subtract(tile[2:], tile[:2]), _MOST_ZOOM)


def _turned(found: Boxes, turns: int, size: Size) -> Boxes:
    """With a picture of that size, by quarter turns anticlockwise."""
    width, height = size
    left, top, right, bottom = found.xyxy.T
    for _ in range(turns % 4):
        left, top, right, bottom = top, width - right, bottom, width - left
        width, height = height, width
    return Boxes(np.column_stack([left, top, right, bottom]), found.score)


def _zoom(size: Array, needed: float) -> float:
    return float(min(max(needed, _SHORT_SIDE / size.min()), math.sqrt(_PIXELS / size.prod())))


def _look(network: Callable[[Array], Boxes], image: Array, tile: Tile, zoom: float) -> Boxes:
    part = image[tile[1] : tile[3], tile[0] : tile[2]]
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    found = network(cv2.resize(part, None, fx=zoom, fy=zoom, interpolation=method))
    origin = np.tile(tile[:2], 2)
    boxes = np.clip(found.xyxy / zoom + origin, origin, np.tile(tile[2:], 2))
    # A person cut by a tile's edge is whole in another pass.
    inner = np.array(tile) != [0, 0, *size_of(image)]
    is_cut = ((np.abs(boxes - tile) < _AT_THE_EDGE) & inner).any(axis=1)
    return Boxes(boxes, found.score)[~is_cut]


def _merge(passes: list[Boxes]) -> Boxes:
    """Drop a box that repeats, or is a piece of, a better one from another pass."""
    boxes = np.concatenate([found.xyxy for found in passes])
    scores = np.concatenate([found.score for found in passes])
    source = np.repeat(range(len(passes)), [len(found) for found in passes])
    iou = box_iou(boxes, boxes)
    is_inside = box_intersection(boxes, boxes) > _PIECE_INSIDE * box_area(boxes)
    is_piece = is_inside & (iou > _PIECE_IOU)
    across_passes = (source[:, None] != source) & ((iou > _REPEAT_IOU_ACROSS_PASSES) | is_piece)
    repeats = (iou > _REPEAT_IOU) | across_passes
    return Boxes(boxes, scores)[greedy_nms(scores, lambda index, _: repeats[index])]
