"""Validating on whole frames."""

from typing import Any

import numpy as np
import torch
from scipy.spatial.distance import cdist
from scipy.special import expit

from mvdet.backends.torch_backend import TorchBackend
from mvdet.detections import Array, Detections, Labels
from mvdet.evaluation.clear import THRESHOLDS, best_threshold
from mvdet.footage.selection import spread
from mvdet.geometry.person import MATCH_RADIUS
from mvdet.models.geometry import ModelGeometry
from mvdet.models.trained import TrainedModel
from mvdet.runtime.settings import Precision
from mvdet.training.data.scratch import ScratchFrames
from mvdet.training.settings import Schedule
from mvdet.training.task import Verdict

_SHOWN_SIGMA = 0.1
"""Metres: the size of a label in TensorBoard's picture."""


class FrameValidation:
    """Scores labelled frames as `detect` would, and finds the best threshold for them."""

    def __init__(
        self, geometry: ModelGeometry, frames: ScratchFrames, labels: Labels, schedule: Schedule
    ) -> None:
        self.geometry = geometry
        self.frames = frames
        self.precision = schedule.precision
        numbers = [number for number in frames.numbers if number in labels]
        self.labels = {n: labels[n] for n in spread(numbers, schedule.validation_frames)}

    def validate(
        self,
        model: TrainedModel,
        device: torch.device,
        shard: slice,
        precision: Precision | None = None,
    ) -> list[Any]:
        backend = TorchBackend(model, self.geometry, device, precision or self.precision)
        results: list[Any] = []
        for number in list(self.labels)[shard]:
            logits = backend(self.frames.images(number))
            found = self.geometry.decode(logits, THRESHOLDS[0], model.spec.nms)
            found = without_unsure(found, self.labels[number])
            results.append((number, found, None if results else logits))
        return results

    def judge(self, results: list[Any]) -> Verdict:
        if not results:
            return Verdict({})
        threshold, counts = best_threshold({n: found for n, found, _ in results}, self.labels)
        number, _, logits = results[0]
        cells = self.geometry.padded_grid.centres
        truth = heat(cells, self.labels[number].xy, _SHOWN_SIGMA).reshape(logits.shape)
        # Red is the model's answer and green the truth, so agreement shows as yellow.
        picture = np.stack([expit(logits), truth, 0.25 * self.geometry.inside], axis=-1)[::-1]
        scores = {key: counts.summary()[key] for key in ("moda", "modp", "precision", "recall")}
        return Verdict(
            scores | {"threshold": threshold, "frames": len(results)},
            threshold,
            picture.repeat(3, 0).repeat(3, 1),
        )


def without_unsure(found: Detections, labels: Detections) -> Detections:
    """Counted as false alarms, the people whom a teacher doubts would raise the threshold."""

    def is_near(places: Array) -> Array:
        return np.asarray((cdist(found.xy, places) <= MATCH_RADIUS).any(axis=1))

    return found[is_near(labels.xy) | ~is_near(labels.ignore)]


def heat(cells: Array, people: Array, sigma: float) -> Array:
    return np.exp(-cdist(cells, people, "sqeuclidean").min(axis=1, initial=np.inf) / (2 * sigma**2))
