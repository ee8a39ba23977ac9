"""From pictures and N queries in V views to (N, V, Q) embeddings; zeros where a view is blind.

Each sampler works in three steps, so that each is done no more often than it must be: `plan`
depends on geometry alone, `encode` on the pictures alone, and `sample` joins them.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import roi_align

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.geometry.camera import Size
from mvdet.models.backbones import Trunk
from mvdet.models.gather import gather
from mvdet.models.queries import Queries
from mvdet.models.spec import CropSpec, ModelSpec
from mvdet.models.taps import CHUNK, MapLayout, Taps


class Sampler(nn.Module):
    trunk: Trunk
    features: int
    """Q"""
    chunk: int
    """Query-view pairs to take at a time when there are many."""

    def plan(self, queries: Queries, size: Size) -> Any:
        raise NotImplementedError

    def encode(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def sample(self, encoded: Tensor, plan: Any) -> Tensor:
        """(N x V, Q)"""
        raise NotImplementedError

    def forward(self, images: Tensor, queries: Queries) -> Tensor:
        plan = self.plan(queries, (images.shape[2], images.shape[1]))
        return self.sample(self.encode(images), plan).view(*queries.visible.shape, -1)


class MapSampler(Sampler):
    """Psi runs once per picture, and each cylinder samples the map at points up its axis.

    The linear layer over a cylinder's samples is applied to the map, before sampling. That is
    the same function, and the map has far fewer pixels than the grid has samples.
    """

    chunk = CHUNK

    def __init__(self, trunk: Trunk, spec: ModelSpec) -> None:
        super().__init__()
        shapes = trunk.shapes(256, 256)
        if len(shapes[0]) != 3 or shapes[0][1] < 4:
            raise InputError(f"model.depth={spec.depth} leaves no feature map to sample; lower it")
        self.trunk = trunk
        self.features = spec.embedding
        self.layout = MapLayout(2 ** round(math.log2(256 / shapes[0][1])), spec.samples)
        self.lateral = nn.ModuleList(nn.Conv2d(shape[0], spec.channels, 1) for shape in shapes)
        self.mix = nn.Sequential(
            nn.Conv2d(spec.channels, spec.channels, 3, padding=1, bias=False),
            nn.BatchNorm2d(spec.channels),
            nn.ReLU(inplace=True),
            nn.Conv2d(spec.channels, spec.samples * spec.embedding, 1),
        )

    def plan(self, queries: Queries, size: Size) -> Taps:
        return self.layout.taps(queries, queries.image, size, torch)

    def encode(self, images: Tensor) -> Tensor:
        columns, rows = self.layout.map_size((images.shape[2], images.shape[1]))
        total = None
        for lateral, level in zip(
            self.lateral, self.trunk(self.trunk.normalise(images)), strict=True
        ):
            level = lateral(level)
            if level.shape[2:] != (rows, columns):
                level = functional.interpolate(level, (rows, columns), mode="bilinear")
            total = level if total is None else total + level
        table: Tensor = self.mix(total)
        return table.permute(0, 2, 3, 1).reshape(-1, self.features).float()

    def sample(self, encoded: Tensor, plan: Taps) -> Tensor:
        return gather(encoded, plan).relu_()


def crop_regions(boxes: Array, crop: CropSpec) -> Array:
    """The (..., 4) part of the picture that is cut out for each box."""
    middle = (boxes[..., :2] + boxes[..., 2:]) / 2
    half = (boxes[..., 2:] - boxes[..., :2]) / 2
    if crop.shape == "square":
        half = half.max(axis=-1, keepdims=True) * [crop.output[0] / crop.size, 1]
    half = half * (1 + crop.padding)
    return np.concatenate([middle - half, middle + half], axis=-1)


class CropSampler(Sampler):
    """DeepMCD's way: cut out each cylinder's rectangle, then run Psi on it."""

    def __init__(self, trunk: Trunk, spec: ModelSpec) -> None:
        super().__init__()
        self.trunk = trunk
        self.crop = spec.crop
        self.features = math.prod(trunk.shapes(*spec.crop.output)[-1])
        self.chunk = max(32, 2**21 // math.prod(spec.crop.output))

    def plan(self, queries: Queries, size: Size) -> tuple[Tensor, Tensor]:
        seen = queries.visible.flatten()
        # roi_align puts pixel centres at halves.
        regions = torch.from_numpy(crop_regions(queries.cylinders().boxes(), self.crop) + 0.5)
        rois = torch.cat([queries.image[..., None], regions.to(queries.foot)], dim=-1)
        return rois.flatten(0, 1)[seen], seen

    def encode(self, images: Tensor) -> Tensor:
        return self.trunk.normalise(images).float().contiguous()

    def sample(self, encoded: Tensor, plan: tuple[Tensor, Tensor]) -> Tensor:
        rois, seen = plan
        embeddings = encoded.new_zeros(len(seen), self.features)
        if len(rois):
            crops = roi_align(encoded, rois, self.crop.output[::-1], aligned=True)
            crops = crops.to(self.trunk.mean.dtype, memory_format=torch.channels_last)
            embeddings[seen] = self.trunk(crops)[-1].flatten(1).float()
        return embeddings
