"""From a map of scores to people. A higher score always has priority; ties go by index."""

import cv2
import numpy as np
from scipy.spatial import KDTree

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


def nms_boxes(boxes: Array, scores: Array, overlap: float) -> Array:
    """Indices, best first, of the boxes that no better survivor overlaps by more than `overlap`."""
    order, kept = np.argsort(-scores, kind="stable"), []
    while len(order):
        kept.append(order[0])
        order = order[1:][box_iou(boxes[order[:1]], boxes[order[1:]])[0] <= overlap]
    return np.array(kept, int)


def peaks(scores: Array, among: Array) -> Array:
    """(N, 2) rows and columns of the local maxima within the mask `among`."""
    return np.argwhere(among & (scores >= cv2.dilate(scores, np.ones((3, 3), np.uint8))))


def centroids(probability: Array, cells: Array, reach: int) -> Array:
    """Fractional rows and columns: the centre of each peak's mass within `reach` cells."""
    offsets = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
    around = cells[:, None] + offsets + reach
    weights = np.pad(probability, reach)[around[..., 0], around[..., 1]].astype(float) ** 2
    return cells + weights @ offsets / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
