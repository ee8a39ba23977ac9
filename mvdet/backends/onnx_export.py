"""The fast model and one rig's geometry as a single ONNX graph."""

import json
import logging
import warnings

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mvdet.backends.torch_backend import TorchBackend
from mvdet.errors import InputError
from mvdet.geometry.camera import GREY, apply_affine
from mvdet.geometry.canvas import Canvas


class _View(nn.Module):
    """`Canvas.draw` for one camera, in operators that ONNX has, rounding as OpenCV does."""

    def __init__(self, canvas: Canvas, view: int) -> None:
        super().__init__()
        camera = canvas.rig[view]
        self.halvings = canvas.halvings(view, camera.size)
        width, height = (side >> self.halvings for side in camera.size)
        pixels = np.moveaxis(np.indices(canvas.size[::-1], float)[::-1], 0, -1)
        source = apply_affine(np.linalg.inv(canvas.affine_from(view, (width, height))), pixels)
        self.places = torch.tensor((2 * source + 1) / [width, height] - 1, dtype=torch.float32)[
            None
        ]
        blanked = camera.blank(np.zeros((height, width, 3), np.uint8))[..., 0]
        self.kept = torch.tensor(blanked == 0) if camera.ignore else None

    def forward(self, image: Tensor) -> Tensor:
        pixels = image.permute(2, 0, 1)[None].float() - GREY[0]
        for _ in range(self.halvings):
            pixels = (functional.avg_pool2d(pixels, 2) + 0.5).floor()
        if self.kept is not None:
            pixels = pixels * self.kept
        drawn = functional.grid_sample(pixels, self.places, align_corners=False)
        return (drawn + GREY[0]).round().permute(0, 2, 3, 1)


class _Graph(nn.Module):
    def __init__(self, backend: TorchBackend) -> None:
        super().__init__()
        self.backend = backend
        self.network = backend.network  # So that its weights are this module's.
        canvas = backend.geometry.canvas
        self.views = nn.ModuleList(_View(canvas, view) for view in range(len(canvas.rig)))
        self.inside = torch.tensor(backend.geometry.inside)
        self.all_up = (True,) * len(self.views)
        backend.plan(self.all_up)  # Worked out now, to enter as constants.

    def forward(self, *images: Tensor) -> tuple[Tensor, Tensor]:
        inputs = torch.cat([self.views[view](images[view]) for view in self.backend.order])
        return self.backend.score(inputs, self.all_up)[0].sigmoid(), self.inside.clone()


def to_onnx(backend: TorchBackend, threshold: float) -> bytes:
    """`backend` runs on the CPU in fp32. docs/api.md describes the inputs and outputs."""
    spec = backend.network.spec
    geometry = backend.geometry
    if spec.sampler != "map" or spec.head not in ("pooled", "concat"):
        raise InputError("only model=fast, with an MLP head, can be exported")
    try:
        import onnxscript  # noqa: F401
    except ImportError:
        raise InputError('exporting needs onnxscript: pip install ".[onnx]"') from None
    rig = geometry.site.rig
    grid = geometry.padded_grid
    images = tuple(torch.zeros(*camera.size[::-1], 3, dtype=torch.uint8) for camera in rig)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            _Graph(backend).eval(),
            images,
            input_names=[f"image_{view}" for view in range(len(images))],
            output_names=["occupancy", "inside"],
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # Stack traces, with the paths of this installation.
    metadata = {
        "cameras": rig.names,
        "origin": grid.origin.tolist(),
        "cell": grid.cell,
        "shape": grid.shape,
        "threshold": threshold,
        "nms_radius": spec.nms.radius,
        "centroid_reach": geometry.reach,
    }
    program.model.metadata_props.update({key: json.dumps(value) for key, value in metadata.items()})
    return bytes(program.model_proto.SerializeToString())
