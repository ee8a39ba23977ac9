"""The fast model and one rig's geometry as a single ONNX graph."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mvdet.detector import Detector
from mvdet.errors import InputError
from mvdet.formats.files import atomic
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
    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.scorer, self.network = detector.scorer, detector.scorer.network
        self.views = nn.ModuleList(
            _View(detector.layout.canvas, v) for v in range(len(detector.rig))
        )
        self.inside = torch.tensor(detector.layout.inside)
        self.scorer.plan((True,) * len(self.views))  # Worked out now, to enter as constants.

    def forward(self, *images: Tensor) -> tuple[Tensor, Tensor]:
        inputs = torch.cat([self.views[view](images[view]) for view in self.scorer.order])
        return self.scorer.score(inputs, (True,) * len(images)).sigmoid(), self.inside.clone()


def export_onnx(detector: Detector, path: Path) -> None:
    """`detector` runs on the CPU in fp32. docs/api.md describes the inputs and outputs."""
    spec, grid = detector.scorer.network.spec, detector.layout.grid
    if spec.sampler != "map" or spec.head not in ("pooled", "concat"):
        raise InputError("only model=fast, with an MLP head, can be exported")
    try:
        import onnxscript  # noqa: F401
    except ImportError:
        raise InputError('exporting needs onnxscript: pip install ".[onnx]"') from None
    images = tuple(torch.zeros(*camera.size[::-1], 3, dtype=torch.uint8) for camera in detector.rig)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            _Graph(detector).eval(),
            images,
            input_names=[f"image_{view}" for view in range(len(images))],
            output_names=["occupancy", "inside"],
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # Stack traces, with the paths of this installation.
    metadata = {
        "cameras": detector.rig.names,
        "origin": grid.origin.tolist(),
        "cell": grid.cell,
        "shape": grid.shape,
        "threshold": detector.threshold,
        "nms_radius": detector.nms.radius,
        "centroid_reach": detector.layout.reach,
    }
    program.model.metadata_props.update({key: json.dumps(value) for key, value in metadata.items()})
    with atomic(path) as temporary:
        program.save(temporary, external_data=False)
