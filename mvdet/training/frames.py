"""Training on whole frames, in which every cell has a target."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.distance import cdist

from mvdet.detections import Array, Detections, Labels
from mvdet.footage.recording import Recording
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.polygons import warp_boxes
from mvdet.models.anchors import offsets, probes
from mvdet.models.geometry import ModelGeometry
from mvdet.models.queries import Queries
from mvdet.models.trained import TrainedModel
from mvdet.training.data.composing import Composer
from mvdet.training.data.scratch import ScratchFrames
from mvdet.training.data.views import Shown, Views
from mvdet.training.frame_validation import FrameValidation, heat
from mvdet.training.settings import Augmentation, Schedule
from mvdet.training.task import Batch

_PIXELS_PER_EPOCH = 80e6
"""By default an epoch has this many input pixels, so that its time varies little with the rig."""
_STEPS_RANGE = (20, 500)
"""Of such an epoch: enough for a validation to tell something, and few enough to wait for."""
_WINDOW = 384
_WINDOW_OF_A_PART = 96
"""The most cells along a side that one step trains on: with whole views, and with parts."""
_ON_A_PERSON = 0.75
"""The share of the steps that look at someone. The rest look anywhere, for false alarms."""
_FOCUS_SPREAD = 1.0
"""Metres around that person, lest the middle of a part give them away."""
_NEAR_A_PERSON = 0.02
"""The target from which a cell is known to be near someone."""
_UNSURE_REACH = 0.75
"""Metres around an ignored place. One camera alone places a person no better."""
_FEWEST_KEPT = 2
"""Cameras, when some are dropped or cut off: it takes two to tell a distance."""
_POSITION_ERROR = 0.1
"""Metres by which a detection misses its person, and so the box head's anchor."""
_ENOUGH_TO_VALIDATE = 50
"""People. With fewer, each is worth over two points of MODA, and the best threshold is luck."""
_TIMES_AS_MANY = 3
"""Labelled frames that then have a say too, against those of a validation."""
_BORDER = 2
"""Pixels from the picture's edge within which a box is cut off, and not at the person's end."""


class _Example(NamedTuple):
    """One frame of a batch."""

    images: list[Array]
    cells: Queries
    probes: Queries
    target: Array
    weight: Array
    box_target: Array
    shape: tuple[int, int]


class FrameTask(FrameValidation):
    def __init__(
        self,
        model: TrainedModel,
        geometry: ModelGeometry,
        footage: Recording,
        split: tuple[Labels, Labels],
        schedule: Schedule,
        augment: Augmentation,
        seed: int,
    ) -> None:
        """The labels come from `with_boxes`."""
        training, validation = split
        frames = ScratchFrames(footage, [*training, *validation], geometry.canvas.reduce)
        super().__init__(geometry, frames, validation, schedule)
        labels = training | validation
        most = {"validation_frames": _TIMES_AS_MANY * schedule.validation_frames}
        self._everything = FrameValidation(
            geometry, frames, labels, schedule.model_copy(update=most)
        )
        self.training = [n for n in frames.numbers if n in training] or frames.numbers
        self.augment = augment
        self.seed = seed
        self.frames_per_step = schedule.frames_per_step
        self.order = model.view_order(geometry.site.rig)
        self.has_boxes = model.gives_boxes
        self.composer = Composer(frames, labels, geometry.site.rig, augment)
        self.views = Views(geometry, augment)
        self.places = geometry.site.places()
        pixels = len(self.order) * np.prod(self.views.size) * self.frames_per_step
        self.steps = schedule.steps_per_epoch or int(
            np.clip(_PIXELS_PER_EPOCH / pixels, *_STEPS_RANGE)
        )
        self.crowding = max(1, float(np.mean([len(people) for people in labels.values()])))

    def settle_threshold(self, model: TrainedModel, device: torch.device) -> None:
        """Where too few people have validated it, all the labelled frames have half of the say.

        By themselves they would set it too high, since the model has learnt their people.
        """
        if sum(map(len, self.labels.values())) < _ENOUGH_TO_VALIDATE:
            verdict = self._everything.judge(self._everything.validate(model, device, slice(None)))
            model.threshold = round(
                (model.threshold + (verdict.threshold or model.threshold)) / 2, 3
            )

    def batch(self, step: int, with_validation: bool) -> Batch:
        rng = np.random.default_rng([self.seed, step])
        pool = self.frames.numbers if with_validation else self.training
        turn = rng.random() < 0.5
        examples: list[_Example] = []
        for _ in range(self.frames_per_step):
            first_image = sum(len(example.images) for example in examples)
            examples.append(self._example(rng, pool, turn, first_image))
        images, cells, lines, targets, weights, box_targets, shapes = zip(*examples, strict=True)
        queries = cells + lines if self.has_boxes else cells
        return Batch(
            torch.from_numpy(np.stack([image for own in images for image in own])),
            Queries(*map(torch.cat, zip(*queries, strict=True))),
            torch.from_numpy(np.concatenate(targets)).float(),
            torch.from_numpy(np.concatenate(weights) / (self.crowding * len(examples))).float(),
            shapes[0],
            boxes=torch.from_numpy(np.concatenate(box_targets)).float() if self.has_boxes else None,
        )

    def _example(self, rng: Generator, pool: list[int], turn: bool, first_image: int) -> _Example:
        numbers, people = self.composer.choose(rng, pool)
        focus = self._focus(rng, people)
        window = self._window(rng, focus, turn)
        cells = window.ravel()
        places = self.geometry.padded_grid.centres[cells]
        cylinders = self.geometry.cylinders[cells]
        used = self._used_views(rng, numbers[0], cylinders)
        picture = partial(self.composer.picture, rng, numbers=numbers)
        backgrounds = list(self.composer.backgrounds.values())
        shown = self.views.draw(rng, picture, used, (places, cylinders), focus, backgrounds)
        placed = self.views.place(cylinders, shown)

        target = heat(places, people.xy, self.augment.sigma)
        # People beyond the area carry no label, so the margin is not known to be empty.
        is_unsure = cdist(places, people.ignore).min(axis=1, initial=np.inf) < _UNSURE_REACH
        is_known = (self.geometry.inside.flat[cells] & ~is_unsure) | (target > _NEAR_A_PERSON)
        fewest = np.minimum((cylinders.visible & used).sum(axis=1), _FEWEST_KEPT)
        weight = is_known & (placed.visible.sum(axis=1) >= fewest)

        index = first_image + np.cumsum(used[self.order]) - 1
        anchors, box_target = self._box_targets(rng, people, shown)
        return _Example(
            [image for view in self.order if (image := shown.images[view]) is not None],
            Queries.of(placed[:, self.order], index),
            Queries.of(probes(anchors[:, self.order]), index),
            target,
            weight,
            box_target[:, self.order],
            window.shape,
        )

    def _focus(self, rng: Generator, people: Detections) -> Array:
        if len(people) and rng.random() < _ON_A_PERSON:
            return np.asarray(rng.normal(rng.choice(people.xy), _FOCUS_SPREAD))
        return np.asarray(rng.choice(self.places))

    def _window(self, rng: Generator, focus: Array, turn: bool) -> Array:
        """Indices of the cells about the focus, mirrored and turned so that no way is special."""
        grid = self.geometry.padded_grid
        side = _WINDOW_OF_A_PART if self.views.is_cut else _WINDOW
        cells = np.arange(grid.cells).reshape(grid.shape)
        for middle in grid.index(focus):
            start = max(0, min(round(middle) - side // 2, len(cells) - side))
            cells = cells[start : start + side][:: rng.choice([-1, 1])].T
        return cells.T if turn else cells

    def _used_views(self, rng: Generator, number: int, cylinders: Cylinders) -> Array:
        """A mask of the cameras that are up, show some of these cells, and are not dropped."""
        has_picture = np.array([self.frames.has(view, number) for view in range(len(self.order))])
        is_of_use = has_picture & cylinders.visible.any(axis=0)
        up = np.flatnonzero(is_of_use if is_of_use.any() else has_picture)
        if len(up) > 1 and rng.random() < self.augment.drop_cameras:
            fewest = min(_FEWEST_KEPT, len(up) - 1)
            up = rng.permutation(up)[: rng.integers(fewest, len(up))]
        return np.isin(range(len(has_picture)), up)

    def _box_targets(self, rng: Generator, people: Detections, shown: Shown) -> tuple[Array, Array]:
        """Each person's anchors and their offsets, with NaN where there is nothing to learn."""
        assert people.boxes is not None and people.heights is not None
        rig = self.geometry.site.rig
        affines = self.geometry.canvas.affines
        cylinders = Cylinders.project(rig, rng.normal(people.xy, _POSITION_ERROR)).warped(affines)
        anchors = self.views.place(cylinders, shown).boxes()
        boxes = warp_boxes(people.boxes, shown.true @ affines)
        # The canvas may turn a view, so its cut edges are told in the canvas too.
        inner = np.array([[_BORDER, _BORDER, *np.subtract(c.size, _BORDER)] for c in rig])
        inwards = warp_boxes(people.boxes, affines) - warp_boxes(inner, affines)
        is_cut = inwards * [1, 1, -1, -1] < 0
        return anchors, offsets(anchors, np.where(is_cut, np.nan, boxes), people.heights)
