"""The last step of training the fast model: int8, if the validation frames bear it out."""

import logging
from dataclasses import replace

import torch

from mvdet.backends.int8 import GROUP, quantised
from mvdet.evaluation.clear import Counts, score_ground
from mvdet.footage.selection import spread
from mvdet.models.trained import TrainedModel
from mvdet.training.frame_validation import FrameValidation

log = logging.getLogger(__name__)

_PICTURES = 32
"""On which each layer's range is measured."""
_MOST_LOSS = 0.3
"""Points of MODA. One error more is always allowed, since any rounding can tip one person."""


def quantise(model: TrainedModel, validation: FrameValidation, device: torch.device) -> None:
    """Give the model its `int8`, unless that is less accurate or cannot be checked."""
    geometry = validation.geometry
    exact = _counts(model, validation, device)
    if exact.moda <= 0 or not exact.hits or geometry.canvas.size[0] % GROUP:
        return
    frames = validation.frames
    numbers = spread(frames.numbers, max(1, _PICTURES // len(geometry.site.rig)))
    pictures = (
        geometry.canvas.draw(view, image)
        for number in numbers
        for view, image in enumerate(frames.images(number))
        if image is not None
    )
    try:
        candidate = replace(model, int8=quantised(model.network, pictures))
    except torch.onnx.OnnxExporterError:
        log.info("%s has no ONNX form, so it stays in floating point", model.spec.backbone)
        return
    rounded = _counts(candidate, validation, torch.device("cpu"))
    is_kept = is_as_accurate(rounded, exact)
    log.info(
        "validation MODA is %.1f in floating point and %.1f in int8, which is %s",
        exact.moda,
        rounded.moda,
        "kept for CPUs" if is_kept else "not used",
    )
    model.int8 = candidate.int8 if is_kept else None


def is_as_accurate(rounded: Counts, exact: Counts) -> bool:
    more_errors = rounded.misses + rounded.false_alarms - exact.misses - exact.false_alarms
    return more_errors <= 1 or rounded.moda >= exact.moda - _MOST_LOSS


def _counts(model: TrainedModel, validation: FrameValidation, device: torch.device) -> Counts:
    results = validation.validate(model, device, slice(None), "auto")
    found = {number: people[people.score >= model.threshold] for number, people, _ in results}
    return score_ground(found, validation.labels)
