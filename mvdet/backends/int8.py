"""The fast model's encoder in int8, through ONNX Runtime's static quantisation."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from onnxruntime import quantization
from torch import Tensor, nn

from mvdet.backends.hardware import for_inference
from mvdet.backends.onnx_graphs import encoder_graph
from mvdet.detections import Array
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


def _group_stem(layers: nn.Module) -> None:
    stem = getattr(layers, "conv1", None)
    if not (isinstance(stem, nn.Conv2d) and isinstance(getattr(layers, "act1", None), nn.ReLU)):
        return
    is_usual = (stem.kernel_size, stem.stride, stem.padding) == ((7, 7), (2, 2), (3, 3))
    if is_usual and stem.bias is not None:  # Batch norm has been folded into it.
        layers.conv1 = GroupedStem(stem)
        layers.act1 = nn.Identity()


class _Pictures(quantization.CalibrationDataReader):
    def __init__(self, pictures: Iterable[Array]) -> None:
        self._feeds = ({"pixels": picture[None]} for picture in pictures)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def quantised(network: Network, pictures: Iterable[Array]) -> bytes:
    """Each layer's range is that which it has on these inputs of the network."""
    sampler = for_inference(network, torch.device("cpu"), "fp32").sampler
    _group_stem(sampler.trunk.layers)
    with TemporaryDirectory() as folder:
        exact, rounded = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        quantization.quant_pre_process(
            encoder_graph(sampler), exact, skip_optimization=True, skip_symbolic_shape=True
        )
        quantization.quantize_static(
            exact,
            rounded,
            _Pictures(pictures),
            per_channel=True,
            reduce_range=True,  # Else the sums overflow on processors with no VNNI.
            activation_type=quantization.QuantType.QUInt8,
        )
        return rounded.read_bytes()
