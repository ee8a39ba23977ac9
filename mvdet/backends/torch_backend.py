"""A trained model bound to one site: the geometry is worked out once, here."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mvdet.backends.coarse_to_fine import CoarseToFine
from mvdet.backends.hardware import for_inference
from mvdet.detections import Array
from mvdet.models import box_head
from mvdet.models.geometry import ModelGeometry
from mvdet.models.queries import Queries
from mvdet.models.trained import TrainedModel
from mvdet.runtime.settings import Precision

_CACHED_PIXELS = 320_000
"""The most input pixels at a time whose feature maps stay in a CPU's cache."""


class Inputs(NamedTuple):
    pixels: Tensor
    """(views that are up, H, W, 3), in the model's order."""
    up: tuple[bool, ...]


class Maps(NamedTuple):
    logits: Array
    encoded: Tensor | None
    """The feature maps of the views that are `up`, where the sampler has made any."""
    up: tuple[bool, ...]


class TorchBackend:
    """From one picture per camera to a logit per cell."""

    def __init__(
        self,
        model: TrainedModel,
        geometry: ModelGeometry,
        device: torch.device,
        precision: Precision,
        every_cell: bool = False,
    ) -> None:
        self.geometry = geometry
        self.device = device
        self.order = model.view_order(geometry.site.rig)
        self.network = for_inference(model.network, device, precision)
        self.plan = lru_cache(maxsize=4)(self._plan)
        self._recorded = lru_cache(maxsize=4)(self._record)
        self._lock = threading.Lock()
        # Crops and trees have shapes that depend on the data, which a CUDA graph cannot replay.
        fixed = model.spec.sampler == "map" and model.spec.head in ("pooled", "concat")
        self.replays = device.type == "cuda" and fixed
        self._search = None
        # A scout is only known to miss nobody with the cameras that it was taught on.
        is_own_rig = len(self.order) == len(model.cameras)
        if model.network.scout and not every_cell and is_own_rig and model.knows(geometry.site.rig):
            self._search = CoarseToFine(self.network, geometry, self.order, device)

    def _plan(self, up: tuple[bool, ...]) -> tuple[list[tuple[Any, Tensor]], Tensor]:
        """For cameras that are up: the sampler's plan per chunk of cells, and the blind cells."""
        queries = Queries.of(self.geometry.cylinders[:, self.order], np.cumsum(up) - 1)
        queries = queries._replace(visible=queries.visible & torch.tensor(up)).to(self.device)
        sampler = self.network.sampler
        # A CPU wants chunks that stay in its cache, and a GPU wants few launches.
        step = max(1, sampler.chunk * (1 if self.device.type == "cpu" else 16) // len(up))
        chunks = [
            queries.rows(slice(at, at + step))
            for at in range(0, self.geometry.padded_grid.cells, step)
        ]
        plans = [
            (sampler.plan(chunk, self.geometry.canvas.size), chunk.visible) for chunk in chunks
        ]
        return plans, ~queries.visible.any(dim=1)

    def score(self, inputs: Tensor, up: tuple[bool, ...]) -> tuple[Tensor, Tensor]:
        """Logits over the grid and the feature maps, from the `Inputs`."""
        network = self.network
        plans, blind = self.plan(up)
        together = max(1, _CACHED_PIXELS // (inputs.shape[1] * inputs.shape[2]))
        batches = inputs.split(together) if self.device.type == "cpu" else [inputs]
        encoded = torch.cat([network.sampler.encode(batch) for batch in batches])
        parts = [
            network.head(network.sampler.sample(encoded, plan).view(*visible.shape, -1), visible)
            for plan, visible in plans
        ]
        logits, hidden = (torch.cat(part) for part in zip(*parts, strict=True))
        logits = network.smooth(logits, hidden, self.geometry.padded_grid.shape)
        return logits.masked_fill(blind, -torch.inf).view(self.geometry.padded_grid.shape), encoded

    def _record(self, up: tuple[bool, ...]) -> tuple[Any, ...]:
        """A CUDA graph of `score`, its input and output, and the plan that it points into."""
        shape = sum(up), *self.geometry.canvas.size[::-1], 3
        pixels = torch.zeros(shape, dtype=torch.uint8, device=self.device)
        graph = torch.cuda.CUDAGraph()
        self.score(pixels, up)  # The libraries set themselves up on first use.
        with (
            torch.cuda.device(self.device),
            torch.cuda.graph(graph, capture_error_mode="thread_local"),
        ):
            outputs = self.score(pixels, up)
        return graph, pixels, outputs, self.plan(up)

    def prepare(self, images: Sequence[Array | None]) -> Inputs:
        views = [(view, image) for view in self.order if (image := images[view]) is not None]
        shape = len(views), *self.geometry.canvas.size[::-1], 3
        pixels = torch.empty(shape, dtype=torch.uint8, pin_memory=self.device.type == "cuda")
        for slot, (view, image) in zip(pixels.numpy(), views, strict=True):
            self.geometry.canvas.draw(view, image, out=slot)
        return Inputs(pixels, tuple(images[view] is not None for view in self.order))

    @torch.inference_mode()
    def run(self, inputs: Inputs) -> Maps:
        up = inputs.up
        if not any(up):
            return Maps(np.full(self.geometry.padded_grid.shape, -np.inf, np.float32), None, up)
        if self._search and all(up):
            return Maps(self._search(inputs.pixels.to(self.device)), None, up)
        if not self.replays:
            logits, encoded = self.score(inputs.pixels.to(self.device), up)
            return Maps(logits.cpu().numpy(), encoded, up)
        with self._lock:
            graph, pixels, (logits, encoded), _ = self._recorded(up)
            pixels.copy_(inputs.pixels, non_blocking=True)
            graph.replay()
            return Maps(np.asarray(logits.cpu()), encoded.clone(), up)

    @torch.inference_mode()
    def box_moves(self, maps: Maps, anchors: Array) -> Array:
        """The box head's (N, V, 5) answers, for anchors that are NaN in views that are down."""
        sampler = self.network.sampler
        assert self.network.box_head and maps.encoded is not None
        queries = box_head.probes(anchors[:, self.order], np.cumsum(maps.up) - 1).to(self.device)
        embeddings = sampler.sample(maps.encoded, sampler.plan(queries, self.geometry.canvas.size))
        moves = self.network.box_head(embeddings.view(*queries.visible.shape, -1))
        return np.asarray(moves.cpu())[:, np.argsort(self.order)]

    def __call__(self, images: Sequence[Array | None]) -> Array:
        return self.run(self.prepare(images)).logits
