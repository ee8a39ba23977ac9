"""mvdet export"""

from pathlib import Path

from mvdet.commands.config import Config, open_scene, options
from mvdet.commands.output import Output
from mvdet.datasets.scene_file import read_site
from mvdet.detector import Detector
from mvdet.models.trained import TrainedModel
from mvdet.onnx_export import export_onnx
from mvdet.settings import Settings


class ExportOptions(Settings):
    checkpoint: str
    threshold: float | None
    other_site: bool


def run(config: Config) -> None:
    settings, data = options(ExportOptions, config), config["data"]
    with Output("export", config, ("model.onnx",)) as output:
        # A scene file needs no footage here.
        own = data["_target_"].endswith("scene_file.read") and data["path"] != "???"
        site = read_site(Path(data["path"]).expanduser()) if own else open_scene(data).site
        model = TrainedModel.load(Path(settings.checkpoint).expanduser())
        export_onnx(
            Detector(model, site, settings.threshold, "cpu", "fp32", settings.other_site),
            output.open() / "model.onnx",
        )
        output.finish()
