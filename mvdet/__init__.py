"""Find people on the floor from several calibrated cameras."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from mvdet.errors import Failure, InputError
from mvdet.runtime.version import __version__

if TYPE_CHECKING:
    from mvdet.calibration.calibrate import calibrate
    from mvdet.calibration.check import check
    from mvdet.datasets.loading import load_dataset
    from mvdet.detections import Alert, Crossing, Frame, Stay
    from mvdet.pipeline.detect import detect
    from mvdet.pipeline.detector import Detector
    from mvdet.pipeline.export import export
    from mvdet.pipeline.pipeline import Pipeline
    from mvdet.scene import Scene
    from mvdet.service.serve import serve
    from mvdet.training.adapt import adapt
    from mvdet.training.deepmcd.study import study
    from mvdet.training.demo import demo
    from mvdet.training.evaluate import evaluate
    from mvdet.training.train import train

# ONNX Runtime would report its use to its makers. It reads this once, when it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# The hub's client fails on a timeout that does not fit 32 bits as milliseconds.
_LONGEST_WAIT = 2**31 // 1000 - 1
if (_wait := os.environ.get("HF_HUB_ETAG_TIMEOUT", "")).isdecimal():
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(_wait), _LONGEST_WAIT))

_HOMES = {
    "Scene": "scene",
    "load_dataset": "datasets.loading",
    "Pipeline": "pipeline.pipeline",
    "Detector": "pipeline.detector",
    "Frame": "detections",
    "Stay": "detections",
    "Crossing": "detections",
    "Alert": "detections",
    "check": "calibration.check",
    "calibrate": "calibration.calibrate",
    "adapt": "training.adapt",
    "detect": "pipeline.detect",
    "serve": "service.serve",
    "train": "training.train",
    "evaluate": "training.evaluate",
    "study": "training.deepmcd.study",
    "export": "pipeline.export",
    "demo": "training.demo",
}
__all__ = [
    "Alert",
    "Crossing",
    "Detector",
    "Failure",
    "Frame",
    "InputError",
    "Pipeline",
    "Scene",
    "Stay",
    "__version__",
    "adapt",
    "calibrate",
    "check",
    "demo",
    "detect",
    "evaluate",
    "export",
    "load_dataset",
    "serve",
    "study",
    "train",
]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, and several jobs never need it.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
