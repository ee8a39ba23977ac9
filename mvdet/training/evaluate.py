"""`evaluate`. It lives here since DeepMCD's accuracy is scored on examples made as for training."""

from dataclasses import replace
from typing import Any

from mvdet.datasets.loading import SceneLike, open_data, open_scene, take_scene
from mvdet.errors import InputError
from mvdet.evaluation.scoring import Evaluation
from mvdet.models.card import ModelCard
from mvdet.models.loading import load_model
from mvdet.pipeline.recorder import check_wishes
from mvdet.pipeline.scoring import EVALUATION_WRITES, evaluate_file, evaluate_method, prepare
from mvdet.pipeline.settings import EvaluateSettings
from mvdet.runs.output import Output
from mvdet.runs.settings import take_object
from mvdet.scene import Scene
from mvdet.scene.examples import ImageSet


def evaluate(scene: SceneLike = None, **settings: Any) -> Evaluation:
    """Score a checkpoint, fusion, or a file of `detections`, against the scene's labels."""
    given = take_scene(scene, settings)
    model = take_object(settings, "checkpoint")
    chosen = EvaluateSettings.compose(settings)
    if chosen.detections:
        return evaluate_file(chosen, given)
    check_wishes(chosen)
    with Output("evaluate", chosen.plain(), EVALUATION_WRITES) as output:
        source = given or open_data(chosen.data)
        model = model or (load_model(chosen.checkpoint) if chosen.checkpoint else None)
        if model and isinstance(source, ImageSet):
            result = Evaluation(_on_pictures(model, source, chosen))
            output.open()
        else:
            scene, numbers = prepare(open_scene(chosen.data, source), chosen, model)
            result = evaluate_method(scene, numbers, chosen, model, output)
            if model and scene.examples is not None:
                on_examples = _on_examples(model, scene, chosen)
                result = replace(result, metrics=on_examples | result.metrics)
        output.write_metrics(result.metrics)
        output.finish()
    return result


def _on_examples(model: ModelCard, scene: Scene, settings: EvaluateSettings) -> dict[str, float]:
    from mvdet.backends.hardware import pick_device
    from mvdet.models.trained import TrainedModel
    from mvdet.training.scoring import score_examples
    from mvdet.training.settings import Sampling

    if not isinstance(model, TrainedModel):  # An exported one takes whole frames alone.
        return {}
    # A checkpoint that does not say is of format 1, when all hard negatives were boxes.
    sampling = Sampling.parse({"hard_from": "boxes"} | model.sampling)
    return score_examples(model, scene, sampling, pick_device(settings.device), settings.precision)


def _on_pictures(
    model: ModelCard, images: ImageSet, settings: EvaluateSettings
) -> dict[str, float]:
    from mvdet.backends.hardware import pick_device
    from mvdet.models.trained import TrainedModel
    from mvdet.training.deepmcd.monocular import score_pictures
    from mvdet.training.deepmcd.search import PictureSearch
    from mvdet.training.settings import Monocular

    name = settings.checkpoint or "the checkpoint"
    if model.rig or not isinstance(model, TrainedModel):
        raise InputError(f"{name} needs several cameras; for single images, give mono/model.ckpt")
    if not (model.windows or images.proposals):
        raise InputError(f"{name} only scores the boxes that it is given; add data.proposals=")
    frames = list(images.test)[:: settings.step]
    if not frames:
        raise InputError("the data set has no test images (for Caltech: set06 to set10)")
    search = PictureSearch(model, pick_device(settings.device), settings.precision)
    return score_pictures(search, images, frames, Monocular().nms_overlap)
