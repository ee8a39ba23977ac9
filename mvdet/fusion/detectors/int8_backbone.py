"""DETR's ResNet in int8. It needs no pictures of the site, so every run has the same weights."""

import copy
from functools import cached_property

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn
from torch.nn import functional

from mvdet.backends.int8 import GROUP, group_stem, quantised_graph
from mvdet.backends.onnx_graphs import traced
from mvdet.backends.onnx_runtime import Graph
from mvdet.detections import Array
from mvdet.fusion.detectors.cache import Cache
from mvdet.models.dead_leaves import dead_leaves

_PICTURES = (4, 320)
"""So many with that side give each layer's range. Real ones give no better boxes."""
_BLACK_AND_WHITE = (-2.1, 2.6)
"""In a picture that is normalised as ImageNet's are."""


class _LastMap(nn.Module):
    def __init__(self, resnet: nn.Module) -> None:
        super().__init__()
        self.resnet = resnet

    def forward(self, pixels: Tensor) -> Tensor:
        last: Tensor = self.resnet(pixels.permute(0, 3, 1, 2))[-1]
        return last


class Int8Backbone(nn.Module):
    """It gives only the last map, which is all that DETR reads."""

    def __init__(self, resnet: nn.Module, identity: bytes, cache: Cache | None) -> None:
        """`resnet` is timm's, in fp32, with its batch norms folded away."""
        super().__init__()
        self._exact = [resnet]  # In a list, it is spared what is done to the detector's layers.
        self._key = identity + onnxruntime.__version__.encode()
        self._cache = cache

    @cached_property
    def _graph(self) -> Graph:
        """Made at the first picture whose boxes are not known, since it takes 15 s."""
        pictures = dead_leaves(*_PICTURES).clamp(*_BLACK_AND_WHITE).permute(0, 2, 3, 1)

        @torch.inference_mode(False)
        @torch.autocast("cpu", enabled=False)
        def quantise() -> Array:
            resnet = copy.deepcopy(self._exact[0])
            group_stem(resnet)
            example = {"pixels": pictures[:1].clone()}
            exact = traced(_LastMap(resnet), example, ["map"], (1, 2))
            rounded = quantised_graph(exact, pictures.numpy())
            return np.frombuffer(rounded.SerializeToString(), np.uint8)

        kept = self._cache.get(self._key, pictures.numpy(), quantise) if self._cache else quantise()
        return Graph(kept.tobytes(), torch.get_num_threads())

    def forward(self, images: Tensor) -> list[Tensor]:
        # The first two layers round the width up like this anyway.
        pixels = functional.pad(images, (0, -images.shape[3] % GROUP)).permute(0, 2, 3, 1)
        return [torch.from_numpy(self._graph(pixels.contiguous().numpy())[0])]
