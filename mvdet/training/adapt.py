"""`adapt`: fusion labels a site's footage, and the fast model learns from those labels."""

import logging
from dataclasses import replace
from typing import Any

from mvdet.datasets.loading import SceneLike, open_scene, take_scene
from mvdet.detections import Labels
from mvdet.errors import Failure, InputError
from mvdet.footage.keeping import keep_frames, kept_frames
from mvdet.footage.recording import recorded
from mvdet.formats.positions import read_positions, write_labels
from mvdet.models.mending import Mending
from mvdet.models.trained import TrainedModel
from mvdet.runs import fingerprints
from mvdet.runs.ledger import remove
from mvdet.runs.output import Output
from mvdet.runs.settings import take_object
from mvdet.scene import Scene, from_frame
from mvdet.training.choosing import choose_frames
from mvdet.training.cluster import check_processes, rank
from mvdet.training.data.splits import first_held_out
from mvdet.training.fit import LAST
from mvdet.training.multiview import train_multiview
from mvdet.training.scoring import score_frames
from mvdet.training.settings import FEWEST_ADAPT_FRAMES, AdaptSettings, Recipe
from mvdet.training.stages import MODEL, MODEL_WRITES, keep, load_init
from mvdet.training.teacher import Notes, teach

log = logging.getLogger(__name__)

LABELS = "model_labels.csv"
NOTES = "teacher.json"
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
    writes = LABELS, NOTES, KEPT_FRAMES, *MODEL_WRITES
    with Output("adapt", chosen.plain(), writes, [LABELS], rank(chosen.trainer)) as output:
        scene = open_scene(chosen.data, given)
        init = load_init(chosen, init)
        output.open(scene)
        streams = scene.footage
        scene = _recorded(scene, chosen, output)
        if given is None:  # They would go on decoding beside the training.
            streams.close()
        labels, notes = _labels(scene, chosen, output)
        taught = _taught(scene, labels, notes)
        model = _train(taught, chosen, init, output, notes.mending)
        if output.rank:
            return model
        scores = score_frames(model, taught, chosen.device, chosen.precision)
        model.metrics = {f"agreement_{key}": scores[key] for key in _AGREEMENT_KEYS}
        model.metrics["agreement_people"] = scores["true_positives"] + scores["misses"]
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


def _labels(scene: Scene, settings: AdaptSettings, output: Output) -> tuple[Labels, Notes]:
    """From the file if there is one, since the user may have corrected it."""
    path = output.work / LABELS
    notes_path = output.work / NOTES
    if not path.exists():
        labels, notes = _label(scene, settings)
        if output.rank:
            return labels, notes
        notes.write(notes_path)
        output.seal(NOTES)
        write_labels(path, labels, source="model-labelled")
        output.seal(LABELS)
    # Release 0.1 kept no notes.
    return read_positions(path), Notes.read(notes_path) if notes_path.exists() else Notes()


def _label(scene: Scene, settings: AdaptSettings) -> tuple[Labels, Notes]:
    footage = recorded(scene.footage, "adapt")
    # A data set's test frames stay unseen.
    stops = [settings.stop, scene.test_frames.start if scene.test_frames else None]
    stop = min((frame for frame in stops if frame is not None), default=None)
    numbers = footage.select(settings.start, stop, settings.step)
    if len(numbers) < FEWEST_ADAPT_FRAMES:
        raise InputError(
            f"{scene.name}: adapt needs at least {FEWEST_ADAPT_FRAMES} frames, not {len(numbers)}"
        )
    chosen = choose_frames(footage, scene.site, numbers, settings.frames)
    labels, notes = teach(scene, chosen, settings)
    people = sum(map(len, labels.values()))
    if not people:
        raise InputError(
            f"{scene.name}: fusion found nobody in {len(labels)} frames; try `mvdet check`"
        )
    log.info("fusion found %d people in %d frames", people, len(labels))
    return labels, notes


def _taught(scene: Scene, labels: Labels, notes: Notes) -> Scene:
    """Agreement on an empty floor proves nothing, so frames with people in them are held out."""
    peopled = [frame for frame, people in labels.items() if len(people)]
    if len(peopled) < FEWEST_ADAPT_FRAMES:
        raise InputError(
            f"{scene.name}: only {len(peopled)} of the labelled frames show anyone. Choose busier "
            "footage with start= and stop=, or raise frames="
        )
    held_out = from_frame(first_held_out(peopled, _HELD_OUT))
    labels = {n: replace(p, ignore=notes.unsure.get(n, p.ignore)) for n, p in labels.items()}
    return replace(
        notes.mending.of_clocks(scene),
        site=notes.mending.of_site(scene.site),
        read_labels=lambda: labels,
        read_boxes=lambda: notes.boxes,
        examples=None,
        test_frames=held_out,
    )


def _train(
    scene: Scene, recipe: Recipe, init: TrainedModel | None, output: Output, mending: Mending
) -> TrainedModel:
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
    model, _ = train_multiview(scene, recipe, init, out, mending)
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
