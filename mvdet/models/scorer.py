"""A trained model bound to one site: the geometry is worked out once, here."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from mvdet.detections import Array, Detections
from mvdet.geometry.canvas import Canvas
from mvdet.models.hardware import for_inference
from mvdet.models.nms import centroids, nms_boxes, nms_points, peaks
from mvdet.models.queries import Queries
from mvdet.models.spec import ModelSpec, NmsSpec
from mvdet.models.trained import TrainedModel
from mvdet.scene import Site
from mvdet.settings import Precision

_CENTROID_REACH = 0.25
"""Metres around a peak over which its position is averaged."""


class Layout:
    """How a model sees a site: its grid with a margin, its input, and the cells' cylinders."""

    def __init__(self, spec: ModelSpec, site: Site) -> None:
        self.site, self.margin = site, spec.margin
        self.area = site.regrid(spec.cell)
        self.grid = self.area.padded(spec.margin)
        self.reach = max(1, round(_CENTROID_REACH / self.grid.cell))
        size = spec.input_size
        if size is None and spec.person_height is None:
            size = max(camera.size for camera in site.rig)
        self.canvas = Canvas.fit(site.rig, site.places(), spec.person_height or 0, size)
        self.cylinders = site.cylinders(self.grid).warped(self.canvas.affines)
        self.inside = site.contains(self.grid.centres).reshape(self.grid.shape)

    def without_margin(self, values: Array) -> Array:
        rows, columns = self.area.shape
        return values[self.margin :, self.margin :][:rows, :columns]

    def decode(self, logits: Array, threshold: float, nms: NmsSpec) -> Detections:
        """People from a map of logits over `grid`, best first."""
        probability = expit(logits)
        if nms.kind == "rectangles":
            view = 0 if nms.view is None else self.site.rig.view(nms.view)
            cells = np.flatnonzero(probability >= threshold)
            xy, order = self.grid.centres[cells], logits.flat[cells]
            boxes = self.cylinders[cells, view].boxes()
            seen, unseen = (np.flatnonzero(np.isnan(boxes[:, 0]) == flag) for flag in (False, True))
            kept = seen[nms_boxes(boxes[seen], order[seen], nms.overlap)]
            # Cells that the chosen view cannot see have no rectangle, and compete on the ground.
            kept = np.concatenate([kept, unseen])
            kept = kept[nms_points(xy[kept], order[kept], nms.radius)] if len(unseen) else kept
        else:
            # Logits still rank cells whose probabilities have all rounded to 1.
            top = peaks(logits, probability >= threshold)
            cells = np.ravel_multi_index(tuple(top.T), logits.shape)
            xy = self.grid.position(centroids(probability, top, self.reach))
            kept = nms_points(xy, logits.flat[cells], nms.radius)
        found = Detections(xy[kept], probability.flat[cells[kept]].astype(float))
        return found[self.site.contains(found.xy)]


class Scorer:
    """From one picture per camera to a logit per cell."""

    def __init__(
        self, model: TrainedModel, layout: Layout, device: torch.device, precision: Precision
    ) -> None:
        self.layout, self.device = layout, device
        self.order = model.view_order(layout.site.rig)
        self.network = for_inference(model.network, device, precision)
        self.plan = lru_cache(maxsize=4)(self._plan)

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
        # On a CPU, one picture's feature maps stay in the cache where a batch's would not.
        batches = inputs.split(1) if self.device.type == "cpu" else [inputs]
        encoded = torch.cat([network.sampler.encode(batch) for batch in batches])
        parts = [
            network.head(network.sampler.sample(encoded, plan).view(*visible.shape, -1), visible)
            for plan, visible in plans
        ]
        logits, hidden = (torch.cat(part) for part in zip(*parts, strict=True))
        logits = network.smooth(logits, hidden, self.layout.grid.shape)
        return logits.masked_fill(blind, -torch.inf).view(self.layout.grid.shape)

    @torch.inference_mode()
    def __call__(self, images: Sequence[Array | None]) -> Array:
        views = [(view, image) for view in self.order if (image := images[view]) is not None]
        if not views:
            return np.full(self.layout.grid.shape, -np.inf, np.float32)
        width, height = self.layout.canvas.size
        inputs = torch.empty(
            (len(views), height, width, 3), dtype=torch.uint8, pin_memory=self.device.type == "cuda"
        )
        for slot, (view, image) in zip(inputs.numpy(), views, strict=True):
            slot[:] = self.layout.canvas.draw(view, image)
        live = tuple(images[view] is not None for view in self.order)
        return self.score(inputs.to(self.device, non_blocking=True), live).cpu().numpy()
