"""A crop model on a whole frame, with Psi run on few of the cells."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from torch import Tensor

from mvdet.detections import Array
from mvdet.geometry.cylinders import Cylinders
from mvdet.models.geometry import ModelGeometry
from mvdet.models.network import Network
from mvdet.models.nms import peaks
from mvdet.models.queries import Queries
from mvdet.models.scout import coarse_boxes

_CLIMB_FROM = -3
"""The logit above which a peak's neighbours are scored: that of the lowest threshold, 0.05."""
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class CoarseToFine:
    """The scout picks cells, the head scores them, and the search climbs on to each peak."""

    def __init__(
        self, network: Network, geometry: ModelGeometry, order: list[int], device: torch.device
    ) -> None:
        self._network = network
        self._device = device
        self._size = geometry.canvas.size
        self._shape = geometry.padded_grid.shape
        self._cylinders = geometry.cylinders[:, order]
        visible = self._cylinders.visible
        self._visible = torch.tensor(visible, device=device)
        views = np.nonzero(visible)[1]
        boxes, offsets = coarse_boxes(self._cylinders.boxes())
        self._offsets = torch.from_numpy(offsets).to(device)
        crops = np.column_stack([views, boxes[visible]])
        distinct, index = np.unique(crops, axis=0, return_inverse=True)
        coarse = Cylinders.from_boxes(distinct[:, None, 1:])
        self._coarse = Queries.of(coarse, distinct[:, :1]).to(device)
        self._coarse_of_cell = torch.zeros(visible.shape, dtype=torch.int64)
        self._coarse_of_cell[torch.tensor(visible)] = torch.from_numpy(index.ravel())

    def _embeddings(self, encoded: Tensor, queries: Queries) -> Iterator[tuple[Tensor, Tensor]]:
        sampler = self._network.sampler
        count, views = queries.visible.shape
        step = max(1, sampler.chunk // views)
        for start in range(0, count, step):
            chunk = queries.rows(slice(start, start + step))
            embeddings = sampler.sample(encoded, sampler.plan(chunk, self._size))
            yield embeddings.view(*chunk.visible.shape, -1), chunk.visible

    def _scouted(self, encoded: Tensor) -> Array:
        scout = self._network.scout
        assert scout is not None
        chunks = self._embeddings(encoded, self._coarse)
        summaries = torch.cat([scout.summarise(embeddings[:, 0]) for embeddings, _ in chunks])
        logits = scout(summaries[self._coarse_of_cell], self._offsets, self._visible)
        return np.asarray((logits >= 0).cpu()).reshape(self._shape)

    def _scored(self, encoded: Tensor, cells: Array) -> Array:
        cylinders = self._cylinders[cells]
        queries = Queries.of(cylinders, np.arange(cylinders.visible.shape[1])).to(self._device)
        parts = [self._network.classify(*chunk) for chunk in self._embeddings(encoded, queries)]
        return torch.cat(parts).cpu().numpy()

    def __call__(self, pixels: Tensor) -> Array:
        """Logits over the grid, from every view's input. Cells that were passed over have -inf."""
        encoded = self._network.sampler.encode(pixels)
        logits = np.full(self._shape, -np.inf, np.float32)
        is_open = self._cylinders.visible.any(axis=1).reshape(self._shape)
        wanted = self._scouted(encoded)
        while (cells := np.flatnonzero(wanted & is_open)).size:
            logits.flat[cells] = self._scored(encoded, cells)
            is_open.flat[cells] = False
            tops = np.zeros(self._shape, np.uint8)
            tops[tuple(peaks(logits, logits > _CLIMB_FROM).T)] = 1
            wanted = cv2.dilate(tops, _NEIGHBOURS) > 0
        return logits
