"""A checkpoint on torch. On a CPU, its int8 encoder runs on ONNX Runtime."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import lru_cache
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
        self._is_cpu = device.type == "cpu"
        self.network = for_inference(model.network, device, precision)
        self._int8 = None
        if isinstance(sampler := self.network.sampler, MapSampler):
            self.layout = sampler.layout
            if model.int8 and self._is_cpu and precision == "auto":
                self._int8 = Encoder(model.int8, sampler.layout, sampler.features)
        self.plan = lru_cache(maxsize=4)(self._plan)
        if not (self._is_cpu or model.spec.has_fixed_shapes):
            self.most_scorers = 1  # Crops keep a GPU busy, and fill its memory.
        self._search = None
        # A scout is only known to miss nobody with the cameras that it was taught on.
        is_own_rig = len(self.order) == len(model.cameras)
        if model.network.scout and not every_cell and is_own_rig and model.knows(geometry.site.rig):
            self._search = CoarseToFine(self.network, geometry, self.order, device)

    def borrowed_threads(self) -> AbstractContextManager[int]:
        return _TORCH_THREADS.borrowed()

    def take_share(self, threads: int) -> None:
        torch.set_num_threads(threads)

    def _plan(self, up: tuple[bool, ...]) -> tuple[list[tuple[Any, Tensor]], Tensor]:
        """For cameras that are up: the sampler's plan per chunk of cells, and the blind cells."""
        sampler = self.network.sampler
        cells = self._cells(up)
        plans = []
        # A CPU wants chunks that stay in its cache, and a GPU wants few launches.
        step = max(1, sampler.chunk * (1 if self._is_cpu else 16) // len(up))
        for at in range(0, len(cells), step):
            queries = Queries.of(cells[at : at + step], picture_indices(up)).to(self.device)
            plans.append((sampler.plan(queries, self.geometry.canvas.size), queries.visible))
        return plans, ~torch.cat([visible.any(dim=1) for _, visible in plans])

    def _encode(self, pixels: Array | Tensor) -> Tensor:
        if self._int8:
            return torch.from_numpy(self._int8(np.asarray(pixels), torch.get_num_threads()))
        inputs = pixels if isinstance(pixels, Tensor) else torch.from_numpy(pixels).to(self.device)
        together = max(1, _CACHED_PIXELS // (inputs.shape[1] * inputs.shape[2]))
        if len(inputs) <= together or not self._is_cpu:
            return self.network.sampler.encode(inputs)
        return torch.cat([self.network.sampler.encode(batch) for batch in inputs.split(together)])

    def _heads(self, encoded: Tensor, plans: Iterable[tuple[Any, Tensor]]) -> tuple[Tensor, Tensor]:
        network = self.network
        parts = [
            network.head(network.sampler.sample(encoded, plan).view(*visible.shape, -1), visible)
            for plan, visible in plans
        ]
        logits, hidden = (torch.cat(part) for part in zip(*parts, strict=True))
        return logits, hidden

    def score(self, pixels: Array | Tensor, up: tuple[bool, ...]) -> tuple[Tensor, Tensor]:
        """Logits of every cell and the feature maps, from (views, H, W, 3) inputs."""
        shape = self.geometry.padded_grid.shape
        plans, blind = self.plan(up)
        encoded = self._encode(pixels)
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

    @torch.inference_mode()
    def _maps(self, inputs: Inputs) -> Maps:
        up = inputs.up
        if self._search and all(up):
            return Maps(self._search(torch.from_numpy(inputs.pixels).to(self.device)), None, up)
        if self._is_cpu and self.network.spec.has_fixed_shapes:
            return super()._maps(inputs)
        logits, encoded = self.score(inputs.pixels, up)
        return Maps(logits.cpu().numpy(), encoded, up)

    @torch.inference_mode()
    def _moves(self, encoded: Tensor, lines: Chunk) -> Array:
        assert self.network.box_head
        taps = Taps(*(torch.from_numpy(part).to(self.device) for part in lines.taps))
        embeddings = self.network.sampler.sample(encoded, taps).view(*lines.visible.shape, -1)
        return self.network.box_head(embeddings).cpu().numpy()  # type: ignore[no-any-return]
