"""The semantic paper's per-camera figures, on image boxes at an IoU of 0.5."""

import numpy as np

from mvdet.detections import BoxLabels
from mvdet.evaluation.clear import Counts, count_boxes, sweep


def average_precision(curve: list[Counts]) -> float:
    """The area under precision against recall, from counts at rising thresholds."""
    recall = np.array([counts.recall for counts in curve[::-1]])
    precision = np.maximum.accumulate([counts.precision for counts in curve])[::-1]
    return float(np.diff(recall, prepend=0) @ precision / 100)


def score_boxes(found: BoxLabels, truth: BoxLabels) -> dict[str, float]:
    scores = np.concatenate([[-np.inf], *(boxes.score for boxes in found.values())])
    levels = np.quantile(scores, np.linspace(0, 1, 101), method="nearest")
    curve = sweep(found, truth, count_boxes, levels)
    counts = curve[0]
    return {
        "precision": counts.precision,
        "recall": counts.recall,
        "f_score": 200
        * counts.hits
        / max(2 * counts.hits + counts.false_alarms + counts.misses, 1),
        "auc": average_precision(curve),
        "moda": counts.moda,
        "modp": counts.summary()["modp"],
    }
