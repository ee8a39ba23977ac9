"""`export`: the fast model and one rig's geometry as a file for ONNX Runtime."""

from pathlib import Path
from typing import Any

from mvdet.backends.onnx_export import to_onnx
from mvdet.backends.torch_backend import TorchBackend
from mvdet.datasets.loading import SceneLike, open_scene, take_scene
from mvdet.formats.files import atomic
from mvdet.models.trained import TrainedModel
from mvdet.pipeline.detector import Detector
from mvdet.pipeline.settings import ExportSettings
from mvdet.runs.output import Output
from mvdet.runs.settings import take_object
from mvdet.runtime.settings import REQUIRED
from mvdet.scene import Site
from mvdet.scene.file import READER, SceneReader


def export(scene: SceneLike = None, **settings: Any) -> bytes:
    """The content of model.onnx, which `onnxruntime.InferenceSession` takes as it is."""
    given = take_scene(scene, settings)
    model = take_object(settings, "checkpoint")
    chosen = ExportSettings.compose(settings)
    with Output("export", chosen.plain(), ["model.onnx"]) as output:
        site = given.site if given else _site(chosen.data)
        model = model or TrainedModel.load(Path(chosen.checkpoint).expanduser())
        detector = Detector(model, site, chosen.threshold, "cpu", "fp32", chosen.other_site)
        assert isinstance(detector.backend, TorchBackend)
        content = to_onnx(model, detector.backend, detector.threshold)
        with atomic(output.open() / "model.onnx") as temporary:
            temporary.write_bytes(content)
        output.finish()
    return content


def _site(data: dict[str, Any]) -> Site:
    """A scene file needs no footage here."""
    if data["_target_"] == READER and data["path"] != REQUIRED:
        return SceneReader(data["path"]).site()
    return open_scene(data).site
