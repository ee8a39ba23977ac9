"""Running ONNX graphs on a CPU."""

import threading
from functools import partial

import numpy as np
import onnxruntime

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.models.taps import MapLayout
from mvdet.runtime.threads import map_on_threads

_FATAL_ONLY = 4
"""A log level. Every error is raised too."""


class Graph:
    """One thread is the calling one. Small graphs side by side beat splitting each."""

    def __init__(self, content: bytes, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Between runs, its threads would spin on the cores that torch needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.log_severity_level = _FATAL_ONLY
        try:
            self.session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no base class.
            raise InputError(f"ONNX Runtime cannot open the model's graph: {error}") from None
        self._names = [given.name for given in self.session.get_inputs()]

    def __call__(self, *inputs: Array) -> list[Array]:
        return list(self.session.run(None, dict(zip(self._names, inputs, strict=True))))


class Encoder:
    """From (I, H, W, 3) pictures to the table of features, as `MapSampler.encode` gives it."""

    def __init__(self, content: bytes, layout: MapLayout, features: int) -> None:
        self._session = Graph(content).session
        self._layout = layout
        self._features = features
        self._own = threading.local()

    def __call__(self, pixels: Array, threads: int) -> Array:
        """The thread's next call overwrites the table. Fresh memory would add a tenth in time."""
        count, height, width, _ = pixels.shape
        shape = count, self._layout.rows((width, height)), self._features
        table = getattr(self._own, "table", None)
        if table is None or table.shape != shape:
            table = self._own.table = np.empty(shape, np.float32)
        map_on_threads(partial(self._encode, pixels, table), range(count), threads)
        return table.reshape(-1, self._features)

    def _encode(self, pixels: Array, table: Array, index: int) -> None:
        """Straight into the table, which is too large to copy."""
        part = table[index]
        binding = self._session.io_binding()
        binding.bind_cpu_input("pixels", pixels[index : index + 1])
        binding.bind_output("table", "cpu", 0, part.dtype, part.shape, part.ctypes.data)
        self._session.run_with_iobinding(binding)
