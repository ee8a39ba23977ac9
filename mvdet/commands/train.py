"""mvdet train"""

import hashlib
import json
import logging
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import PositiveInt

from mvdet.commands import fingerprints
from mvdet.commands.config import Config, open_data, open_scene, options
from mvdet.commands.output import Output
from mvdet.evaluation import all_seen
from mvdet.formats.files import read_json, write_json
from mvdet.models.backbones import build_trunk
from mvdet.models.seen import without_seen
from mvdet.models.trained import TrainedModel
from mvdet.scene import Scene
from mvdet.settings import Settings
from mvdet.training.cluster import check_processes, rank
from mvdet.training.fit import training_device
from mvdet.training.monocular import MonocularStage, monocular_spec
from mvdet.training.multiview import train_multiview, with_test_split
from mvdet.training.options import Monocular, Recipe, Schedule
from mvdet.training.scoring import score_examples, score_frames

log = logging.getLogger(__name__)

MODEL_WRITES = ("model.ckpt", "last.ckpt", "tensorboard", "metrics.json")


class Miniatures(Settings):
    clips: PositiveInt
    frames: PositiveInt
    labelled: PositiveInt


class TrainOptions(Recipe):
    mono: Monocular
    stage: Literal["auto", "both", "mono", "multiview"]
    miniatures: Miniatures | None
    test_frames: PositiveInt | None
    score_seen: bool


def load_init(recipe: Recipe) -> TrainedModel | None:
    """Also tries the backbone, so that a wrong depth or file does not wait for its stage."""
    is_file = recipe.weights not in ("pretrained", "random") and not recipe.init
    build_trunk(recipe.model, recipe.weights if is_file else None)
    return TrainedModel.load(Path(recipe.init).expanduser()) if recipe.init else None


def train_and_save(
    scene: Scene, recipe: Recipe, init: TrainedModel | None, out: Path
) -> tuple[TrainedModel, dict[str, float]]:
    """The multi-view stage, unless a resumed run has finished it, and its validation figures."""
    if (out / "model.ckpt").exists():
        return TrainedModel.load(out / "model.ckpt"), {}
    model, scores = train_multiview(scene, recipe, init, out)
    _keep(model, out, recipe.trainer)
    return model, {f"val_{key}": value for key, value in scores.items() if key != "threshold"}


def _keep(model: TrainedModel, out: Path, schedule: Schedule) -> None:
    if not rank(schedule):
        model.save(out / "model.ckpt")
        (out / "last.ckpt").unlink(missing_ok=True)


def _test(model: TrainedModel, scene: Scene, settings: TrainOptions) -> dict[str, float]:
    scene = scene if settings.score_seen else without_seen(scene, model.seen)
    if scene.read_labels and all_seen(scene):
        log.warning("no test frame is new to the model, so it has no test score")
        return {"threshold": model.threshold}
    device, precision = training_device(settings.trainer), settings.trainer.precision
    frames = score_frames(model, scene, device, precision, settings.test_frames)
    return frames | score_examples(model, scene, settings.sampling, device, precision)


def run(config: Config) -> None:
    train(config)


def train(config: Config, shared: Path | None = None) -> dict[str, float]:
    """`shared` is a sweep's folder, in which its runs share the monocular stage."""
    settings = options(TrainOptions, config)
    stage = settings.stage if settings.stage != "auto" else "multiview" if settings.init else "both"
    schedules = {"mono": settings.mono.trainer, "multiview": settings.trainer}
    stages = [schedule for name, schedule in schedules.items() if stage in (name, "both")]
    check_processes(stages, in_sweep=shared is not None)
    writes = {"miniatures": "miniatures.clips"} | dict.fromkeys(("mono", *MODEL_WRITES))
    with Output("train", config, writes, rank=rank(*stages)) as output:
        return _train(settings, stage, config, output, shared)


def _train(
    settings: TrainOptions, stage: str, config: Config, output: Output, shared: Path | None
) -> dict[str, float]:
    init, data, mono_data = load_init(settings), config["data"], settings.mono.data

    def share(name: str, *causes: object) -> tuple[Path, AbstractContextManager[object]]:
        if shared is None or settings.mono.trainer.processes > 1:
            return output.open() / name, nullcontext()
        folder = shared / f"{name}-{hashlib.sha256(json.dumps(causes).encode()).hexdigest()[:8]}"
        return folder, FileLock(f"{folder}.lock")

    if settings.miniatures:
        from mvdet.datasets.rendered.miniatures import write_miniatures

        folder, lock = share("miniatures", config["miniatures"])
        with lock:
            if not (folder / "epfl_rlc" / "labels.csv").exists():
                write_miniatures(folder, **settings.miniatures.model_dump())
        data, mono_data = (
            data | {"path": str(folder / "epfl_rlc")},
            mono_data | {"path": str(folder / "caltech")},
        )
    source = None if stage == "multiview" else open_data(mono_data)
    scene = None if stage == "mono" else with_test_split(open_scene(data))
    out, metrics = output.open(scene), dict[str, float]()
    if scene and scene.read_labels:
        output.insist({"the labels": fingerprints.of_labels(scene.labels)})

    if source is not None:
        spec = monocular_spec(settings.model)
        causes = spec.model_dump(exclude={"nms", "cell"}), config["mono"], mono_data, settings.seed
        folder, lock = (
            share("mono", *causes, settings.weights, settings.init)
            if scene
            else (out, nullcontext())
        )
        mono = cache(lambda: MonocularStage(source, settings.mono, settings.seed))
        with lock:
            if (folder / "model.ckpt").exists():
                first = TrainedModel.load(folder / "model.ckpt")
            else:
                log.info("monocular stage")
                first = mono().train(settings.model, settings.weights, init, folder)
                _keep(first, folder, settings.mono.trainer)
        init = first
    if output.rank and settings.trainer.processes == 1:
        return {}
    if scene is not None:
        log.info("multi-view stage: %s", scene.name)
        model, metrics = train_and_save(scene, settings, init, out)
    if output.rank:
        return {}
    # Testing comes last, so that the other processes of a distributed run never wait for it.
    if source is not None:
        with lock:
            if not (folder / "metrics.json").exists():
                write_json(folder / "metrics.json", mono().evaluate(first))
        metrics |= read_json(folder / "metrics.json")
    if scene is not None:
        metrics = _test(model, scene, settings) | metrics
    output.finish(metrics)
    return metrics
