"""`train`: DeepMCD's monocular stage, the multi-view stage, and their tests."""

import hashlib
import json
import logging
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from mvdet.datasets.loading import SceneLike, open_data, open_scene, take_scene
from mvdet.errors import MissingDataset
from mvdet.formats.files import read_json, write_json
from mvdet.models.seen import without_seen
from mvdet.models.trained import TrainedModel
from mvdet.runs import fingerprints
from mvdet.runs.output import Output
from mvdet.runs.settings import take_object
from mvdet.scene import Scene
from mvdet.scene.examples import ImageSet
from mvdet.training.cluster import check_processes, rank
from mvdet.training.deepmcd.miniatures import write_miniatures
from mvdet.training.deepmcd.monocular import MonocularStage, monocular_spec
from mvdet.training.fit import training_device
from mvdet.training.multiview import with_test_split
from mvdet.training.scoring import score_examples, score_frames
from mvdet.training.settings import TrainSettings
from mvdet.training.stages import MODEL, MODEL_WRITES, keep, load_init, train_and_keep

log = logging.getLogger(__name__)

_WRITES = {"miniatures": "miniatures.clips", **dict.fromkeys(("mono", *MODEL_WRITES))}
_WITHOUT_DATA = (
    "With no data set, `python train.py experiment=deepmcd_demo` runs both stages on rendered "
    "stand-ins, and `mvdet demo` trains the fast model. For labelled footage of your own, use "
    "experiment=scene"
)


def train(scene: SceneLike = None, *, sweep: Path | None = None, **settings: Any) -> TrainedModel:
    """Train on labelled frames. The model comes back with its test scores in `metrics`.

    `init` may be a model, and `mono={"data": ...}` a data set from `load_dataset`. `sweep` is a
    folder in which several runs share their monocular stage.
    """
    given = take_scene(scene, settings)
    init = take_object(settings, "init")
    mono_data = _take_mono_data(settings)
    chosen = TrainSettings.compose(settings)
    schedules = chosen.stages.values()
    check_processes(schedules, in_sweep=sweep is not None)
    with Output("train", chosen.plain(), _WRITES, rank=rank(*schedules)) as output:
        model = _Training(chosen, output, sweep).run(given, mono_data, load_init(chosen, init))
        if not output.rank:
            output.write_metrics(model.metrics)
            output.finish()
    return model


def _take_mono_data(settings: dict[str, Any]) -> Scene | ImageSet | None:
    mono = settings.get("mono")
    if not isinstance(mono, dict) or not isinstance(mono.get("data"), Scene | ImageSet):
        return None
    source: Scene | ImageSet = mono["data"]
    settings["mono"] = mono | {"data": dict(source.source) if isinstance(source, Scene) else {}}
    return source


class _Place(NamedTuple):
    """A folder for something that a sweep's runs may share, and the lock to hold while in it."""

    folder: Path
    lock: AbstractContextManager[object] = nullcontext()


class _Training:
    def __init__(self, settings: TrainSettings, output: Output, sweep: Path | None) -> None:
        self.settings = settings
        self.output = output
        # Several processes would wait for each other at the lock.
        self.sweep = sweep if settings.mono.trainer.processes == 1 else None
        self.data = settings.data
        self.mono_data = settings.mono.data

    def run(
        self, scene: Scene | None, images: Scene | ImageSet | None, init: TrainedModel | None
    ) -> TrainedModel:
        settings = self.settings
        output = self.output
        if settings.miniatures:
            self._render_miniatures()
        images, scene = self._open(images, scene)
        out = output.open(scene)
        if scene and scene.read_labels:
            output.insist({"the labels": fingerprints.of_labels(scene.labels)})

        first = None
        if images:
            first = _FirstStage(images, settings, self._mono_place() if scene else _Place(out))
            init = first.train(init)
        # A process that was started for the first stage alone has nothing more to do.
        if scene and not (output.rank and settings.trainer.processes == 1):
            log.info("multi-view stage: %s", scene.name)
            init = train_and_keep(scene, settings, init, out)
        assert init is not None
        # Testing comes last, so that the other processes of a distributed run never wait for it.
        if not output.rank:
            tested = self._test(init, scene) if scene else {}
            init.metrics = tested | init.metrics | (first.test() if first else {})
        return init

    def _place(self, name: str, *causes: object) -> _Place:
        """Runs share it if they have the same `causes`."""
        if self.sweep is None:
            return _Place(self.output.open() / name)
        digest = hashlib.sha256(json.dumps(causes).encode()).hexdigest()
        folder = self.sweep / f"{name}-{digest[:8]}"
        return _Place(folder, FileLock(f"{folder}.lock"))

    def _mono_place(self) -> _Place:
        settings = self.settings
        spec = monocular_spec(settings.model).model_dump(exclude={"nms", "cell"})
        causes = settings.mono.model_dump(), self.mono_data, settings.weights, settings.init
        return self._place("mono", spec, settings.seed, *causes)

    def _render_miniatures(self) -> None:
        sizes = self.settings.plain()["miniatures"]
        folder, lock = self._place("miniatures", sizes)
        with lock:
            if not (folder / "epfl_rlc" / "labels.csv").exists():
                write_miniatures(folder, **sizes)
        self.data = self.data | {"path": str(folder / "epfl_rlc")}
        self.mono_data = self.mono_data | {"path": str(folder / "caltech")}

    def _open(
        self, images: Scene | ImageSet | None, scene: Scene | None
    ) -> tuple[Scene | ImageSet | None, Scene | None]:
        """The data of the stages that run. All that is missing is named at once."""
        stages = self.settings.stages
        missing = []
        try:
            if "mono" not in stages:
                images = None
            elif images is None:
                images = open_data(self.mono_data, "mono.data")
        except MissingDataset as error:
            missing.append(str(error))
        try:
            scene = with_test_split(open_scene(self.data, scene)) if "multiview" in stages else None
        except MissingDataset as error:
            missing.append(str(error))
        if missing:
            raise MissingDataset(". ".join([*missing, _WITHOUT_DATA]))
        return images, scene

    def _test(self, model: TrainedModel, scene: Scene) -> dict[str, float]:
        settings = self.settings
        if not settings.score_seen:
            scene = without_seen(scene, model.seen)
        if scene.read_labels and not any(map(scene.is_scored, scene.labels)):
            lack = "new to the model" if scene.unscored else "labelled"
            log.warning("no test frame is %s, so the model has no test score", lack)
            return {"threshold": model.threshold}
        device = training_device(settings.trainer)
        precision = settings.trainer.precision
        on_frames = score_frames(model, scene, device, precision, settings.test_frames)
        return on_frames | score_examples(model, scene, settings.sampling, device, precision)


class _FirstStage:
    """The monocular stage. Its model and scores are made once, and then read from its folder."""

    def __init__(self, images: Scene | ImageSet, settings: TrainSettings, place: _Place) -> None:
        self._images = images
        self._settings = settings
        self._folder, self._lock = place

    @cached_property
    def _stage(self) -> MonocularStage:
        return MonocularStage(self._images, self._settings.mono, self._settings.seed)

    def train(self, init: TrainedModel | None) -> TrainedModel:
        settings = self._settings
        with self._lock:
            if (self._folder / MODEL).exists():
                self._model = TrainedModel.load(self._folder / MODEL)
            else:
                log.info("monocular stage")
                self._model = self._stage.train(
                    settings.model, settings.weights, init, self._folder
                )
                keep(self._model, self._folder, settings.mono.trainer)
        return self._model

    def test(self) -> dict[str, float]:
        path = self._folder / "metrics.json"
        with self._lock:
            if not path.exists():
                write_json(path, self._stage.evaluate(self._model))
        return dict(read_json(path))
