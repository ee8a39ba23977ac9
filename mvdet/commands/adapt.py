"""mvdet adapt"""

import logging
from dataclasses import replace
from pathlib import Path

from pydantic import Field
from tqdm import tqdm

from mvdet.commands import fingerprints
from mvdet.commands.config import Config, open_scene, options
from mvdet.commands.finding import MethodOptions
from mvdet.commands.output import Output
from mvdet.commands.train import MODEL_WRITES, load_init
from mvdet.detections import Detections, Labels
from mvdet.errors import InputError
from mvdet.footage.recording import recorded
from mvdet.formats.positions import read_positions, write_labels
from mvdet.models.trained import TrainedModel
from mvdet.pipeline import by_fusion
from mvdet.scene import Scene, from_frame
from mvdet.selection import spread
from mvdet.semantic.boxes import box_source
from mvdet.training.cluster import check_processes, rank
from mvdet.training.multiview import train_multiview
from mvdet.training.options import Recipe
from mvdet.training.scoring import score_frames
from mvdet.training.splits import first_held_out

log = logging.getLogger(__name__)

LABELS = "model_labels.csv"
_FEWEST_FRAMES = 5
_HELD_OUT = 0.1
_LEAST_AGREEMENT = 30
"""MODA against the teacher. Below it, the model makes seven errors for every ten people."""


class AdaptOptions(MethodOptions):
    frames: int = Field(ge=_FEWEST_FRAMES)


def run(config: Config) -> int:
    settings, recipe = options(AdaptOptions, config), options(Recipe, config)
    check_processes([recipe.trainer])
    writes = LABELS, *MODEL_WRITES
    with Output("adapt", config, writes, [LABELS], rank(recipe.trainer)) as output:
        scene, init = open_scene(config["data"]), load_init(recipe)
        out = output.open(scene)
        if (out / LABELS).exists():
            labels = read_positions(out / LABELS)
        else:
            labels = _label(scene, settings)
            if not output.rank:
                write_labels(out / LABELS, labels, source="model-labelled")
                labels = read_positions(out / LABELS)  # Rounded, as a resumed run has them.
                output.seal(LABELS)
        taught = _taught(scene, labels)
        model = _train(taught, recipe, init, output)
        if output.rank:
            return 0
        scores = score_frames(model, taught, settings.device, settings.precision)
        keys = "moda", "modp", "precision", "recall", "frames"
        metrics = {f"agreement_{key}": scores[key] for key in keys}
        metrics |= {"labelled_frames": len(labels), "threshold": model.threshold}
        if scores["moda"] < _LEAST_AGREEMENT:
            output.report(metrics)
            log.error("%s", _failure(scores["moda"], out, output.path))
            return 1
        output.finish(metrics)
    return 0


def _label(scene: Scene, settings: AdaptOptions) -> Labels:
    footage = recorded(scene.footage, "adapt")
    # A data set's test frames stay unseen.
    stops = [settings.stop, scene.test_frames.start if scene.test_frames else None]
    stop = min((frame for frame in stops if frame is not None), default=None)
    numbers = spread(footage.select(settings.start, stop, settings.step), settings.frames)
    if len(numbers) < _FEWEST_FRAMES:
        raise InputError(
            f"{scene.name}: adapt needs at least {_FEWEST_FRAMES} frames, and has {len(numbers)}"
        )
    source = box_source(settings.detector, scene, settings.device, settings.precision, numbers)
    frames = by_fusion(scene.site, source, settings.fusion, None)(footage.shots(numbers))
    progress = tqdm(frames, "Labelling", len(numbers), unit="frame", disable=None)
    labels = {frame.shot.number: Detections.certain(frame.people.xy) for frame in progress}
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
    if len(peopled) < _FEWEST_FRAMES:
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
    out, facts, labels = output.work, output.ledger.facts, fingerprints.of_labels(scene.labels)
    if facts.get("labels of model.ckpt") == labels and (out / "model.ckpt").exists():
        return TrainedModel.load(out / "model.ckpt")
    if not output.rank and facts.setdefault("labels of last.ckpt", labels) != labels:
        log.info("%s has been corrected, so the training starts again", LABELS)
        (out / "last.ckpt").unlink(missing_ok=True)
    facts["labels of last.ckpt"] = labels
    output.save()
    model, _ = train_multiview(scene, recipe, init, out)
    if not output.rank:
        model.save(out / "model.ckpt")
        (out / "last.ckpt").unlink(missing_ok=True)
        facts["labels of model.ckpt"] = labels
        output.save()
    return model


def _failure(agreement: float, work: Path, out: Path) -> str:
    return (
        f"the model has not learnt this site: its agreement with fusion is {agreement:.0f}, and "
        f"{_LEAST_AGREEMENT} is the least of any use. Run `mvdet check` first. Then try more "
        f"frames=, more trainer.epochs=, or correct {work / LABELS} and add out={out} resume=true"
    )
