"""MODA, MODP, precision and recall, on the floor or in an image."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple, dataclass
from functools import partial
from typing import Self, TypeVar

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mvdet.detections import Array, Boxes, Detections
from mvdet.geometry.person import MATCH_RADIUS
from mvdet.geometry.polygons import box_iou, mostly_within

People = TypeVar("People", Detections, Boxes)
THRESHOLDS = np.round(np.arange(0.05, 0.995, 0.01), 2)
_SMOOTHING = 5
"""In steps of THRESHOLDS: the width over which MODA is averaged before the best is chosen."""
_AS_GOOD = 0.02
"""Points of MODA within which thresholds tie."""


def match(cost: Array, allowed: Array) -> tuple[Array, Array]:
    """As many allowed pairs as possible, and of such sets the cheapest."""
    forbidden = 1 + (1 + min(cost.shape)) * np.abs(cost[allowed]).max(initial=0)
    rows, columns = linear_sum_assignment(np.where(allowed, cost, forbidden))
    kept = allowed[rows, columns]
    return rows[kept], columns[kept]


def match_points(found: Array, truth: Array, radius: float) -> tuple[Array, Array, Array]:
    """Indices of the matched pairs, and their distances. Exactly at the radius is a match."""
    distance = cdist(found, truth)
    rows, columns = match(distance, distance <= radius + 1e-9)
    return rows, columns, distance[rows, columns]


@dataclass(frozen=True)
class Counts:
    """Sums over frames; add them up."""

    hits: int = 0
    false_alarms: int = 0
    misses: int = 0
    closeness: float = 0.0

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def moda(self) -> float:
        return 100 * (1 - (self.false_alarms + self.misses) / max(self.hits + self.misses, 1))

    @property
    def precision(self) -> float:
        return 100 * self.hits / max(self.hits + self.false_alarms, 1)

    @property
    def recall(self) -> float:
        return 100 * self.hits / max(self.hits + self.misses, 1)

    def summary(self) -> dict[str, float]:
        return {
            "moda": self.moda,
            "modp": 100 * self.closeness / max(self.hits, 1),
            "precision": self.precision,
            "recall": self.recall,
            "true_positives": self.hits,
            "false_positives": self.false_alarms,
            "misses": self.misses,
        }


def _count(closeness: Array, found: int, truth: int) -> Counts:
    hits = len(closeness)
    return Counts(hits, found - hits, truth - hits, float(closeness.sum()))


def count_ground(found: Detections, truth: Detections, radius: float = MATCH_RADIUS) -> Counts:
    distances = match_points(found.xy, truth.xy, radius)[2]
    return _count(1 - distances / radius, len(found), len(truth))


def count_boxes(found: Boxes, truth: Boxes, overlap: float = 0.5) -> Counts:
    """Closeness is the IoU here, so this MODP does not compare with the one on the floor."""
    iou = box_iou(found.xyxy, truth.xyxy)
    rows, columns = match(-iou, iou >= overlap)
    ignored = mostly_within(np.delete(found.xyxy, rows, axis=0), truth.ignore)
    return _count(iou[rows, columns], len(found) - int(ignored.sum()), len(truth))


def sweep(
    found: Mapping[int, People],
    truth: Mapping[int, People],
    count: Callable[[People, People], Counts],
    thresholds: Iterable[float],
) -> list[Counts]:
    """Counts over every labelled frame, at each score threshold."""
    levels = np.fromiter(thresholds, float)
    totals = np.zeros((len(levels), 4))
    for frame, people in truth.items():
        candidates = found.get(frame, people[:0])
        candidates = candidates[np.argsort(-candidates.score, kind="stable")]
        passing = np.searchsorted(-candidates.score, -levels, side="right")
        for size in np.unique(passing):
            totals[passing == size] += astuple(count(candidates[:size], people))
    return [Counts(int(a), int(b), int(c), float(d)) for a, b, c, d in totals]


def score_ground(
    found: Mapping[int, Detections], truth: Mapping[int, Detections], radius: float = MATCH_RADIUS
) -> Counts:
    return sweep(found, truth, partial(count_ground, radius=radius), [-np.inf])[0]


def best_threshold(
    found: Mapping[int, Detections], truth: Mapping[int, Detections]
) -> tuple[float, Counts]:
    """The middle of the best stretch of thresholds. The single best one is mostly luck."""
    from scipy.ndimage import gaussian_filter1d

    counts = sweep(found, truth, count_ground, THRESHOLDS)
    smooth = gaussian_filter1d([count.moda for count in counts], _SMOOTHING, mode="nearest")
    best = np.flatnonzero(smooth >= smooth.max() - _AS_GOOD)
    index = best[len(best) // 2]
    return float(THRESHOLDS[index]), counts[index]
