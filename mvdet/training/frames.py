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

from mvdet.detections import Array, Detections, Labels
from mvdet.footage.recording import Recording
from mvdet.geometry.camera import size_of
from mvdet.geometry.cylinders import Cylinders
from mvdet.metrics.clear import THRESHOLDS, best_threshold
from mvdet.models.layout import Layout
from mvdet.models.queries import Queries
from mvdet.models.scorer import Scorer
from mvdet.models.trained import TrainedModel
from mvdet.selection import spread
from mvdet.training.augment import random_affine, recolour
from mvdet.training.occlusion import merge_people, paint_occluders
from mvdet.training.options import Augmentation, Schedule
from mvdet.training.store import FrameStore
from mvdet.training.task import Batch, Verdict

_PIXELS_PER_EPOCH = 80e6
"""By default an epoch has this many input pixels, so that its time varies little with the rig."""
_WINDOW = 384
"""The most cells along a side that one step trains on."""


class FrameValidation:
    """Scores labelled frames as `detect` would, and finds the best threshold for them."""

    def __init__(
        self, layout: Layout, frames: FrameStore, labels: Labels, schedule: Schedule
    ) -> None:
        self.layout, self.frames, self.precision = layout, frames, schedule.precision
        numbers = [number for number in frames.numbers if number in labels]
        self.labels = {n: labels[n] for n in spread(numbers, schedule.validation_frames)}

    def validate(self, model: TrainedModel, device: torch.device, shard: slice) -> list[Any]:
        scorer = Scorer(model, self.layout, device, self.precision)
        results: list[Any] = []
        for number in list(self.labels)[shard]:
            logits = scorer(self.frames.images(number))
            found = self.layout.decode(logits, THRESHOLDS[0], model.spec.nms)
            results.append((number, found, None if results else logits))
        return results

    def judge(self, results: list[Any]) -> Verdict:
        if not results:
            return Verdict({})
        threshold, counts = best_threshold({n: found for n, found, _ in results}, self.labels)
        number, _, logits = results[0]
        truth = heat(self.layout.grid.centres, self.labels[number].xy, 0.1).reshape(logits.shape)
        # Red is the model's answer and green the truth, so agreement shows as yellow.
        picture = np.stack([expit(logits), truth, 0.25 * self.layout.inside], axis=-1)[::-1]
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
        layout: Layout,
        footage: Recording,
        split: tuple[Labels, Labels],
        schedule: Schedule,
        options: Augmentation,
        seed: int,
    ) -> None:
        training, validation = split
        frames = FrameStore(footage, [*training, *validation], layout.canvas.reduce)
        super().__init__(layout, frames, validation, schedule)
        self.people = training | validation
        self.training = [
            number for number in frames.numbers if number in training
        ] or frames.numbers
        self.options, self.seed, self.frames_per_step = options, seed, schedule.frames_per_step
        self.order = model.view_order(layout.site.rig)
        pixels = len(self.order) * np.prod(layout.canvas.size) * self.frames_per_step
        self.steps = schedule.steps_per_epoch or int(np.clip(_PIXELS_PER_EPOCH / pixels, 20, 500))
        self.crowding = max(1, float(np.mean([len(people) for people in self.people.values()])))

    @cached_property
    def _backgrounds(self) -> dict[int, Array]:
        backgrounds = {}
        for view in self.order:
            numbers = spread([n for n in self.frames.numbers if self.frames.has(view, n)], 25)
            images = [self.frames.read(view, number) for number in numbers]
            if len(images) > 2 and len({image.shape for image in images}) == 1:
                backgrounds[view] = np.median(images, axis=0).astype(np.uint8)
        return backgrounds

    def batch(self, step: int, with_validation: bool) -> Batch:
        rng = np.random.default_rng([self.seed, step])
        pool = self.frames.numbers if with_validation else self.training
        turn = rng.random() < 0.5
        images: list[Array] = []
        queries, targets, weights = [], [], []
        for _ in range(self.frames_per_step):
            pictures, people = self._compose(rng, pool)
            window = self._window(rng, turn)
            cells = window.ravel()
            inputs, cylinders = self._views(rng, pictures, self.layout.cylinders[cells])
            index = len(images) + np.cumsum([image is not None for image in inputs]) - 1
            images += [image for image in inputs if image is not None]
            queries.append(Queries.of(cylinders, index))
            targets.append(heat(self.layout.grid.centres[cells], people.xy, self.options.sigma))
            # People beyond the area carry no label, so the margin is not known to be empty.
            weights.append(self.layout.inside.flat[cells] | (targets[-1] > 0.02))
        return Batch(
            torch.from_numpy(np.stack(images)),
            Queries(*map(torch.cat, zip(*queries, strict=True))),
            torch.from_numpy(np.concatenate(targets)).float(),
            torch.from_numpy(np.concatenate(weights) / (self.crowding * len(targets))).float(),
            window.shape,
        )

    def _window(self, rng: Generator, turn: bool) -> Array:
        """Indices of a part of the grid, mirrored and turned so that no direction is special."""
        cells = np.arange(self.layout.grid.cells).reshape(self.layout.grid.shape)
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
        pictures, people = self.frames.images(number), self.people[number]
        views = [view for view, picture in enumerate(pictures) if picture is not None]
        if rng.random() >= self.options.crowd or not set(views) <= set(self._backgrounds):
            return pictures, people
        for other in rng.choice(pool, 20):
            added = self.people[other]
            apart = cdist(people.xy, added.xy).min(initial=np.inf) > 0.55
            if apart and all(self.frames.has(view, other) for view in views):
                break
        else:
            return pictures, people
        both = Detections.certain(np.concatenate([people.xy, added.xy]))
        for view, picture in enumerate(pictures):
            if picture is not None:
                camera = self.layout.site.rig[view].resized(size_of(picture))
                shown = Cylinders.project([camera], both.xy, 1.85)[:, 0]
                here, there = shown[: len(people)], shown[len(people) :]
                second = self.frames.read(view, other)
                pictures[view] = merge_people(picture, here, second, there, self._backgrounds[view])
        return pictures, both

    def _views(
        self, rng: Generator, pictures: list[Array | None], cylinders: Cylinders
    ) -> tuple[list[Array | None], Cylinders]:
        """The augmented inputs, None for a dropped camera, and their cylinders, in `order`."""
        options, canvas, rig = self.options, self.layout.canvas, self.layout.site.rig
        up = np.flatnonzero([picture is not None for picture in pictures])
        if len(up) > 1 and rng.random() < options.drop_cameras:
            up = rng.permutation(up)[: rng.integers(min(2, len(up) - 1), len(up))]
        affines = np.stack([random_affine(rng, canvas.size, options) for _ in rig])
        places = self.layout.grid.centres[
            rng.integers(self.layout.grid.cells, size=rng.integers(options.occluders + 1))
        ]
        heights = rng.uniform(0.5, 2, len(places))
        occluders = Cylinders.project(rig, places, heights).warped(affines @ canvas.affines)
        inputs: list[Array | None] = [None] * len(rig)
        noise = np.radians(options.calibration_noise) * rng.random()
        for view, picture in enumerate(pictures):
            if view in up and picture is not None:
                image = canvas.draw(view, picture, affines[view])
                paint_occluders(rng, image, occluders[:, view])
                inputs[view] = recolour(rng, image, options.colour)
                focal = rig[view].K[0, 0] * np.hypot(*canvas.affines[view, 0, :2])
                affines[view, :2, 2] += rng.normal(0, noise * focal, 2)
        moved = cylinders.warped(affines)
        middle = (moved.foot + moved.head) / 2
        framed = (np.abs(2 * middle / canvas.size - 1) < 1.3).all(axis=-1)
        moved = replace(moved, visible=moved.visible & framed & np.isin(range(len(rig)), up))
        return [inputs[view] for view in self.order], moved[:, self.order]
