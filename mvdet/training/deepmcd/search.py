"""A monocular model as a detector of people in one picture."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.special import expit

from mvdet.detections import Array, Boxes
from mvdet.geometry.camera import size_of
from mvdet.geometry.polygons import box_area, box_containment
from mvdet.models.nms import nms_boxes
from mvdet.models.trained import TrainedModel
from mvdet.runtime.settings import Precision
from mvdet.scene.examples import Examples
from mvdet.training.data.patches import Inference

_LOOKS = 3
"""At a window: where it lies, and after each of two moves. The last look gives its score."""
_LEAST_OVERLAP = 0.08
"""The predicted IoU from which a window is followed. A person's nearest has 0.2 or more."""
_SAME_PLACE = 0.7
"""The IoU above which only the better of two moved windows is looked at again."""
_MOST_BOXES = 100
"""That are followed in a picture, and that come out."""


class PictureSearch:
    def __init__(self, model: TrainedModel, device: torch.device, precision: Precision) -> None:
        self._windows = model.windows
        self._inference = Inference(model.network, device, precision)

    def looks(self, image: Array) -> Iterator[tuple[Boxes, Array]]:
        """For each look: the boxes with their predicted IoU, and where each is moved to."""
        assert self._windows is not None
        boxes = self._windows.covering(size_of(image))
        for _ in range(_LOOKS):
            logits, moves = self._inference.logits_and_moves(
                Examples.in_pictures([image], 0, boxes)
            )
            overlap = expit(logits)
            moved = self._windows.moved(boxes, moves)
            yield Boxes(boxes, overlap), moved
            likely = np.flatnonzero(overlap >= _LEAST_OVERLAP)
            distinct = likely[nms_boxes(moved[likely], overlap[likely], _SAME_PLACE)]
            boxes = moved[distinct[:_MOST_BOXES]]

    def __call__(self, image: Array, proposals: Array | None, nms_overlap: float) -> Boxes:
        """Scored people, best first. (N, 4) `proposals` are only scored, as in the paper."""
        if proposals is None:
            *_, (last, moved) = self.looks(image)
            found = Boxes(moved, last.score)
        else:
            proposals = proposals[box_area(proposals) > 0]
            logits = self._inference.logits(Examples.in_pictures([image], 0, proposals))
            found = Boxes(proposals, logits)
        return found[nms_boxes(found.xyxy, found.score, nms_overlap, box_containment)[:_MOST_BOXES]]
