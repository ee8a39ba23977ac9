"""Plane shapes: polygons, segments and boxes."""

from collections.abc import Iterable

import numpy as np

from mvdet.detections import Array


def cross(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def in_polygon(points: Array, polygon: Array) -> Array:
    """Which of (N, 2) points lie inside, by the even-odd rule."""
    start = polygon
    end = np.roll(polygon, -1, axis=0)
    y = points[:, None, 1]
    left = cross(end - start, points[:, None] - start) > 0
    rising = (start[:, 1] <= y) & (y < end[:, 1])
    falling = (end[:, 1] <= y) & (y < start[:, 1])
    return ((rising & left) | (falling & ~left)).sum(axis=1) % 2 == 1


def distance_to_edge(points: Array, polygon: Array) -> Array:
    """From each of (N, 2) points to the nearest side."""
    sides = np.roll(polygon, -1, axis=0) - polygon
    offsets = points[:, None] - polygon
    along = (offsets * sides).sum(axis=-1) / np.maximum((sides**2).sum(axis=-1), 1e-12)
    return np.linalg.norm(offsets - along.clip(0, 1)[..., None] * sides, axis=-1).min(axis=1)


def is_flat(polygon: Array) -> bool:
    """Whether its corners lie on one line, to within a millionth of its length."""
    length, width = np.linalg.svd(polygon - polygon[0], compute_uv=False)
    return bool(width <= 1e-6 * length)


def points_in(polygon: Array, across: int = 40) -> Array:
    """A lattice over the inside, of up to `across` points each way."""
    xs, ys = np.linspace(polygon.min(axis=0), polygon.max(axis=0), 2 * across + 1)[1::2].T
    points = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    return points[in_polygon(points, polygon)]


def roomiest(polygon: Array, others: Iterable[Array] = ()) -> Array:
    """The place in it that is furthest from its own sides, and if it can be, outside the others."""
    places = np.vstack([polygon.mean(axis=0), points_in(polygon, across=15)])
    room = distance_to_edge(places, polygon) * in_polygon(places, polygon)
    low, high = polygon.min(axis=0), polygon.max(axis=0)
    for other in (o for o in others if ((o.max(axis=0) > low) & (o.min(axis=0) < high)).all()):
        outside = distance_to_edge(places, other) * ~in_polygon(places, other)
        room = np.minimum(room, outside) if (room * outside).any() else room
    return places[room.argmax()]


def along(corners: Array, closed: bool = True, points: int = 240) -> Array:
    """The corners, with so many points spread between them, for a lens to bend."""
    path = np.vstack([corners, corners[:1]]) if closed else corners
    reach = np.concatenate([[0], np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()])
    stops = np.union1d(reach, np.linspace(0, reach[-1], points))
    return np.column_stack([np.interp(stops, reach, axis) for axis in path.T])


def box_area(boxes: Array) -> Array:
    return np.clip(boxes[..., 2:] - boxes[..., :2], 0, None).prod(axis=-1)


def box_feet(boxes: Array) -> Array:
    """(N, 2): the middle of each box's lower edge."""
    return np.column_stack([boxes[:, ::2].mean(axis=1), boxes[:, 3]])


def pixel_span(box: Array) -> tuple[slice, slice]:
    """The rows and columns that a box covers."""
    left, top, right, bottom = np.maximum(np.rint(box), 0).astype(int)
    return slice(top, bottom), slice(left, right)


def _shared_area(a: Array, b: Array) -> Array:
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def box_intersection(a: Array, b: Array) -> Array:
    """(N, M) areas shared by (N, 4) and (M, 4) boxes given as left, top, right, bottom."""
    return _shared_area(a[:, None], b)


def paired_iou(a: Array, b: Array) -> Array:
    """Of each of (..., 4) boxes with its counterpart."""
    shared = _shared_area(a, b)
    return shared / np.maximum(box_area(a) + box_area(b) - shared, 1e-12)


def box_iou(a: Array, b: Array) -> Array:
    return paired_iou(a[:, None], b)


def box_containment(a: Array, b: Array) -> Array:
    """The share of the smaller box of each pair that lies in the other."""
    return box_intersection(a, b) / np.maximum(np.minimum(box_area(a)[:, None], box_area(b)), 1e-12)


def mostly_within(boxes: Array, regions: Array) -> Array:
    """Which boxes have half of their area or more in one of the regions."""
    return np.any(box_intersection(boxes, regions) >= 0.5 * box_area(boxes)[:, None], axis=1)


def warp_boxes(boxes: Array, affines: Array) -> Array:
    """(..., V, 4) boxes after each view's (V, 3, 3) map. They turn by whole quarters only."""
    linear = affines[:, :2, :2]
    low, high = np.split(boxes[..., None], 2, axis=-2)
    middle = (linear @ (low + high) / 2)[..., 0] + affines[:, :2, 2]
    is_turned = np.abs(linear[:, :1, 1]) > np.abs(linear[:, :1, 0])
    sides = (high - low)[..., 0] * np.linalg.norm(linear, axis=1)
    half = np.where(is_turned, sides[..., ::-1], sides) / 2
    return np.concatenate([middle - half, middle + half], axis=-1)


def corners(xywh: Array) -> Array:
    """Left, top, width, height as left, top, right, bottom."""
    return np.concatenate([xywh[..., :2], xywh[..., :2] + xywh[..., 2:4]], axis=-1)
