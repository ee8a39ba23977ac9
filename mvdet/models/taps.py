"""Where each cylinder reads the feature maps: bilinear sampling as a sparse matrix."""

import math
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from mvdet.geometry.camera import Size

SPAN = (-0.12, 1.15)
"""The stretch of a cylinder's axis that is sampled. Past its ends a person shows where they end."""
CHUNK = 32_768
"""Pairs of a query and a view whose embeddings stay in a CPU's cache."""


class Taps(NamedTuple):
    """A sparse matrix with a row per query and view. Rows of unseen pairs are empty."""

    rows: Any
    """(seen pairs, taps) rows of the table."""
    weight: Any
    """(seen pairs, taps)"""
    offsets: Any
    """(all pairs + 1,) where each row starts in the flattened taps."""


class MapLayout(NamedTuple):
    """Of the table of features. It has a row per picture, row, column and sample, in that order."""

    stride: int
    """Pixels of the input in one of the map."""
    samples: int

    def map_size(self, size: Size) -> Size:
        width, height = size
        return (width + self.stride - 1) // self.stride, (height + self.stride - 1) // self.stride

    def rows(self, size: Size) -> int:
        """Of one picture."""
        return math.prod(self.map_size(size)) * self.samples

    def taps(self, cylinders: Any, image: Any, size: Size, xp: ModuleType = np) -> Taps:
        """For (N, V) `cylinders` in the pictures with the (N, V) indices `image`.

        `xp` is the library of those arrays: NumPy or torch.
        """
        columns, rows = self.map_size(size)
        seen = cylinders.visible
        foot, head = (
            xp.asarray(e[seen], dtype=xp.float32) for e in (cylinders.foot, cylinders.head)
        )
        up = xp.linspace(*SPAN, self.samples, dtype=xp.float32, device=seen.device)
        ends = []
        weights = []
        for axis, length in enumerate((columns, rows)):
            at = (foot[:, axis, None] + (head - foot)[:, axis, None] * up) / self.stride
            inside = (at > -1) & (at < length + 0.5)
            at = at.clip(0, length - 1.001)
            beyond = at - xp.floor(at)
            ends.append(xp.asarray(at, dtype=xp.int32))
            weights.append(((1 - beyond) * inside, beyond * inside))
        first_row = xp.asarray(image[seen], dtype=xp.int32)[:, None] * rows
        level = xp.arange(self.samples, dtype=xp.int32, device=seen.device)
        corner = ((first_row + ends[1]) * columns + ends[0]) * self.samples + level
        steps = [(dy * columns + dx) * self.samples for dy in (0, 1) for dx in (0, 1)]
        index = xp.concat([corner + step for step in steps], axis=1)
        weight = xp.concat([wy * wx for wy in weights[1] for wx in weights[0]], axis=1)
        offsets = xp.zeros(math.prod(seen.shape) + 1, dtype=xp.int32, device=seen.device)
        offsets[1:] = seen.reshape(-1).cumsum(0) * index.shape[1]
        return Taps(index, weight, offsets)
