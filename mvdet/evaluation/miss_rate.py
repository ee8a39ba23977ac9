"""Caltech's log-average miss rate."""

from collections.abc import Iterable

import numpy as np

from mvdet.detections import Array, Boxes
from mvdet.geometry.polygons import box_iou, mostly_within
from mvdet.scene.examples import Truth


def _verdicts(found: Boxes, truth: Truth) -> tuple[Array, Array]:
    """Scores of the detections that count, and whether each is a hit. The best choose first."""
    found = found[np.argsort(-found.score, kind="stable")]
    iou = box_iou(found.xyxy, truth.people)
    hit = np.zeros(len(found), bool)
    for row in np.flatnonzero((iou >= 0.5).any(axis=1)):
        if iou[row].max() >= 0.5:
            hit[row] = True
            iou[:, iou[row].argmax()] = 0
    counts = hit | ~mostly_within(found.xyxy, truth.ignore)
    return found.score[counts], hit[counts]


def miss_rate(images: Iterable[tuple[Boxes, Truth]]) -> dict[str, float]:
    """The geometric mean of the miss rate at nine rates from 0.01 to 1 false positive an image."""
    verdicts = []
    people = 0
    for found, truth in images:
        verdicts.append(_verdicts(found, truth))
        people += len(truth.people)
    scores, hit = map(np.concatenate, zip(*verdicts, strict=True))
    hit = hit[np.argsort(-scores, kind="stable")]
    missed = np.append(1, 1 - np.cumsum(hit) / max(people, 1))
    points = np.searchsorted(np.cumsum(~hit) / len(verdicts), np.logspace(-2, 0, 9), side="right")
    return {
        "miss_rate": 100 * float(np.exp(np.log(np.maximum(missed[points], 1e-10)).mean())),
        "counted_boxes": people,
        "images": len(verdicts),
    }
