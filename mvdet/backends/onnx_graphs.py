"""The parts of the fast model as ONNX graphs, each for inputs of any size."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim

from mvdet.models.anchors import PROBES
from mvdet.models.network import Network
from mvdet.models.samplers import Sampler

_SIDE = 96
"""Of the examples that are traced. It is a multiple of every backbone's strides."""


def traced(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    free_axes: Sequence[int] = (),
) -> Any:
    """An ONNX model. Along `free_axes`, each input may have another size than its example."""
    for chatty in ("torch.onnx", "onnx_ir", "onnxscript"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    free = [dict.fromkeys(free_axes, Dim.AUTO) for _ in inputs] if free_axes else None
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=free,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # Stack traces, with the paths of this installation.
    return program.model_proto


class _Encoder(nn.Module):
    def __init__(self, sampler: Sampler) -> None:
        super().__init__()
        self.sampler = sampler

    def forward(self, pixels: Tensor) -> Tensor:
        return self.sampler.encode(pixels)


class _Residual(nn.Module):
    def __init__(self, residual: nn.Module) -> None:
        super().__init__()
        self.residual = residual

    def forward(self, hidden: Tensor) -> Any:
        return self.residual(hidden.flatten(0, 1), hidden.shape[:2])


def encoder_graph(sampler: Sampler, dtype: torch.dtype = torch.uint8) -> Any:
    pixels = torch.zeros(1, _SIDE, 2 * _SIDE, 3, dtype=dtype)
    return traced(_Encoder(sampler), {"pixels": pixels}, ["table"], (1, 2))


def part_graphs(network: Network, views: int) -> dict[str, bytes]:
    """From a network that `for_inference` has made in fp32."""
    if network.spec.head == "pooled":
        views = max(views, 2)  # An axis of one is never free.
    embeddings = torch.zeros(2 * len(PROBES), views, network.sampler.features)
    cells = {
        "embeddings": embeddings,
        "visible": torch.ones(embeddings.shape[:2], dtype=torch.bool),
    }
    graphs = {
        "encoder": encoder_graph(network.sampler),
        "head": traced(network.head, cells, ["logits", "hidden"], (0, 1)),
    }
    if network.residual:
        hidden = {"hidden": torch.zeros(_SIDE, 2 * _SIDE, network.residual.features)}
        graphs["residual"] = traced(_Residual(network.residual), hidden, ["correction"], (0, 1))
    if network.box_head:
        graphs["box_head"] = traced(network.box_head, {"lines": embeddings}, ["moves"], (0, 1))
    return {name: graph.SerializeToString() for name, graph in graphs.items()}
