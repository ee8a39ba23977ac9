"""The first stage: fine-tune the whole backbone to tell people from background in one view."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mvdet.detections import Boxes
from mvdet.errors import InputError
from mvdet.evaluation.classification import classification_scores
from mvdet.evaluation.miss_rate import miss_rate
from mvdet.footage.recording import recorded
from mvdet.footage.selection import spread
from mvdet.geometry.polygons import box_containment
from mvdet.models.nms import nms_boxes
from mvdet.models.seen import Seen
from mvdet.models.spec import ModelSpec
from mvdet.models.trained import TrainedModel
from mvdet.scene import Scene
from mvdet.scene.examples import Examples, ImageSet, Kind, Truth
from mvdet.training.data.patches import Inference
from mvdet.training.data.scratch import ScratchFrames
from mvdet.training.data.splits import TEST_SHARE, first_held_out, split_examples
from mvdet.training.deepmcd.proposals import proposal_examples, sliding_windows
from mvdet.training.fit import fit, training_device
from mvdet.training.multiview import example_frames
from mvdet.training.settings import Monocular
from mvdet.training.sparse import ExampleTask, at_ratio
from mvdet.training.start import start_model


def monocular_spec(spec: ModelSpec) -> ModelSpec:
    """For crops, the uncut network with two outputs, on the full width. A map model stays as is."""
    if spec.sampler == "map":
        return spec.model_copy(update={"head": "pooled"})
    crop = spec.crop.model_copy(update={"narrow": 0})
    whole = {"depth": None, "head": "concat", "hidden": (), "grid_convs": False, "crop": crop}
    return spec.model_copy(update=whole)


def _flagged_views(examples: Examples) -> Examples:
    """Each view of each example on its own, by its `pedestrian` flag."""
    examples = examples[np.isin(examples.kind, [Kind.POSITIVE, Kind.EASY])]
    seen = examples.visible
    views = examples.frames.shape[1]
    return Examples(
        lambda _, number: examples.read(number % views, number // views),
        (examples.frames * views + np.arange(views))[seen][:, None],
        examples.boxes[seen][:, None],
        np.where(np.asarray(examples.shows_person)[seen], Kind.POSITIVE, Kind.EASY),
    )


def _boxed_view(scene: Scene) -> ImageSet:
    """The first camera that has boxes."""
    if not scene.boxes:
        raise InputError(f"{scene.name} has no boxes to serve as the monocular set")
    name, boxes = next(iter(scene.boxes.items()))
    view = scene.rig.view(name)
    store = ScratchFrames(recorded(scene.footage, "training"), list(boxes))
    images = {n: Truth(boxes[n].xyxy, boxes[n].ignore) for n in store.numbers if store.has(view, n)}
    first = (
        scene.test_frames.start if scene.test_frames else first_held_out(list(images), TEST_SHARE)
    )
    training = {number: truth for number, truth in images.items() if number < first}
    test = {number: truth for number, truth in images.items() if number >= first}
    return ImageSet(
        lambda _, number: store.read(view, number), training, test, scene.rig[view].size
    )


class MonocularStage:
    def __init__(self, source: ImageSet | Scene, settings: Monocular, seed: int) -> None:
        self.settings = settings
        self.seed = seed
        self.test: ImageSet | Examples
        self.seen: list[Seen] = []
        if isinstance(source, Scene) and source.examples is not None:
            held_out = source.examples.within(source.held_out)
            self.examples = _flagged_views(source.examples.within(lambda n: ~source.held_out(n)))
            self.test = at_ratio(_flagged_views(held_out), settings.sampling.positive_ratio)
            self.seen.append(Seen.of(source, example_frames(source)))
        else:
            self.test = _boxed_view(source) if isinstance(source, Scene) else source
            rng = np.random.default_rng(seed)
            self.examples = proposal_examples(self.test, settings.sampling.negatives_per_frame, rng)
            if isinstance(source, Scene):
                self.seen.append(Seen.of(source, self.test.training))

    def train(
        self, spec: ModelSpec, weights: str, init: TrainedModel | None, out: Path
    ) -> TrainedModel:
        schedule = self.settings.trainer
        model = start_model(monocular_spec(spec), ["view"], weights, init, schedule, self.seed)
        model.seen += self.seen
        split = split_examples(self.examples, schedule.validation)
        task = ExampleTask(
            model, split, schedule, self.settings.sampling, training_device(schedule), self.seed
        )
        fit(model, task, schedule, out)
        return model

    def evaluate(self, model: TrainedModel) -> dict[str, float]:
        schedule = self.settings.trainer
        inference = Inference(model.network, training_device(schedule), schedule.precision)
        if isinstance(self.test, Examples):
            scores = classification_scores(inference.logits(self.test), self.test.positive)
            return {f"mono_{name}": value for name, value in scores.items()}
        if not self.test.test:
            return {}
        return {"miss_rate": miss_rate(self._detect(self.test, inference))["miss_rate"]}

    def _detect(self, images: ImageSet, inference: Inference) -> Iterator[tuple[Boxes, Truth]]:
        windows = None if images.proposals else sliding_windows(images)
        images = replace(images, read=lru_cache(maxsize=1)(images.read))
        frames = spread(list(images.test), self.settings.test_images)
        for frame in tqdm(frames, "Miss rate", leave=False, disable=None):
            boxes = images.proposals(frame).xyxy if images.proposals else np.asarray(windows)
            candidates = Examples(
                images.read, np.full((len(boxes), 1), frame), boxes[:, None], np.zeros(len(boxes))
            )
            found = Boxes(boxes, inference.logits(candidates))
            found = found[
                nms_boxes(found.xyxy, found.score, self.settings.nms_overlap, box_containment)[:100]
            ]
            yield images.standardise(found), images.test[frame]
