"""`demo`: render a scene, train on it, and score and draw what the model finds."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from mvdet.datasets.loading import open_scene
from mvdet.datasets.rendered import demo_world, first_test_frame
from mvdet.datasets.rendered.files import write_scene
from mvdet.errors import InputError
from mvdet.evaluation.scoring import scored_frames
from mvdet.footage.selection import spread
from mvdet.formats import results
from mvdet.formats.images import write_image
from mvdet.models.trained import TrainedModel
from mvdet.pipeline.pipeline import Pipeline
from mvdet.pipeline.scoring import EVALUATION_WRITES, evaluate_method
from mvdet.pipeline.settings import EvaluateSettings
from mvdet.pipeline.sinks import VIDEO
from mvdet.plots.mosaic import Mosaic
from mvdet.runs.output import Output
from mvdet.runs.settings import take_object
from mvdet.scene import Scene
from mvdet.training.cluster import check_processes, rank
from mvdet.training.settings import DemoSettings
from mvdet.training.stages import MODEL_WRITES, load_init, train_and_keep

log = logging.getLogger(__name__)

_OWN_WRITES = ("scene", "pictures", VIDEO, "report.html", "precision_recall.png", "errors.png")
_WRITES = EVALUATION_WRITES | dict.fromkeys((*_OWN_WRITES, *MODEL_WRITES))
_PICTURES = 4


def demo(**settings: Any) -> TrainedModel:
    """The model comes back with its scores, on people whom it has not seen, in `metrics`."""
    init = take_object(settings, "init")
    chosen = DemoSettings.compose(settings)
    if not chosen.data["_target_"].endswith("rendered.read"):
        raise InputError("the demo renders its own scene; for other data use `mvdet train`")
    check_processes([chosen.trainer])
    with Output("demo", chosen.plain(), _WRITES, rank=rank(chosen.trainer)) as output:
        name = open_scene(chosen.data).name
        init = load_init(chosen, init)
        out = output.open()
        scene = replace(Scene.load(_render(chosen.data, out / "scene")), name=name)
        model = train_and_keep(scene, chosen, init, out)
        if output.rank:
            return model
        for file in (*results.FILES, VIDEO):  # A resumed demo scores from the start.
            (out / file).unlink(missing_ok=True)
        numbers = scored_frames(scene)
        scoring = EvaluateSettings.compose({"track": True, "video": True})
        model.metrics = evaluate_method(scene, numbers, scoring, model, output).metrics
        for frame in Pipeline(scene, checkpoint=model).run(
            scene.footage.shots(spread(numbers, _PICTURES))
        ):
            picture = Mosaic(scene).draw(frame, scene.labels[frame.number])
            write_image(out / "pictures" / f"frame_{frame.number}.png", picture)
        output.write_metrics(model.metrics)
        output.finish()
    return model


def _render(data: dict[str, Any], folder: Path) -> Path:
    """The scene file, with a shop in one corner and a door across the floor."""
    if (folder / "scene.yaml").exists():
        return folder / "scene.yaml"
    log.info("rendering %d frames from %d cameras", data["frames"], data["cameras"])
    width, depth = data["area"]
    return write_scene(
        demo_world(**{key: value for key, value in data.items() if key != "_target_"}),
        folder,
        test_from=first_test_frame(data["frames"]),
        zones={"shop": [[0, 0], [0.4 * width, 0], [0.4 * width, 0.5 * depth], [0, 0.5 * depth]]},
        lines={"door": [[0.7 * width, 0], [0.7 * width, depth]]},
    )
