"""An exported model on ONNX Runtime, with no torch."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mvdet.backends.backend import Backend, Inputs, Maps, picture_indices
from mvdet.backends.onnx_runtime import Encoder, Graph
from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.geometry.cylinders import Cylinders
from mvdet.models.exported import ExportedModel
from mvdet.models.geometry import ModelGeometry
from mvdet.models.taps import CHUNK
from mvdet.runtime.settings import Precision
from mvdet.runtime.threads import map_on_threads


class _Plan(NamedTuple):
    matrix: csr_array
    visible: Array

    def sample(self, encoded: Array) -> Array:
        embeddings = (self.matrix @ encoded).reshape(*self.visible.shape, -1)
        return np.asarray(np.maximum(embeddings, 0, out=embeddings))


class OnnxBackend(Backend):
    def __init__(
        self, model: ExportedModel, geometry: ModelGeometry, device: str, precision: Precision
    ) -> None:
        if device not in ("auto", "cpu") or precision == "bf16":
            raise InputError(
                f"an exported model runs on a CPU, in int8 or fp32. For device={device} "
                f"precision={precision}, give the checkpoint that it was exported from"
            )
        super().__init__(model, geometry)
        self._layout = model.layout
        encoder = model.int8 if model.int8 and precision == "auto" else model.graphs["encoder"]
        self._encoder = Encoder(encoder, model.layout, model.spec.embedding)
        self._graphs = {name: Graph(g) for name, g in model.graphs.items() if name != "encoder"}
        self._cells = lru_cache(maxsize=4)(self._plan_cells)

    def _plan(self, cylinders: Cylinders, image: Array) -> _Plan:
        size = self.geometry.canvas.size
        taps = self._layout.taps(cylinders, np.broadcast_to(image, cylinders.visible.shape), size)
        shape = cylinders.visible.size, (image[-1] + 1) * self._layout.rows(size)
        matrix = csr_array((taps.weight.ravel(), taps.rows.ravel(), taps.offsets), shape)
        return _Plan(matrix, np.ascontiguousarray(cylinders.visible))

    def _plan_cells(self, up: tuple[bool, ...]) -> tuple[list[_Plan], Array]:
        """For cameras that are up: the plan per chunk of cells, and the blind cells."""
        plans = [self._plan(chunk, picture_indices(up)) for chunk in self._chunks(up, CHUNK)]
        return plans, ~np.concatenate([plan.visible.any(axis=1) for plan in plans])

    def _classify(self, encoded: Array, plan: _Plan) -> list[Array]:
        return self._graphs["head"](plan.sample(encoded), plan.visible)

    def _maps(self, inputs: Inputs) -> Maps:
        shape = self.geometry.padded_grid.shape
        plans, blind = self._cells(inputs.up)
        encoded = self._encoder(inputs.pixels, self._threads)
        parts = map_on_threads(partial(self._classify, encoded), plans, self._threads)
        logits, hidden = (np.concatenate(part) for part in zip(*parts, strict=True))
        if residual := self._graphs.get("residual"):
            logits += residual(hidden.reshape(*shape, -1))[0]
        logits[blind] = -np.inf
        return Maps(logits.reshape(shape), encoded, inputs.up)

    def _moves(self, encoded: Array, lines: Cylinders, image: Array) -> Array:
        return self._graphs["box_head"](self._plan(lines, image).sample(encoded))[0]
