"""A checkpoint on torch. On a CPU, its int8 encoder runs on ONNX Runtime."""

import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mvdet.backends.backend import Backend, Inputs, Maps, picture_indices
from mvdet.backends.coarse_to_fine import CoarseToFine
from mvdet.backends.floor_search import Chunk
from mvdet.backends.hardware import for_inference
from mvdet.backends.onnx_runtime import Encoder
from mvdet.detections import Array
from mvdet.geometry.cylinders import Cylinders
from mvdet.models.geometry import ModelGeometry
from mvdet.models.queries import Queries
from mvdet.models.samplers import MapSampler
from mvdet.models.taps import Taps
from mvdet.models.trained import TrainedModel
from mvdet.runtime.settings import Precision
from mvdet.runtime.threads import ThreadCount

_CACHED_PIXELS = 320_000
"""The most input pixels at a time whose feature maps stay in a CPU's cache."""
_TORCH_THREADS = ThreadCount(torch.get_num_threads, torch.set_num_threads)


class TorchBackend(Backend):
    def __init__(
        self,
        model: TrainedModel,
        geometry: ModelGeometry,
        device: torch.device,
        precision: Precision,
        every_cell: bool = False,
    ) -> None:
        super().__init__(model, geometry, every_cell)
        self.device = device
        self.is_cpu = device.type == "cpu"
        self.network = for_inference(model.network, device, precision)
        self._int8 = None
        sampler = self.network.sampler
        if model.int8 and self.is_cpu and precision == "auto" and isinstance(sampler, MapSampler):
            self._int8 = Encoder(model.int8, sampler.layout, sampler.features)
        self.plan = lru_cache(maxsize=4)(self._plan)
        self._recorded = lru_cache(maxsize=4)(self._record)
        self._lock = threading.Lock()
        self.replays = device.type == "cuda" and model.spec.has_fixed_shapes
        self._search = None
        # A scout is only known to miss nobody with the cameras that it was taught on.
        is_own_rig = len(self.order) == len(model.cameras)
        if model.network.scout and not every_cell and is_own_rig and model.knows(geometry.site.rig):
            self._search = CoarseToFine(self.network, geometry, self.order, device)

    def borrowed_threads(self) -> AbstractContextManager[int]:
        return _TORCH_THREADS.borrowed()

    def take_share(self, threads: int) -> None:
        torch.set_num_threads(threads)

    def _blank(self, shape: tuple[int, ...]) -> Tensor:
        return torch.empty(shape, dtype=torch.uint8, pin_memory=self.device.type == "cuda")

    def _plan(self, up: tuple[bool, ...]) -> tuple[list[tuple[Any, Tensor]], Tensor]:
        """For cameras that are up: the sampler's plan per chunk of cells, and the blind cells."""
        sampler = self.network.sampler
        cells = self._cells(up)
        plans = []
        # A CPU wants chunks that stay in its cache, and a GPU wants few launches.
        step = max(1, sampler.chunk * (1 if self.is_cpu else 16) // len(up))
        for at in range(0, len(cells), step):
            queries = Queries.of(cells[at : at + step], picture_indices(up)).to(self.device)
            plans.append((sampler.plan(queries, self.geometry.canvas.size), queries.visible))
        return plans, ~torch.cat([visible.any(dim=1) for _, visible in plans])

    def _encode(self, inputs: Tensor) -> Tensor:
        if self._int8:
            return torch.from_numpy(self._int8(inputs.numpy(), torch.get_num_threads()))
        together = max(1, _CACHED_PIXELS // (inputs.shape[1] * inputs.shape[2]))
        batches = inputs.split(together) if self.is_cpu else [inputs]
        return torch.cat([self.network.sampler.encode(batch) for batch in batches])

    def _heads(self, encoded: Tensor, plans: Iterable[tuple[Any, Tensor]]) -> tuple[Tensor, Tensor]:
        network = self.network
        parts = [
            network.head(network.sampler.sample(encoded, plan).view(*visible.shape, -1), visible)
            for plan, visible in plans
        ]
        logits, hidden = (torch.cat(part) for part in zip(*parts, strict=True))
        return logits, hidden

    def score(self, inputs: Tensor, up: tuple[bool, ...]) -> tuple[Tensor, Tensor]:
        """Logits of every cell and the feature maps, from the `Inputs`."""
        shape = self.geometry.padded_grid.shape
        plans, blind = self.plan(up)
        encoded = self._encode(inputs)
        logits = self.network.smooth(*self._heads(encoded, plans), shape)
        return logits.masked_fill(blind, -torch.inf).view(shape), encoded

    def _classify(self, encoded: Tensor, chunks: list[Chunk]) -> tuple[Array, Array]:
        plans = ((Taps(*map(torch.from_numpy, t)), torch.from_numpy(v)) for t, v in chunks)
        logits, hidden = self._heads(encoded, plans)
        return logits.numpy(), hidden.numpy()

    def _smooth(self, logits: Array, hidden: Array) -> Array:
        shape = self.geometry.padded_grid.shape
        return self.network.smooth(
            torch.from_numpy(logits), torch.from_numpy(hidden), shape
        ).numpy()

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

    @torch.inference_mode()
    def _maps(self, inputs: Inputs) -> Maps:
        up = inputs.up
        if self._search and all(up):
            return Maps(self._search(inputs.pixels.to(self.device)), None, up)
        sampler = self.network.sampler
        if self.is_cpu and isinstance(sampler, MapSampler) and self.network.spec.has_fixed_shapes:
            encoded = self._encode(inputs.pixels)
            search = self._floor_search(sampler.layout, up)
            return Maps(search(partial(self._classify, encoded), self._smooth), encoded, up)
        if not self.replays:
            logits, encoded = self.score(inputs.pixels.to(self.device), up)
            return Maps(logits.cpu().numpy(), encoded, up)
        with self._lock:
            graph, pixels, (logits, encoded), _ = self._recorded(up)
            pixels.copy_(inputs.pixels, non_blocking=True)
            graph.replay()
            return Maps(np.asarray(logits.cpu()), encoded.clone(), up)

    @torch.inference_mode()
    def _moves(self, encoded: Tensor, lines: Cylinders, image: Array) -> Array:
        sampler = self.network.sampler
        assert self.network.box_head
        queries = Queries.of(lines, image).to(self.device)
        embeddings = sampler.sample(encoded, sampler.plan(queries, self.geometry.canvas.size))
        return np.asarray(self.network.box_head(embeddings.view(*lines.visible.shape, -1)).cpu())
