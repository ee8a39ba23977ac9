"""A trained model bound to one site: the geometry is worked out once, here."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mvdet.detections import Array
from mvdet.models.hardware import for_inference
from mvdet.models.layout import Layout
from mvdet.models.queries import Queries
from mvdet.models.trained import TrainedModel
from mvdet.settings import Precision

_CACHED_PIXELS = 320_000
"""The most input pixels at a time whose feature maps stay in a CPU's cache."""


class Inputs(NamedTuple):
    pixels: Tensor
    """(views that are up, H, W, 3), in the model's order."""
    live: tuple[bool, ...]


class Scorer:
    """From one picture per camera to a logit per cell."""

    def __init__(
        self, model: TrainedModel, layout: Layout, device: torch.device, precision: Precision
    ) -> None:
        self.layout, self.device = layout, device
        self.order = model.view_order(layout.site.rig)
        self.network = for_inference(model.network, device, precision)
        self.plan = lru_cache(maxsize=4)(self._plan)
        self._recorded = lru_cache(maxsize=4)(self._record)
        self._lock = threading.Lock()
        # Crops and trees have shapes that depend on the data, which a CUDA graph cannot replay.
        fixed = model.spec.sampler == "map" and model.spec.head in ("pooled", "concat")
        self.replays = device.type == "cuda" and fixed

    def _plan(self, live: tuple[bool, ...]) -> tuple[list[tuple[Any, Tensor]], Tensor]:
        """For cameras that are up: the sampler's plan per chunk of cells, and the blind cells."""
        queries = Queries.of(self.layout.cylinders[:, self.order], np.cumsum(live) - 1)
        queries = queries._replace(visible=queries.visible & torch.tensor(live)).to(self.device)
        sampler = self.network.sampler
        # A CPU wants chunks that stay in its cache, and a GPU wants few launches.
        step = max(1, sampler.chunk * (1 if self.device.type == "cpu" else 16) // len(live))
        chunks = [
            queries.rows(slice(at, at + step)) for at in range(0, self.layout.grid.cells, step)
        ]
        plans = [(sampler.plan(chunk, self.layout.canvas.size), chunk.visible) for chunk in chunks]
        return plans, ~queries.visible.any(dim=1)

    def score(self, inputs: Tensor, live: tuple[bool, ...]) -> Tensor:
        """Logits over the grid, from the (views that are up, H, W, 3) inputs in `order`."""
        network = self.network
        plans, blind = self.plan(live)
        together = max(1, _CACHED_PIXELS // (inputs.shape[1] * inputs.shape[2]))
        batches = inputs.split(together) if self.device.type == "cpu" else [inputs]
        encoded = torch.cat([network.sampler.encode(batch) for batch in batches])
        parts = [
            network.head(network.sampler.sample(encoded, plan).view(*visible.shape, -1), visible)
            for plan, visible in plans
        ]
        logits, hidden = (torch.cat(part) for part in zip(*parts, strict=True))
        logits = network.smooth(logits, hidden, self.layout.grid.shape)
        return logits.masked_fill(blind, -torch.inf).view(self.layout.grid.shape)

    def _record(self, live: tuple[bool, ...]) -> tuple[Any, ...]:
        """A CUDA graph of `score`, its input and output, and the plan that it points into."""
        shape = sum(live), *self.layout.canvas.size[::-1], 3
        pixels, graph = (
            torch.zeros(shape, dtype=torch.uint8, device=self.device),
            torch.cuda.CUDAGraph(),
        )
        self.score(pixels, live)  # The libraries set themselves up on first use.
        with (
            torch.cuda.device(self.device),
            torch.cuda.graph(graph, capture_error_mode="thread_local"),
        ):
            logits = self.score(pixels, live)
        return graph, pixels, logits, self.plan(live)

    def prepare(self, images: Sequence[Array | None]) -> Inputs:
        views = [(view, image) for view in self.order if (image := images[view]) is not None]
        shape = len(views), *self.layout.canvas.size[::-1], 3
        pixels = torch.empty(shape, dtype=torch.uint8, pin_memory=self.device.type == "cuda")
        for slot, (view, image) in zip(pixels.numpy(), views, strict=True):
            self.layout.canvas.draw(view, image, out=slot)
        return Inputs(pixels, tuple(images[view] is not None for view in self.order))

    @torch.inference_mode()
    def run(self, inputs: Inputs) -> Array:
        if not any(inputs.live):
            return np.full(self.layout.grid.shape, -np.inf, np.float32)
        if not self.replays:
            return self.score(inputs.pixels.to(self.device), inputs.live).cpu().numpy()
        with self._lock:
            graph, pixels, logits, _ = self._recorded(inputs.live)
            pixels.copy_(inputs.pixels, non_blocking=True)
            graph.replay()
            return np.asarray(logits.cpu())

    def __call__(self, images: Sequence[Array | None]) -> Array:
        return self.run(self.prepare(images))
