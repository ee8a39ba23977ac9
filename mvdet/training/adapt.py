"""`adapt`: fusion labels a site's footage, and the fast model learns from those labels."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from mvdet.datasets.loading import SceneLike, open_scene, take_scene
from mvdet.detections import Detections, Labels
from mvdet.errors import Failure, InputError
from mvdet.footage.keeping import keep_frames, kept_frames
from mvdet.footage.recording import recorded
from mvdet.footage.selection import spread
from mvdet.formats.positions import read_positions, write_labels
from mvdet.models.trained import TrainedModel
from mvdet.pipeline.pipeline import Pipeline
from mvdet.pipeline.settings import PipelineSettings
from mvdet.runs import fingerprints
from mvdet.runs.ledger import remove
from mvdet.runs.output import Output
from mvdet.runs.settings import take_object
from mvdet.scene import Scene, from_frame
from mvdet.training.cluster import check_processes, rank
from mvdet.training.data.splits import first_held_out
from mvdet.training.multiview import train_multiview
from mvdet.training.scoring import score_frames
from mvdet.training.settings import FEWEST_ADAPT_FRAMES, AdaptSettings, Recipe
from mvdet.training.stages import LAST, MODEL, MODEL_WRITES, keep, load_init

log = logging.getLogger(__name__)

LABELS = "model_labels.csv"
KEPT_FRAMES = "kept_frames"
_KEPT_SPACING = 1.0
"""Seconds at least between the frames that are kept of streams, so that people stand elsewhere."""
_HELD_OUT = 0.1
"""The last share of the frames with people in them, which only measures the agreement."""
_LEAST_AGREEMENT = 30
"""MODA against the teacher. Below it, the model makes seven errors for every ten people."""
_AGREEMENT_KEYS = ("moda", "modp", "precision", "recall", "frames")


def adapt(scene: SceneLike = None, **settings: Any) -> TrainedModel:
    """Train with no labels. The model comes back with its agreement with fusion in `metrics`.

    Raises `Failure` if it has not learnt the site.
    """
    given = take_scene(scene, settings)
    init = take_object(settings, "init")
    chosen = AdaptSettings.compose(settings)
    check_processes([chosen.trainer])
    writes = LABELS, KEPT_FRAMES, *MODEL_WRITES
    with Output("adapt", chosen.plain(), writes, [LABELS], rank(chosen.trainer)) as output:
        scene = open_scene(chosen.data, given)
        init = load_init(chosen, init)
        output.open(scene)
        streams = scene.footage
        scene = _recorded(scene, chosen, output)
        if given is None:  # They would go on decoding beside the training.
            streams.close()
        taught = _taught(scene, _labels(scene, chosen, output))
        model = _train(taught, chosen, init, output)
        if output.rank:
            return model
        scores = score_frames(model, taught, chosen.device, chosen.precision)
        model.metrics = {f"agreement_{key}": scores[key] for key in _AGREEMENT_KEYS}
        model.metrics |= {"labelled_frames": len(taught.labels), "threshold": model.threshold}
        output.write_metrics(model.metrics)
        if scores["moda"] < _LEAST_AGREEMENT:
            raise Failure(_failure(scores["moda"], output))
        output.finish()
    return model


def _recorded(scene: Scene, settings: AdaptSettings, output: Output) -> Scene:
    """Of streams, the frames to label are kept beside their labels, for a resumed run too."""
    if not scene.footage.live:
        return scene
    folder = output.work / KEPT_FRAMES
    names = scene.rig.names
    if (output.work / LABELS).exists():
        footage = kept_frames(names, folder, scene.footage.fps)
    elif output.rank:
        raise InputError("with streams, run adapt on one node first, and resume it on several")
    else:
        remove(folder)
        footage = keep_frames(
            scene.footage, names, folder, settings.frames, _KEPT_SPACING, settings.wait
        )
    return replace(scene, footage=footage, test_frames=None)


def _labels(scene: Scene, settings: AdaptSettings, output: Output) -> Labels:
    """From the file if there is one, since the user may have corrected it."""
    path = output.work / LABELS
    if not path.exists():
        labels = _label(scene, settings)
        if output.rank:
            return labels
        write_labels(path, labels, source="model-labelled")
        output.seal(LABELS)
    return read_positions(path)


def _label(scene: Scene, settings: AdaptSettings) -> Labels:
    footage = recorded(scene.footage, "adapt")
    # A data set's test frames stay unseen.
    stops = [settings.stop, scene.test_frames.start if scene.test_frames else None]
    stop = min((frame for frame in stops if frame is not None), default=None)
    numbers = spread(footage.select(settings.start, stop, settings.step), settings.frames)
    if len(numbers) < FEWEST_ADAPT_FRAMES:
        raise InputError(
            f"{scene.name}: adapt needs at least {FEWEST_ADAPT_FRAMES} frames, not {len(numbers)}"
        )
    teacher = Pipeline(scene, method="fusion", **settings.plain(PipelineSettings))
    teacher.check(np.array(numbers))
    frames = teacher.run(footage.shots(numbers))
    progress = tqdm(frames, "Labelling", len(numbers), unit="frame", disable=None)
    labels = {frame.number: Detections.certain(frame.people.xy) for frame in progress}
    people = sum(map(len, labels.values()))
    if not people:
        raise InputError(
            f"{scene.name}: fusion found nobody in {len(labels)} frames; try `mvdet check`"
        )
    log.info("fusion found %d people in %d frames", people, len(labels))
    return labels


def _taught(scene: Scene, labels: Labels) -> Scene:
    """Agreement on an empty floor proves nothing, so frames with people in them are held out."""
    peopled = [frame for frame, people in labels.items() if len(people)]
    if len(peopled) < FEWEST_ADAPT_FRAMES:
        raise InputError(
            f"{scene.name}: only {len(peopled)} of the labelled frames show anyone. Choose busier "
            "footage with start= and stop=, or raise frames="
        )
    held_out = from_frame(first_held_out(peopled, _HELD_OUT))
    return replace(
        scene, read_labels=lambda: labels, read_boxes=None, examples=None, test_frames=held_out
    )


def _train(scene: Scene, recipe: Recipe, init: TrainedModel | None, output: Output) -> TrainedModel:
    """Corrected labels start the training again. The earlier model stays until that is done."""
    out = output.work
    facts = output.ledger.facts
    labels = fingerprints.of_labels(scene.labels)
    if facts.get("labels of model.ckpt") == labels and (out / MODEL).exists():
        return TrainedModel.load(out / MODEL)
    if not output.rank and facts.setdefault("labels of last.ckpt", labels) != labels:
        log.info("%s has been corrected, so the training starts again", LABELS)
        (out / LAST).unlink(missing_ok=True)
    facts["labels of last.ckpt"] = labels
    output.save()
    model, _ = train_multiview(scene, recipe, init, out)
    keep(model, out, recipe.trainer)
    facts["labels of model.ckpt"] = labels
    output.save()
    return model


def _failure(agreement: float, output: Output) -> str:
    correct = f", or correct {output.work / LABELS} and add out={output.path} resume=true"
    return (
        f"the model has not learnt this site: its agreement with fusion is {agreement:.0f}, and "
        f"{_LEAST_AGREEMENT} is the least of any use. Run `mvdet check` first. Then try more "
        f"frames=, or more trainer.epochs={correct if output.is_wanted else ''}"
    )
