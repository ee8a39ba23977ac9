"""A crop model's scout: from a few coarse crops, it tells which cells are worth their own.

The head is too sharp for that. Given a box that is a little off, it finds nobody.
"""

import numpy as np
from torch import Tensor, nn

from mvdet.detections import Array
from mvdet.geometry.person import PERSON_HEIGHT, PERSON_WIDTH
from mvdet.models.heads import PooledHead

_SCALE_STEP = 0.4
"""The logarithm of the ratio of two coarse boxes' sizes."""
_STRIDES = (0.24, 0.4)
"""Sizes between two coarse boxes, across and down. About 12 of Terrace's cells then share one."""
_FEATURES = 32
"""That are kept of each crop."""


def coarse_boxes(boxes: Array) -> tuple[Array, Array]:
    """The nearest of a sparse lattice of boxes to each of (..., 4); NaN stays NaN.

    Also (..., 3) offsets from -1 to 1: how far each is across, down and larger than that one.
    """
    sides = boxes[..., 2:] - boxes[..., :2]
    longer = sides.max(axis=-1, keepdims=True)
    level = np.log(longer) / _SCALE_STEP
    size = np.exp(_SCALE_STEP * np.round(level))
    strides = size * _STRIDES
    place = (boxes[..., :2] + sides / 2) / strides
    middle = strides * np.round(place)
    # Standing, lying in a turned picture, or square from above.
    is_short = sides < longer * np.sqrt(PERSON_WIDTH / PERSON_HEIGHT)
    half = size * np.where(is_short, PERSON_WIDTH / PERSON_HEIGHT, 1) / 2
    steps = np.concatenate([place, level], axis=-1)
    offsets = np.nan_to_num(2 * (steps - np.round(steps))).astype(np.float32)
    return np.concatenate([middle - half, middle + half], axis=-1), offsets


class Scout(nn.Module):
    """A cell is worth a look from a logit of 0."""

    def __init__(self, features: int) -> None:
        super().__init__()
        # Of a coarse crop: some features, and how they change with each of the three offsets.
        self.summarise = nn.Linear(features, 4 * _FEATURES)
        self.head = PooledHead(_FEATURES, [_FEATURES])

    def forward(self, summaries: Tensor, offsets: Tensor, visible: Tensor) -> Tensor:
        """(N,) logits, from what `summarise` gives for the (N, V) coarse crops."""
        parts = summaries.unflatten(-1, (4, _FEATURES))
        at_the_cell = parts[..., 0, :] + (parts[..., 1:, :] * offsets[..., None]).sum(dim=-2)
        logits: Tensor = self.head(at_the_cell.relu() * visible[..., None], visible)[0]
        return logits
