"""`evaluate`. It lives here since DeepMCD's accuracy is scored on examples made as for training."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mvdet.datasets.loading import SceneLike, open_scene, take_scene
from mvdet.evaluation.scoring import Evaluation
from mvdet.pipeline.pipeline import load_model
from mvdet.pipeline.recorder import check_wishes
from mvdet.pipeline.scoring import EVALUATION_WRITES, evaluate_file, evaluate_method, prepare
from mvdet.pipeline.settings import EvaluateSettings
from mvdet.runs.output import Output
from mvdet.runs.settings import take_object
from mvdet.scene import Scene

if TYPE_CHECKING:
    from mvdet.models.trained import TrainedModel


def evaluate(scene: SceneLike = None, **settings: Any) -> Evaluation:
    """Score a checkpoint, fusion, or a file of `detections`, against the scene's labels."""
    given = take_scene(scene, settings)
    model = take_object(settings, "checkpoint")
    chosen = EvaluateSettings.compose(settings)
    if chosen.detections:
        return evaluate_file(chosen, given)
    check_wishes(chosen)
    with Output("evaluate", chosen.plain(), EVALUATION_WRITES) as output:
        scene = open_scene(chosen.data, given)
        model = load_model(chosen.checkpoint, model)
        scene, numbers = prepare(scene, chosen, model)
        result = evaluate_method(scene, numbers, chosen, model, output)
        if model and scene.examples is not None:
            result = replace(result, metrics=_on_examples(model, scene, chosen) | result.metrics)
        output.write_metrics(result.metrics)
        output.finish()
    return result


def _on_examples(
    model: "TrainedModel", scene: Scene, settings: EvaluateSettings
) -> dict[str, float]:
    from mvdet.backends.hardware import pick_device
    from mvdet.training.scoring import score_examples
    from mvdet.training.settings import Sampling

    sampling = Sampling.parse(model.sampling)
    return score_examples(model, scene, sampling, pick_device(settings.device), settings.precision)
