"""The fast model as one ONNX file: a graph for one rig, and its parts for `mvdet detect`."""

import json
from dataclasses import fields

import torch
from torch import Tensor, nn

from mvdet.backends.onnx_graphs import part_graphs, traced
from mvdet.backends.resizing import Resizer
from mvdet.backends.torch_backend import TorchBackend
from mvdet.errors import InputError
from mvdet.models.card import ModelCard
from mvdet.models.exported import KEY, ExportedModel
from mvdet.models.samplers import MapSampler


class _Graph(nn.Module):
    def __init__(self, backend: TorchBackend) -> None:
        super().__init__()
        self.backend = backend
        self.network = backend.network  # So that its weights are this module's.
        canvas = backend.geometry.canvas
        self.views = nn.ModuleList(Resizer(canvas, v, c.size) for v, c in enumerate(canvas.rig))
        self.inside = torch.tensor(backend.geometry.inside)
        self.all_up = (True,) * len(self.views)
        backend.plan(self.all_up)  # Worked out now, to enter as constants.

    def forward(self, *images: Tensor) -> tuple[Tensor, Tensor]:
        inputs = torch.cat([self.views[view](images[view]) for view in self.backend.order])
        return self.backend.score(inputs, self.all_up)[0].sigmoid(), self.inside.clone()


def to_onnx(model: ModelCard, backend: TorchBackend, threshold: float) -> bytes:
    """`backend` runs on the CPU in fp32. docs/api.md describes the inputs and outputs."""
    spec = model.spec
    sampler = backend.network.sampler
    if not (spec.has_fixed_shapes and isinstance(sampler, MapSampler)):
        raise InputError("only model=fast, with an MLP head, can be exported")
    geometry = backend.geometry
    rig = geometry.site.rig
    grid = geometry.padded_grid
    images = {
        f"image_{view}": torch.zeros(*camera.size[::-1], 3, dtype=torch.uint8)
        for view, camera in enumerate(rig)
    }
    whole = traced(_Graph(backend), images, ["occupancy", "inside"])
    card = {field.name: getattr(model, field.name) for field in fields(ModelCard)}
    card["threshold"] = threshold
    parts = ExportedModel(
        model_spec=spec,
        layout=sampler.layout,
        graphs=part_graphs(backend.network, len(rig)),
        **card,
    )
    metadata = {
        "cameras": rig.names,
        "origin": grid.origin.tolist(),
        "cell": grid.cell,
        "shape": grid.shape,
        "threshold": threshold,
        "nms_radius": spec.nms.radius,
        "centroid_reach": geometry.reach,
        KEY: parts.describe(),
    }
    for key, value in metadata.items():
        whole.metadata_props.add(key=key, value=json.dumps(value))
    return bytes(whole.SerializeToString())
