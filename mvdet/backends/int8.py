"""Convolutional networks in int8, through ONNX Runtime's static quantisation."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from mvdet.backends.hardware import for_inference
from mvdet.backends.onnx_graphs import encoder_graph
from mvdet.detections import Array
from mvdet.geometry.camera import GREY
from mvdet.models.backbones import Trunk
from mvdet.models.network import Network

GROUP = 4
"""Pixels that the stem takes as one. An input's width must be a multiple of it."""


class GroupedStem(nn.Module):
    """A ResNet's first convolution and its ReLU, with the same result.

    The quick int8 kernels need channels in fours, and without them the stem takes longer than the
    rest of the trunk. So each four pixels of a row become one with twelve channels, which gives two
    pixels of the output.
    """

    def __init__(self, stem: nn.Conv2d) -> None:
        super().__init__()
        assert stem.bias is not None
        self.channels = stem.out_channels
        # Over three groups, the two outputs' windows of seven pixels start at pixels 1 and 3.
        windows = [nn.functional.pad(stem.weight, (start, 5 - start)) for start in (1, 3)]
        weight = torch.cat(windows).unflatten(3, (3, GROUP)).permute(0, 4, 1, 2, 3).flatten(1, 2)
        self.conv = nn.Conv2d(3 * GROUP, 2 * self.channels, (7, 3), (2, 1), (3, 1))
        self.conv.load_state_dict({"weight": weight, "bias": stem.bias.repeat(2)})

    def forward(self, images: Tensor) -> Tensor:
        return _regrouped(self.conv(_regrouped(images, 3 * GROUP)).relu(), self.channels)


def _regrouped(maps: Tensor, channels: int) -> Tensor:
    """With the channels last, this moves nothing in memory."""
    rows = maps.permute(0, 2, 3, 1)
    return rows.reshape(*rows.shape[:2], -1, channels).permute(0, 3, 1, 2)


def _has_usual_stem(layers: nn.Module) -> bool:
    """That of a timm ResNet, with its batch norm folded into it."""
    stem = getattr(layers, "conv1", None)
    return (
        isinstance(stem, nn.Conv2d)
        and isinstance(getattr(layers, "act1", None), nn.ReLU)
        and (stem.kernel_size, stem.stride, stem.padding) == ((7, 7), (2, 2), (3, 3))
        and stem.bias is not None
    )


def group_stem(resnet: Any) -> None:
    resnet.conv1 = GroupedStem(resnet.conv1)
    resnet.act1 = nn.Identity()


class _TrunkOnLevels(Trunk):
    """It takes levels above grey, and its stem normalises them. Past the edge, all is grey."""

    @torch.no_grad()
    def __init__(self, trunk: Trunk) -> None:
        super().__init__(trunk.layers, pool=trunk.pool)
        stem: Any = self.layers.conv1
        stem.weight /= trunk.std
        stem.bias += (stem.weight * (GREY[0] - trunk.mean)).sum(dim=(1, 2, 3))
        group_stem(self.layers)

    def normalise(self, images: Tensor) -> Tensor:
        return images.permute(0, 3, 1, 2)


class _Pictures(quantization.CalibrationDataReader):
    def __init__(self, pictures: Iterable[Array]) -> None:
        self._feeds = ({"pixels": picture[None]} for picture in pictures)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def quantised(network: Network, pictures: Iterable[Array]) -> bytes:
    """The fast model's encoder."""
    sampler = for_inference(network, torch.device("cpu"), "fp32").sampler
    if not _has_usual_stem(sampler.trunk.layers):
        return quantised_graph(encoder_graph(sampler), pictures).SerializeToString()
    # Levels above grey, rounded with this scale and zero, are the picture's own bytes.
    sampler.trunk = _TrunkOnLevels(sampler.trunk)
    rounding = {"scale": np.array(1, np.float32), "zero_point": np.array(GREY[0], np.uint8)}
    levels = (picture.astype(np.float32) - GREY[0] for picture in pictures)
    model = quantised_graph(encoder_graph(sampler, torch.float32), levels, {"pixels": [rounding]})
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    for node in model.graph.node:
        if node.op_type == "QuantizeLinear" and node.input[0] == "pixels":
            node.CopyFrom(onnx.helper.make_node("Identity", ["pixels"], node.output))
        elif node.op_type == "Shape" and node.input[0].startswith("pixels"):
            node.input[0] = "pixels"  # Else they are turned back into floats, to be counted.
    return model.SerializeToString()


def quantised_graph(
    graph: onnx.ModelProto, pictures: Iterable[Array], rounding: dict[str, Any] | None = None
) -> onnx.ModelProto:
    """Each layer's range is that which it has on these `pixels`, unless `rounding` names it."""
    with TemporaryDirectory() as folder:
        exact, rounded = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        quantization.quant_pre_process(
            graph, exact, skip_optimization=True, skip_symbolic_shape=True
        )
        quantization.quantize_static(
            exact,
            rounded,
            _Pictures(pictures),
            per_channel=True,
            reduce_range=True,  # Else the sums overflow on processors with no VNNI.
            activation_type=quantization.QuantType.QUInt8,
            extra_options={
                "TensorQuantOverrides": rounding or {},
                "ForceQuantizeNoInputCheck": True,  # From the input on, not from the stem on.
            },
        )
        return onnx.load(rounded)
