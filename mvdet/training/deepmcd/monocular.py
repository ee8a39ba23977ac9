"""The first stage: fine-tune the whole backbone to tell people from background in one view."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mvdet.detections import Boxes
from mvdet.errors import InputError
from mvdet.evaluation.classification import classification_scores
from mvdet.evaluation.miss_rate import miss_rate
from mvdet.footage.recording import recorded
from mvdet.footage.selection import spread
from mvdet.geometry.polygons import box_area
from mvdet.models.seen import Seen
from mvdet.models.spec import ModelSpec
from mvdet.models.trained import TrainedModel
from mvdet.models.windows import Windows
from mvdet.scene import Scene
from mvdet.scene.examples import Examples, ImageSet, Kind, Truth
from mvdet.training.data.patches import Inference
from mvdet.training.data.scratch import ScratchFrames
from mvdet.training.data.splits import TEST_SHARE, first_held_out, split_examples
from mvdet.training.deepmcd.proposals import proposal_examples
from mvdet.training.deepmcd.search import PictureSearch
from mvdet.training.deepmcd.window_task import WindowTask
from mvdet.training.fit import LAST, fit, training_device
from mvdet.training.multiview import example_frames
from mvdet.training.settings import Monocular
from mvdet.training.sparse import ExampleTask, at_ratio
from mvdet.training.start import as_wide_as_before, start_model
from mvdet.training.task import Task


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
    return ImageSet(lambda _, number: store.read(view, number), training, test)


def _windows_for(images: ImageSet) -> Windows:
    people = np.vstack([truth.people for truth in images.training.values()])
    people = people[box_area(people) > 0]
    if not len(people):
        raise InputError("the monocular set has no people in its training part")
    return Windows.like(people)


def score_pictures(
    search: PictureSearch, images: ImageSet, frames: Sequence[int], nms_overlap: float
) -> dict[str, float]:
    """The miss rate on some of the test images."""

    def detections() -> Iterator[tuple[Boxes, Truth]]:
        for frame in tqdm(frames, "Miss rate", leave=False, disable=None):
            proposals = images.proposals(frame).xyxy if images.proposals else None
            found = search(images.read(0, frame), proposals, nms_overlap)
            yield images.standardise(found), images.test[frame]

    return miss_rate(detections())


class MonocularStage:
    def __init__(self, source: ImageSet | Scene, settings: Monocular, seed: int) -> None:
        self.settings = settings
        self.seed = seed
        self.training: ImageSet | Examples
        self.test: ImageSet | Examples
        self.seen: list[Seen] = []
        if isinstance(source, Scene) and source.examples is not None:
            held_out = source.examples.within(source.held_out)
            self.training = _flagged_views(source.examples.within(lambda n: ~source.held_out(n)))
            self.test = at_ratio(_flagged_views(held_out), settings.sampling.positive_ratio)
            self.seen.append(Seen.of(source, example_frames(source)))
            return
        images = _boxed_view(source) if isinstance(source, Scene) else source
        if not images.training:
            raise InputError(
                "the monocular set has no training images (for Caltech: set00 to set05)"
            )
        self.training = images
        self.test = images
        if images.proposals:
            rng = np.random.default_rng(seed)
            self.training = proposal_examples(images, settings.sampling.negatives_per_frame, rng)
        if isinstance(source, Scene):
            self.seen.append(Seen.of(source, images.training))

    def train(
        self, spec: ModelSpec, weights: str, init: TrainedModel | None, out: Path
    ) -> TrainedModel:
        schedule = self.settings.trainer
        sampling = self.settings.sampling
        windows = _windows_for(self.training) if isinstance(self.training, ImageSet) else None
        spec = as_wide_as_before(monocular_spec(spec), out / LAST)
        model = start_model(spec, ["view"], weights, init, schedule, self.seed, windows=windows)
        model.seen += self.seen
        task: Task
        if isinstance(self.training, ImageSet):
            task = WindowTask(model, self.training, schedule, sampling, self.seed)
        else:
            split = split_examples(self.training, schedule.validation)
            device = training_device(schedule)
            unmined = sampling.model_copy(update={"mined_frames": 0})  # As in the paper.
            task = ExampleTask(model, split, schedule, unmined, device, self.seed)
        fit(model, task, schedule, out)
        return model

    def evaluate(self, model: TrainedModel) -> dict[str, float]:
        settings = self.settings
        device = training_device(settings.trainer)
        precision = settings.trainer.precision
        if isinstance(self.test, Examples):
            logits = Inference(model.network, device, precision).logits(self.test)
            scores = classification_scores(logits, self.test.positive)
            return {f"mono_{name}": value for name, value in scores.items()}
        frames = spread(list(self.test.test), settings.test_images)
        if not frames:
            return {}
        search = PictureSearch(model, device, precision)
        scores = score_pictures(search, self.test, frames, settings.nms_overlap)
        return {"miss_rate": scores["miss_rate"]}
