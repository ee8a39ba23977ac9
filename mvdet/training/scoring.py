"""Scoring a model that is in memory on a scene's test split."""

from typing import Any

from tqdm import tqdm

from mvdet.detector import Detector
from mvdet.evaluation import evaluate_frames, test_numbers
from mvdet.metrics.classification import classification_scores
from mvdet.models.trained import TrainedModel
from mvdet.pipeline import by_model
from mvdet.scene import Scene
from mvdet.selection import spread
from mvdet.settings import Precision
from mvdet.training.multiview import hardened, is_dense, scene_examples
from mvdet.training.options import Sampling
from mvdet.training.patches import Inference
from mvdet.training.sparse import at_ratio


def score_frames(
    model: TrainedModel, scene: Scene, device: Any, precision: Precision, count: int | None = None
) -> dict[str, float]:
    if scene.read_labels is None:
        return {}
    numbers = spread(test_numbers(scene), count)
    detector = Detector(model, scene.site, None, str(device), precision, other_site=True)
    frames = by_model(detector, model.threshold, None, False)(scene.footage.shots(numbers))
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
    chosen, easy = (
        at_ratio(hardened(examples, sampling), sampling.positive_ratio),
        at_ratio(examples, 0.5),
    )
    if not len(chosen):
        return {}
    return (
        classification_scores(inference.logits(chosen), chosen.positive)
        | {
            "accuracy_easy": classification_scores(inference.logits(easy), easy.positive)[
                "accuracy"
            ]
        }
        | {f"examples_{kind}": count for kind, count in chosen.census().items()}
    )
