"""What `train`, `adapt` and `demo` do around one stage of training."""

from pathlib import Path

from mvdet.models.backbones import build_trunk
from mvdet.models.trained import TrainedModel
from mvdet.scene import Scene
from mvdet.training.cluster import rank
from mvdet.training.fit import LAST
from mvdet.training.multiview import train_multiview
from mvdet.training.settings import Recipe, Schedule

MODEL = "model.ckpt"
MODEL_WRITES = (MODEL, LAST, "tensorboard", "metrics.json")


def load_init(recipe: Recipe, given: TrainedModel | None) -> TrainedModel | None:
    """Also tries the backbone, so that a wrong depth or file does not wait for its stage."""
    is_file = recipe.weights not in ("pretrained", "random") and not recipe.init
    build_trunk(recipe.model, recipe.weights if is_file else None)
    if given or not recipe.init:
        return given
    return TrainedModel.load(Path(recipe.init).expanduser())


def keep(model: TrainedModel, out: Path, schedule: Schedule) -> None:
    if not rank(schedule):
        model.save(out / MODEL)
        (out / LAST).unlink(missing_ok=True)


def train_and_keep(
    scene: Scene, recipe: Recipe, init: TrainedModel | None, out: Path
) -> TrainedModel:
    """The multi-view stage, unless a resumed run has finished it, with its validation figures."""
    if (out / MODEL).exists():
        return TrainedModel.load(out / MODEL)
    model, scores = train_multiview(scene, recipe, init, out)
    keep(model, out, recipe.trainer)
    model.metrics = {f"val_{key}": value for key, value in scores.items() if key != "threshold"}
    return model
