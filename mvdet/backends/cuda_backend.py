"""The fast model on a GPU. From pictures to maps, a frame is one CUDA graph."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from mvdet.backends.backend import Inputs, Maps
from mvdet.backends.resizing import Resizer
from mvdet.backends.torch_backend import TorchBackend
from mvdet.detections import Array
from mvdet.geometry.camera import Size
from mvdet.models.geometry import ModelGeometry
from mvdet.models.trained import TrainedModel
from mvdet.runtime.settings import Precision


class _Recorded:
    """The graph for pictures of these sizes. It holds all that the graph points into."""

    def __init__(self, backend: TorchBackend, up: tuple[bool, ...], sizes: Sequence[Size]) -> None:
        device = backend.device
        views = np.compress(up, backend.order).tolist()
        self._resizers = [
            Resizer(backend.geometry.canvas, view, size).to(device)
            for view, size in zip(views, sizes, strict=True)
        ]
        self._plan = backend.plan(up)
        lengths = [3 * width * height for width, height in sizes]
        self._pixels = torch.zeros(sum(lengths), dtype=torch.uint8, device=device)
        parts = zip(self._pixels.split(lengths), sizes, strict=True)
        pictures = [part.view(height, width, 3) for part, (width, height) in parts]

        def score() -> tuple[Tensor, Tensor]:
            pairs = zip(self._resizers, pictures, strict=True)
            return backend.score(torch.cat([resize(picture) for resize, picture in pairs]), up)

        score()  # The libraries set themselves up on first use.
        self._graph = torch.cuda.CUDAGraph()
        with (
            torch.cuda.device(device),
            torch.cuda.graph(self._graph, capture_error_mode="thread_local"),
        ):
            self._logits, self._encoded = score()

    def start(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """It does not wait for the GPU."""
        self._pixels.copy_(pixels)
        self._graph.replay()
        return self._logits.clone(), self._encoded.clone()


class CudaBackend(TorchBackend):
    most_scorers = 3
    """While one waits for the GPU, the others turn their maps into people."""

    def __init__(
        self,
        model: TrainedModel,
        geometry: ModelGeometry,
        device: torch.device,
        precision: Precision,
    ) -> None:
        super().__init__(model, geometry, device, precision)
        self._recorded = lru_cache(maxsize=4)(lambda up, sizes: _Recorded(self, up, sizes))
        self._lock = threading.Lock()
        self._uploads = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]

    def _pixels(self, pictures: dict[int, Array]) -> tuple[Tensor, tuple[Size, ...]]:
        """End to end, on the GPU. Halving them first costs the CPU no more than copying them."""
        reduced = [self.geometry.canvas.reduce(view, image) for view, image in pictures.items()]
        pinned = torch.empty(sum(i.size for i in reduced), dtype=torch.uint8, pin_memory=True)
        np.concatenate(reduced, axis=None, out=pinned.numpy())
        with torch.cuda.stream(self._uploads):
            return pinned.to(self.device), tuple(image.shape[1::-1] for image in reduced)

    @torch.inference_mode()
    def _maps(self, inputs: Inputs) -> Maps:
        pixels, sizes = inputs.pixels
        with self._lock:
            logits, encoded = self._recorded(inputs.up, sizes).start(pixels)
        return Maps(logits.cpu().numpy(), encoded, inputs.up)
