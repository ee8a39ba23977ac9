"""An exported model on ONNX Runtime, with no torch."""

import numpy as np
from scipy.sparse import csr_array

from mvdet.backends.backend import Backend
from mvdet.backends.floor_search import Chunk
from mvdet.backends.onnx_runtime import Encoder, Graph
from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.models.exported import ExportedModel
from mvdet.models.geometry import ModelGeometry
from mvdet.runtime.settings import Precision
from mvdet.runtime.threads import map_on_threads


def _sampled(encoded: Array, chunk: Chunk) -> Array:
    """As `MapSampler.sample` gives it."""
    rows, weight, offsets = chunk.taps
    matrix = csr_array((weight.ravel(), rows.ravel(), offsets), (chunk.visible.size, len(encoded)))
    return np.asarray(np.maximum(matrix @ encoded, 0).reshape(*chunk.visible.shape, -1))


class OnnxBackend(Backend):
    def __init__(
        self,
        model: ExportedModel,
        geometry: ModelGeometry,
        device: str,
        precision: Precision,
        every_cell: bool,
    ) -> None:
        if device not in ("auto", "cpu") or precision == "bf16":
            raise InputError(
                f"an exported model runs on a CPU, in int8 or fp32. For device={device} "
                f"precision={precision}, give the checkpoint that it was exported from"
            )
        super().__init__(model, geometry, every_cell)
        self.layout = model.layout
        encoder = model.int8 if model.int8 and precision == "auto" else model.graphs["encoder"]
        self._encoder = Encoder(encoder, model.layout, model.spec.embedding)
        self._graphs = {name: Graph(g) for name, g in model.graphs.items() if name != "encoder"}

    def _encode(self, pixels: Array) -> Array:
        return self._encoder(pixels, self._threads)

    def _classify(self, encoded: Array, chunks: list[Chunk]) -> tuple[Array, Array]:
        def classify(chunk: Chunk) -> list[Array]:
            return self._graphs["head"](_sampled(encoded, chunk), chunk.visible)

        logits, hidden = zip(*map_on_threads(classify, chunks, self._threads), strict=True)
        return np.concatenate(logits), np.concatenate(hidden)

    def _smooth(self, logits: Array, hidden: Array) -> Array:
        if residual := self._graphs.get("residual"):
            return logits + residual(hidden.reshape(*self.geometry.padded_grid.shape, -1))[0]
        return logits

    def _moves(self, encoded: Array, lines: Chunk) -> Array:
        return self._graphs["box_head"](_sampled(encoded, lines))[0]
