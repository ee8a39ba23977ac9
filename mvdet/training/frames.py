"""Training on whole frames, in which every cell has a target."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.distance import cdist
from scipy.special import expit

from mvdet.backends.torch_backend import TorchBackend
from mvdet.detections import Array, Detections, Labels
from mvdet.evaluation.clear import THRESHOLDS, best_threshold
from mvdet.footage.recording import Recording
from mvdet.footage.selection import spread
from mvdet.geometry.camera import size_of
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.person import PERSON_WIDTH, TALL_HEIGHT
from mvdet.models.geometry import ModelGeometry
from mvdet.models.queries import Queries
from mvdet.models.trained import TrainedModel
from mvdet.training.data.augment import random_affine, recolour
from mvdet.training.data.occlusion import merge_people, paint_occluders
from mvdet.training.data.scratch import ScratchFrames
from mvdet.training.settings import Augmentation, Schedule
from mvdet.training.task import Batch, Verdict

_PIXELS_PER_EPOCH = 80e6
"""By default an epoch has this many input pixels, so that its time varies little with the rig."""
_WINDOW = 384
"""The most cells along a side that one step trains on."""
_STEPS_RANGE = (20, 500)
"""Of such an epoch: enough for a validation to tell something, and few enough to wait for."""
_BACKGROUND_FRAMES = 25
"""Whose median shows a view with nobody in it."""
_CROWD_TRIES = 20
"""Frames that are tried, for one whose people stand clear of the first frame's."""
_NEAR_A_PERSON = 0.02
"""The target from which a cell past the area's edge is known to be near someone."""
_OCCLUDER_HEIGHTS = (0.5, 2)
"""Metres, from a bench to a pillar that hides a whole person."""
_PAST_THE_FRAME = 1.3
"""Half pictures from the middle. A person whose waist is further out has nothing left to show."""
_FEWEST_KEPT = 2
"""Cameras, when some are dropped: it takes two to tell a distance."""
_SHOWN_SIGMA = 0.1
"""Metres: the size of a label in TensorBoard's picture."""


class FrameValidation:
    """Scores labelled frames as `detect` would, and finds the best threshold for them."""

    def __init__(
        self, geometry: ModelGeometry, frames: ScratchFrames, labels: Labels, schedule: Schedule
    ) -> None:
        self.geometry = geometry
        self.frames = frames
        self.precision = schedule.precision
        numbers = [number for number in frames.numbers if number in labels]
        self.labels = {n: labels[n] for n in spread(numbers, schedule.validation_frames)}

    def validate(self, model: TrainedModel, device: torch.device, shard: slice) -> list[Any]:
        backend = TorchBackend(model, self.geometry, device, self.precision)
        results: list[Any] = []
        for number in list(self.labels)[shard]:
            logits = backend(self.frames.images(number))
            found = self.geometry.decode(logits, THRESHOLDS[0], model.spec.nms)
            results.append((number, found, None if results else logits))
        return results

    def judge(self, results: list[Any]) -> Verdict:
        if not results:
            return Verdict({})
        threshold, counts = best_threshold({n: found for n, found, _ in results}, self.labels)
        number, _, logits = results[0]
        cells = self.geometry.padded_grid.centres
        truth = heat(cells, self.labels[number].xy, _SHOWN_SIGMA).reshape(logits.shape)
        # Red is the model's answer and green the truth, so agreement shows as yellow.
        picture = np.stack([expit(logits), truth, 0.25 * self.geometry.inside], axis=-1)[::-1]
        scores = {key: counts.summary()[key] for key in ("moda", "modp", "precision", "recall")}
        return Verdict(
            scores | {"threshold": threshold, "frames": len(results)},
            threshold,
            picture.repeat(3, 0).repeat(3, 1),
        )


def heat(cells: Array, people: Array, sigma: float) -> Array:
    return np.exp(-cdist(cells, people, "sqeuclidean").min(axis=1, initial=np.inf) / (2 * sigma**2))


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
        training, validation = split
        frames = ScratchFrames(footage, [*training, *validation], geometry.canvas.reduce)
        super().__init__(geometry, frames, validation, schedule)
        self.people = training | validation
        self.training = [
            number for number in frames.numbers if number in training
        ] or frames.numbers
        self.augment = augment
        self.seed = seed
        self.frames_per_step = schedule.frames_per_step
        self.order = model.view_order(geometry.site.rig)
        pixels = len(self.order) * np.prod(geometry.canvas.size) * self.frames_per_step
        self.steps = schedule.steps_per_epoch or int(
            np.clip(_PIXELS_PER_EPOCH / pixels, *_STEPS_RANGE)
        )
        self.crowding = max(1, float(np.mean([len(people) for people in self.people.values()])))

    @cached_property
    def _backgrounds(self) -> dict[int, Array]:
        backgrounds = {}
        for view in self.order:
            shown = [n for n in self.frames.numbers if self.frames.has(view, n)]
            numbers = spread(shown, _BACKGROUND_FRAMES)
            images = [self.frames.read(view, number) for number in numbers]
            if len(images) > 2 and len({image.shape for image in images}) == 1:
                backgrounds[view] = np.median(images, axis=0).astype(np.uint8)
        return backgrounds

    def batch(self, step: int, with_validation: bool) -> Batch:
        rng = np.random.default_rng([self.seed, step])
        pool = self.frames.numbers if with_validation else self.training
        turn = rng.random() < 0.5
        images: list[Array] = []
        queries = []
        targets = []
        weights = []
        for _ in range(self.frames_per_step):
            pictures, people = self._compose(rng, pool)
            window = self._window(rng, turn)
            cells = window.ravel()
            inputs, cylinders = self._views(rng, pictures, self.geometry.cylinders[cells])
            index = len(images) + np.cumsum([image is not None for image in inputs]) - 1
            images += [image for image in inputs if image is not None]
            queries.append(Queries.of(cylinders, index))
            targets.append(
                heat(self.geometry.padded_grid.centres[cells], people.xy, self.augment.sigma)
            )
            # People beyond the area carry no label, so the margin is not known to be empty.
            weights.append(self.geometry.inside.flat[cells] | (targets[-1] > _NEAR_A_PERSON))
        return Batch(
            torch.from_numpy(np.stack(images)),
            Queries(*map(torch.cat, zip(*queries, strict=True))),
            torch.from_numpy(np.concatenate(targets)).float(),
            torch.from_numpy(np.concatenate(weights) / (self.crowding * len(targets))).float(),
            window.shape,
        )

    def _window(self, rng: Generator, turn: bool) -> Array:
        """Indices of a part of the grid, mirrored and turned so that no direction is special."""
        cells = np.arange(self.geometry.padded_grid.cells).reshape(self.geometry.padded_grid.shape)
        for _ in range(2):
            start = int(rng.integers(-_WINDOW // 2, len(cells) - _WINDOW // 2 + 1))
            start = max(0, min(start, len(cells) - _WINDOW))
            cells = cells[start : start + _WINDOW][:: rng.choice([-1, 1])].T
        return cells.T if turn else cells

    def _compose(
        self, rng: Generator, pool: Sequence[int]
    ) -> tuple[list[Array | None], Detections]:
        """A random frame, at times with the people of a second one added."""
        number = pool[int(rng.integers(len(pool)))]
        pictures = self.frames.images(number)
        people = self.people[number]
        views = [view for view, picture in enumerate(pictures) if picture is not None]
        if rng.random() >= self.augment.crowd or not set(views) <= set(self._backgrounds):
            return pictures, people
        for other in rng.choice(pool, _CROWD_TRIES):
            added = self.people[other]
            apart = cdist(people.xy, added.xy).min(initial=np.inf) > PERSON_WIDTH
            if apart and all(self.frames.has(view, other) for view in views):
                break
        else:
            return pictures, people
        both = Detections.certain(np.concatenate([people.xy, added.xy]))
        for view, picture in enumerate(pictures):
            if picture is not None:
                camera = self.geometry.site.rig[view].resized(size_of(picture))
                shown = Cylinders.project([camera], both.xy, TALL_HEIGHT)[:, 0]
                here = shown[: len(people)]
                there = shown[len(people) :]
                second = self.frames.read(view, other)
                pictures[view] = merge_people(picture, here, second, there, self._backgrounds[view])
        return pictures, both

    def _views(
        self, rng: Generator, pictures: list[Array | None], cylinders: Cylinders
    ) -> tuple[list[Array | None], Cylinders]:
        """The augmented inputs, None for a dropped camera, and their cylinders, in `order`."""
        canvas = self.geometry.canvas
        rig = self.geometry.site.rig
        kept = self._kept_views(rng, pictures)
        affines = np.stack([random_affine(rng, canvas.size, self.augment) for _ in rig])
        occluders = self._occluders(rng).warped(affines @ canvas.affines)
        radians_off = np.radians(self.augment.calibration_noise) * rng.random()
        inputs: list[Array | None] = [None] * len(rig)
        for view, picture in enumerate(pictures):
            if kept[view] and picture is not None:
                image = canvas.draw(view, picture, affines[view])
                paint_occluders(rng, image, occluders[:, view])
                inputs[view] = recolour(rng, image, self.augment.colour)
                # The cylinders shift and the picture does not, as when a camera has been turned.
                focal = rig[view].K[0, 0] * np.hypot(*canvas.affines[view, 0, :2])
                affines[view, :2, 2] += rng.normal(0, radians_off * focal, 2)
        moved = cylinders.warped(affines)
        waist = (moved.foot + moved.head) / 2
        is_framed = (np.abs(2 * waist / canvas.size - 1) < _PAST_THE_FRAME).all(axis=-1)
        moved = replace(moved, visible=moved.visible & is_framed & kept)
        return [inputs[view] for view in self.order], moved[:, self.order]

    def _kept_views(self, rng: Generator, pictures: list[Array | None]) -> Array:
        """A mask of the cameras that are up, and have not been dropped."""
        up = np.flatnonzero([picture is not None for picture in pictures])
        if len(up) > 1 and rng.random() < self.augment.drop_cameras:
            shuffled = rng.permutation(up)
            fewest = min(_FEWEST_KEPT, len(up) - 1)
            up = shuffled[: rng.integers(fewest, len(up))]
        return np.isin(range(len(pictures)), up)

    def _occluders(self, rng: Generator) -> Cylinders:
        """They stand in 3D, so that each hides the right people in every view."""
        grid = self.geometry.padded_grid
        count = rng.integers(self.augment.occluders + 1)
        places = grid.centres[rng.integers(grid.cells, size=count)]
        heights = rng.uniform(*_OCCLUDER_HEIGHTS, count)
        return Cylinders.project(self.geometry.site.rig, places, heights)
