"""From a map of scores to people. A higher score always has priority; ties go by index."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from mvdet.detections import Array
from mvdet.geometry.polygons import box_iou


def greedy_nms(scores: Array, rivals: Callable[[int, Array], Array | list[int]]) -> Array:
    """Indices, best first, of the candidates that no better survivor suppresses.

    `rivals(index, is_open)` gives the indices or the mask of those that a survivor suppresses. It
    need only look among those that are still open.
    """
    is_open = np.ones(len(scores), bool)
    kept = []
    for index in np.argsort(-scores, kind="stable").tolist():
        if is_open[index]:
            kept.append(index)
            is_open[index] = False
            is_open[rivals(index, is_open)] = False
    return np.array(kept, int)


def nms_points(xy: Array, scores: Array, radius: float) -> Array:
    """Indices, best first, of the points that no better survivor is within `radius` of."""
    neighbours = KDTree(xy).query_ball_point(xy, radius) if len(xy) else []
    return greedy_nms(scores, lambda index, _: neighbours[index])


def nms_boxes(
    boxes: Array, scores: Array, overlap: float, measure: Callable[[Array, Array], Array] = box_iou
) -> Array:
    """Indices, best first, of the boxes that no better survivor overlaps by more than `overlap`."""

    def overlapping(index: int, is_open: Array) -> Array:
        others = np.flatnonzero(is_open)
        is_apart = measure(boxes[index, None], boxes[others])[0] <= overlap
        return others[~is_apart]

    return greedy_nms(scores, overlapping)


def peaks(scores: Array, among: Array) -> Array:
    """(N, 2) rows and columns of the local maxima within the mask `among`."""
    highest = among & (scores >= cv2.dilate(scores, np.ones((3, 3), np.uint8)))
    return np.column_stack(np.divmod(np.flatnonzero(highest), scores.shape[1]))


def centroids(logits: Array, cells: Array, reach: int) -> Array:
    """Fractional rows and columns: around each peak, the mean weighted by squared probability."""
    offsets = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
    around = cells[:, None] + offsets
    held = np.clip(around, 0, np.subtract(logits.shape, 1))
    on_the_map = (held == around).all(axis=-1)
    weights = expit(logits[held[..., 0], held[..., 1]].astype(float)) ** 2 * on_the_map
    return cells + weights @ offsets / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
