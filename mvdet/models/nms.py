"""From a map of scores to people. A higher score always has priority; ties go by index."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from mvdet.detections import Array
from mvdet.geometry.polygons import box_iou


def nms_points(xy: Array, scores: Array, radius: float) -> Array:
    """Indices, best first, of the points that no better survivor is within `radius` of."""
    neighbours = KDTree(xy).query_ball_point(xy, radius) if len(xy) else []
    dropped, kept = np.zeros(len(xy), bool), []
    for index in np.argsort(-scores, kind="stable"):
        if not dropped[index]:
            kept.append(index)
            dropped[neighbours[index]] = True
    return np.array(kept, int)


def nms_boxes(
    boxes: Array, scores: Array, overlap: float, measure: Callable[[Array, Array], Array] = box_iou
) -> Array:
    """Indices, best first, of the boxes that no better survivor overlaps by more than `overlap`."""
    order, kept = np.argsort(-scores, kind="stable"), []
    while len(order):
        kept.append(order[0])
        order = order[1:][measure(boxes[order[:1]], boxes[order[1:]])[0] <= overlap]
    return np.array(kept, int)


def peaks(scores: Array, among: Array) -> Array:
    """(N, 2) rows and columns of the local maxima within the mask `among`."""
    highest = among & (scores >= cv2.dilate(scores, np.ones((3, 3), np.uint8)))
    return np.column_stack(np.divmod(np.flatnonzero(highest), scores.shape[1]))


def centroids(logits: Array, cells: Array, reach: int) -> Array:
    """Fractional rows and columns: around each peak, the mean weighted by squared probability."""
    offsets = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
    around = cells[:, None] + offsets
    held = np.clip(around, 0, np.subtract(logits.shape, 1))
    weights = expit(logits[held[..., 0], held[..., 1]].astype(float)) ** 2 * (held == around).all(
        axis=-1
    )
    return cells + weights @ offsets / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
