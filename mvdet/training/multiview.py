"""The second stage: learn, from all views together, which cells are occupied."""

import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from mvdet.detections import Labels
from mvdet.footage.backdrop import Backdrop, glances
from mvdet.footage.recording import Recording, recorded
from mvdet.footage.selection import spread
from mvdet.models.forest import ForestHead
from mvdet.models.geometry import ModelGeometry, Scale
from mvdet.models.mending import Mending
from mvdet.models.seen import Seen
from mvdet.models.spec import ModelSpec
from mvdet.models.trained import TrainedModel
from mvdet.scene import Scene, from_frame
from mvdet.scene.examples import Examples, Kind
from mvdet.training.cluster import rank
from mvdet.training.data.box_labels import has_boxes, with_boxes
from mvdet.training.data.negatives import Cells, cell_examples, hard_cells, with_hard_negatives
from mvdet.training.data.patches import Inference
from mvdet.training.data.scratch import ScratchFrames
from mvdet.training.data.splits import TEST_SHARE, first_held_out, split_examples, split_labels
from mvdet.training.deepmcd.scouting import train_scout
from mvdet.training.fit import LAST, fit, training_device
from mvdet.training.frame_validation import FrameValidation
from mvdet.training.frames import FrameTask
from mvdet.training.quantising import quantise
from mvdet.training.settings import Recipe, Sampling
from mvdet.training.sparse import ExampleTask, at_ratio
from mvdet.training.start import as_wide_as_before, start_model, wide_if_few

log = logging.getLogger(__name__)

_HARD_KINDS = {
    "none": [],
    "shifted": [Kind.SHIFTED],
    "mixed": [Kind.MIXED],
    "both": [Kind.SHIFTED, Kind.MIXED],
}
_HARD_BOXES = {Kind.SHIFTED: 1, Kind.MIXED: 16}
"""For each positive. Mixed ones reuse the positives' crops, so many cost little."""
_BACKDROP_FRAMES = 12
"""In whose mean the people have faded."""


def with_test_split(scene: Scene) -> Scene:
    """Where no split is published or given, the last fifth of the labelled frames tests."""
    if scene.test_frames is not None:
        return scene
    first = first_held_out(list(scene.labels), TEST_SHARE)
    return replace(scene, test_frames=from_frame(first))


def is_dense(spec: ModelSpec, scene: Scene) -> bool:
    """Whether the model trains on whole frames. Otherwise it trains on sparse examples."""
    return spec.has_fixed_shapes and scene.examples is None


def _labels(scene: Scene, test: bool) -> Labels:
    labels = scene.labels if scene.read_labels or scene.examples is None else {}
    if test:
        return {frame: people for frame, people in labels.items() if scene.is_scored(frame)}
    return {frame: people for frame, people in labels.items() if not scene.is_test(frame)}


def example_frames(scene: Scene) -> list[int]:
    """The frames of a data set's own training examples."""
    if scene.examples is None:
        return []
    frames = np.unique(scene.examples.frames[scene.examples.visible])
    return list(frames[~scene.held_out(frames)].tolist())


def scene_examples(scene: Scene, spec: ModelSpec, sampling: Sampling, test: bool) -> Examples:
    """The sparse examples of the training or the test frames: the data set's own, or made here."""
    grid = scene.site.regrid(spec.cell)
    boxes = scene.site.cylinders(grid).boxes()
    rng = np.random.default_rng(0)
    wants_cells = sampling.hard_from == "cells" and sampling.hard_negatives != "none"
    if scene.examples is not None:
        own = scene.examples.within(scene.scored if test else lambda n: ~scene.held_out(n))
        if not (wants_cells and own.positive.any()):
            return own
        cells = Cells(own.read, grid, boxes)
        hard = hard_cells(cells, cells.labels_from(own[own.positive]), rng)
        return with_hard_negatives(own, {}, rng).joined([hard])

    labels = _labels(scene, test)
    store = ScratchFrames(recorded(scene.footage, "training"), list(labels))
    labels = {number: labels[number] for number in store.numbers}
    cells = Cells(store.read, grid, boxes)
    examples = cell_examples(cells, labels, sampling.negatives_per_frame, rng)
    if wants_cells:
        examples = examples.joined([hard_cells(cells, labels, rng)])
    for view in range(len(scene.rig)):
        lacking = [number for number in labels if not store.has(view, number)]
        examples.boxes[np.isin(examples.frames[:, view], lacking), view] = np.nan
    return examples[examples.visible.any(axis=1)]


def hardened(examples: Examples, sampling: Sampling) -> Examples:
    """With the chosen kinds of hard negative. Boxes are mixed only within these examples."""
    kinds = _HARD_KINDS[sampling.hard_negatives]
    wanted = {kind: _HARD_BOXES[kind] * (sampling.hard_from == "boxes") for kind in kinds}
    return with_hard_negatives(examples, wanted, np.random.default_rng(0))


def _backdrops(footage: Recording, numbers: list[int]) -> dict[str, Backdrop]:
    thumbnails = defaultdict(list)
    for shot in footage.shots(
        spread(sorted({n for n in numbers if n in footage}), _BACKDROP_FRAMES)
    ):
        for view, thumbnail in glances(shot.images).items():
            thumbnails[footage.names[view]].append(thumbnail)
    return {name: Backdrop.mean(shown) for name, shown in thumbnails.items()}


def train_multiview(
    scene: Scene,
    recipe: Recipe,
    init: TrainedModel | None,
    out: Path,
    mending: Mending | None = None,
) -> tuple[TrainedModel, dict[str, float]]:
    """The model, and its scores on the validation data. No test frame is read.

    `mending` has been done to the scene. Without it, that of `init` is done here.
    """
    if init and mending is None:
        scene = init.mended(scene)
        mending = init.mending
    spec = as_wide_as_before(recipe.model, out / LAST)
    schedule = recipe.trainer
    dense = is_dense(spec, scene)
    footage = recorded(scene.footage, "training")
    geometry = ModelGeometry(spec, scene.site)
    labels = _labels(scene, test=False)
    if dense:
        labels = with_boxes(labels, scene.boxes, scene.rig)
        spec = spec if init else wide_if_few(spec, labels)
    model = start_model(
        spec,
        scene.rig.names,
        recipe.weights,
        init,
        schedule,
        recipe.seed,
        geometry.padded_grid.cells * dense,
        boxes=dense and has_boxes(labels),
    )
    model.mending = mending or Mending()
    model.rig = scene.rig.signature()
    numbers = [*labels, *example_frames(scene)]
    model.seen.append(Seen.of(scene, numbers))
    model.backdrops = _backdrops(footage, numbers)
    if spec.sampler == "map":
        model.scale = Scale(geometry.canvas.size, geometry.canvas.focals.tolist())
    model.sampling = recipe.sampling.model_dump(mode="json")
    if dense:
        log.info(
            "input: %d views of %dx%d; %d cells",
            len(scene.rig),
            *geometry.canvas.size,
            geometry.grid.cells,
        )
        split = split_labels(labels, schedule.validation)
        task = FrameTask(model, geometry, footage, split, schedule, recipe.augment, recipe.seed)
        scores = fit(model, task, schedule, out)
        if not rank(schedule):
            task.settle_threshold(model, training_device(schedule))
            quantise(model, task, training_device(schedule))
        return model, scores

    training, validation = split_examples(
        scene_examples(scene, spec, recipe.sampling, False), schedule.validation
    )
    first = int(validation.frames[validation.visible].min())
    examples = hardened(training, recipe.sampling), hardened(validation, recipe.sampling)
    device = training_device(schedule)
    scores = {}
    if isinstance(model.network.head, ForestHead):
        chosen = at_ratio(examples[0], recipe.sampling.positive_ratio)
        embeddings = Inference(model.network, device, schedule.precision).embeddings(chosen)
        model.network.head.fit(embeddings, chosen.positive, recipe.seed)
        model.network.eval()
    else:
        sparse = ExampleTask(model, examples, schedule, recipe.sampling, device, recipe.seed)
        scores = fit(model, sparse, schedule.model_copy(update={"train_on_validation": 0}), out)
    if spec.sampler == "crops" and not rank(schedule):
        train_scout(model, (training, validation), schedule, recipe.seed)
    whole = spread([frame for frame in labels if frame >= first], schedule.validation_frames)
    if whole and not rank(schedule):
        check = FrameValidation(
            geometry, ScratchFrames(footage, whole), {n: labels[n] for n in whole}, schedule
        )
        verdict = check.judge(check.validate(model, device, slice(None)))
        model.threshold = verdict.threshold or model.threshold
        scores = scores | verdict.scores
    return model, scores
