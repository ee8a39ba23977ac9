"""`Canvas.draw` in operators that a GPU and ONNX have."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mvdet.geometry.camera import GREY, Size, apply_affine, every_pixel
from mvdet.geometry.canvas import Canvas


class Resizer(nn.Module):
    """From one view's (H, W, 3) picture of that `size` to its input. It rounds as OpenCV does."""

    places: Tensor
    kept: Tensor | None

    def __init__(self, canvas: Canvas, view: int, size: Size) -> None:
        super().__init__()
        camera = canvas.rig[view]
        self.halvings = canvas.halvings(view, size)
        width, height = (side >> self.halvings for side in size)
        pixels = every_pixel(canvas.size)
        source = apply_affine(np.linalg.inv(canvas.affine_from(view, (width, height))), pixels)
        places = (2 * source + 1) / [width, height] - 1
        self.register_buffer("places", torch.tensor(places[None], dtype=torch.float32))
        blanked = camera.blank(np.zeros((height, width, 3), np.uint8))[..., 0]
        self.register_buffer("kept", torch.tensor(blanked == 0) if camera.ignore else None)

    def forward(self, image: Tensor) -> Tensor:
        pixels = image.permute(2, 0, 1)[None].float() - GREY[0]
        for _ in range(self.halvings):
            pixels = (functional.avg_pool2d(pixels, 2) + 0.5).floor()
        if self.kept is not None:
            pixels = pixels * self.kept
        drawn = functional.grid_sample(pixels, self.places, align_corners=False)
        return (drawn + GREY[0]).round().permute(0, 2, 3, 1)
