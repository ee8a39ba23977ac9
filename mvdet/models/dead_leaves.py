"""Pictures that stand in for photographs, where only the statistics matter."""

import cv2
import numpy as np
import torch
from torch import Tensor

_LEAVES = 1500
_RADII = (2, 60)
"""Pixels."""


def dead_leaves(count: int, side: int) -> Tensor:
    """Heaps of discs, whose edges and scales are like a photograph's. They are normalised."""
    rng = np.random.default_rng(0)
    pictures = np.zeros((count, side, side, 3), np.float32)
    for picture in pictures:
        for radius in 1 / rng.uniform(1 / _RADII[1], 1 / _RADII[0], _LEAVES):
            colour = rng.normal(0, 0.9) + rng.normal(0, 0.25, 3)
            cv2.circle(
                picture, rng.integers(side, size=2).tolist(), int(radius), colour.tolist(), -1
            )
        picture[:] = cv2.GaussianBlur(picture, (0, 0), 0.7)
    return torch.from_numpy(pictures).permute(0, 3, 1, 2)
