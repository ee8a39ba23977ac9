"""Scoring a model that is in memory on a scene's test split."""

from typing import Any

from tqdm import tqdm

from mvdet.evaluation.classification import classification_scores
from mvdet.evaluation.scoring import evaluate_frames, scored_frames
from mvdet.footage.selection import spread
from mvdet.models.trained import TrainedModel
from mvdet.pipeline.pipeline import Pipeline
from mvdet.runtime.settings import Precision
from mvdet.scene import Scene
from mvdet.training.data.patches import Inference
from mvdet.training.multiview import hardened, is_dense, scene_examples
from mvdet.training.settings import Sampling
from mvdet.training.sparse import at_ratio


def score_frames(
    model: TrainedModel, scene: Scene, device: Any, precision: Precision, count: int | None = None
) -> dict[str, float]:
    if scene.read_labels is None:
        return {}
    numbers = spread(scored_frames(scene), count)
    pipeline = Pipeline(
        scene,
        scoring=True,
        checkpoint=model,
        device=str(device),
        precision=precision,
        other_site=True,
    )
    frames = pipeline.run(pipeline.footage.shots(numbers))
    progress = tqdm(frames, "Testing", len(numbers), leave=False, disable=None)
    return evaluate_frames(progress, scene, numbers).metrics | {"threshold": model.threshold}


def score_examples(
    model: TrainedModel, scene: Scene, sampling: Sampling, device: Any, precision: Precision
) -> dict[str, float]:
    """Accuracy and AUC on held-out examples, made up like a training batch, and on easy ones."""
    if is_dense(model.spec, scene):
        return {}
    examples = scene_examples(scene, model.spec, sampling, test=True).views(
        model.view_order(scene.rig)
    )
    inference = Inference(model.network, device, precision)
    chosen = at_ratio(hardened(examples, sampling), sampling.positive_ratio)
    easy = at_ratio(examples, 0.5)
    if not len(chosen):
        return {}
    scores = classification_scores(inference.logits(chosen), chosen.positive)
    on_easy = classification_scores(inference.logits(easy), easy.positive)
    census = {f"examples_{kind}": count for kind, count in chosen.census().items()}
    return scores | {"accuracy_easy": on_easy["accuracy"]} | census
