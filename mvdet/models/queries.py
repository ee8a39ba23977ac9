"""The model's questions: "is someone standing here?", asked of each view."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from mvdet.detections import Array
from mvdet.geometry.cylinders import Cylinders


class Queries(NamedTuple):
    """N queries in V views, in the pixels of the images that come with them."""

    image: Tensor
    """(N, V) indices into the batch of images."""
    foot: Tensor
    """(N, V, 2)"""
    head: Tensor
    """(N, V, 2)"""
    width: Tensor
    """(N, V)"""
    visible: Tensor
    """(N, V)"""

    @classmethod
    def of(cls, cylinders: Cylinders, image: Array) -> Self:
        """`image` broadcasts to (N, V)."""
        index = np.broadcast_to(image, cylinders.visible.shape).astype(np.int64)
        foot, head, width = (
            torch.from_numpy(part.astype(np.float32))
            for part in (cylinders.foot, cylinders.head, cylinders.width)
        )
        return cls(torch.from_numpy(index), foot, head, width, torch.tensor(cylinders.visible))

    def cylinders(self) -> Cylinders:
        return Cylinders(*(part.cpu().numpy() for part in self[1:]))

    def rows(self, index: slice) -> Self:
        return type(self)(*(part[index] for part in self))

    def to(self, device: torch.device) -> Self:
        return type(self)(*(part.to(device) for part in self))
