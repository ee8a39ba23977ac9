"""Training a monocular model with no proposals: how far a window overlaps a person, and where."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator

from mvdet.detections import Array
from mvdet.footage.selection import spread
from mvdet.geometry.camera import size_of
from mvdet.geometry.polygons import box_iou
from mvdet.models.trained import TrainedModel
from mvdet.models.windows import moves_onto
from mvdet.scene.examples import Examples, ImageSet, Truth
from mvdet.training.data.augment import recolour
from mvdet.training.data.patches import JITTER_COLOUR, Inference, make_inputs
from mvdet.training.data.splits import first_held_out
from mvdet.training.deepmcd.proposals import POSITIVE_OVERLAP, is_known
from mvdet.training.deepmcd.search import PictureSearch
from mvdet.training.settings import Sampling, Schedule
from mvdet.training.sparse import judge_examples, positives_in_batch
from mvdet.training.task import Batch, Verdict

_WINDOWS_PER_PICTURE = 8
"""In a batch. Decoding a picture costs as much as training on a window or two."""
_TRIES = 8
"""Windows that are drawn for each that is wanted, since its kind shows only afterwards."""
_HIT_REACH = 1
_MISS_REACH = 1.6
"""As `Windows.near` takes it. Near misses reach past the nearest window to its neighbours."""
_MINED_REACH = 0.3
"""So that a false alarm is not learnt as one exact crop."""
_MOVES_FROM = 0.15
"""The IoU from which a window shows enough of a person to say where they are."""
_MISTAKE = 0.1
"""By how much a predicted IoU must be too high, for the window to be mined."""
_MINED_PER_PICTURE = 32
"""The worst mistakes, so that no one picture fills the pool."""
_VALIDATION_PICTURES = 60
_VALIDATION_WINDOWS = 4
"""Of each kind in each picture. Together they tell an accuracy to about a point."""


class _Picture(NamedTuple):
    image: Array
    truth: Truth
    windows: Array


def _moves(windows: Array, truth: Truth) -> Array:
    """(N, 3) onto the person whom each overlaps most; NaN where it shows too little of anyone."""
    moves = np.full((len(windows), 3), np.nan)
    near = truth.overlaps(windows) >= _MOVES_FROM
    if near.any():
        person = box_iou(windows[near], truth.people).argmax(axis=1)
        moves[near] = moves_onto(windows[near], truth.people[person])
    return moves


def _mirrored(picture: _Picture) -> _Picture:
    def mirror(boxes: Array) -> Array:
        last = picture.image.shape[1] - 1
        return boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [last, 0, last, 0]

    truth = Truth(*map(mirror, picture.truth))
    return _Picture(cv2.flip(picture.image, 1), truth, mirror(picture.windows))


def _examples(pictures: list[_Picture]) -> tuple[Examples, Array]:
    """All their windows, and the IoU of each."""
    index = np.repeat(np.arange(len(pictures)), [len(picture.windows) for picture in pictures])
    windows = np.concatenate([picture.windows for picture in pictures])
    overlaps = np.concatenate([picture.truth.overlaps(picture.windows) for picture in pictures])
    return Examples.in_pictures([picture.image for picture in pictures], index, windows), overlaps


class WindowTask:
    """Each batch has fresh windows: hits, near misses, background, and mined false alarms."""

    def __init__(
        self,
        model: TrainedModel,
        images: ImageSet,
        schedule: Schedule,
        sampling: Sampling,
        seed: int,
    ) -> None:
        assert model.windows is not None
        self._windows = model.windows
        self._spec = model.spec
        self._images = images
        self._schedule = schedule
        self._sampling = sampling
        self._seed = seed
        self._mined: dict[int, Array] = {}
        peopled = [frame for frame, truth in images.training.items() if len(truth.people)]
        first = first_held_out(peopled, schedule.validation)
        self._frames = np.array([frame for frame in images.training if frame < first])
        self._peopled = np.array([frame for frame in peopled if frame < first])
        self._validation = spread([f for f in peopled if f >= first], _VALIDATION_PICTURES)
        self._hits = positives_in_batch(schedule, sampling)
        people = sum(len(images.training[frame].people) for frame in self._peopled.tolist())
        self.steps = schedule.steps_per_epoch or -(-people // self._hits)

    def _about(self, truth: Truth, count: int, are_hits: bool, rng: Generator) -> Array:
        people = rng.choice(truth.people, _TRIES * count)
        reach = _HIT_REACH * rng.random(len(people)) if are_hits else _MISS_REACH
        windows = self._windows.near(people, np.broadcast_to(reach, len(people)), rng)
        is_hit = truth.overlaps(windows) >= POSITIVE_OVERLAP
        return windows[(is_hit == are_hits) & is_known(windows, truth)][:count]

    def _fresh(self, frame: int, counts: Sequence[int], rng: Generator) -> _Picture:
        hits, near, far = counts
        image = self._images.read(0, frame)
        truth = self._images.training[frame]
        anywhere = rng.choice(self._windows.covering(size_of(image)), _TRIES * far)
        anywhere = self._windows.near(anywhere, np.ones(len(anywhere)), rng)
        is_free = (truth.overlaps(anywhere) < POSITIVE_OVERLAP) & is_known(anywhere, truth)
        parts = self._about(truth, hits, True, rng), self._about(truth, near, False, rng)
        return _Picture(image, truth, np.vstack([*parts, anywhere[is_free][:far]]))

    def _false_alarms(self, count: int, rng: Generator) -> _Picture:
        frame = int(rng.choice(list(self._mined)))
        windows = rng.choice(self._mined[frame], count)
        windows = self._windows.near(windows, np.full(count, _MINED_REACH), rng)
        return _Picture(self._images.read(0, frame), self._images.training[frame], windows)

    def _draw(self, rng: Generator) -> list[_Picture]:
        """Half of the negatives are near misses. Mined ones take half of the rest."""
        size = self._schedule.batch_size
        near = (size - self._hits) // 2
        background = size - self._hits - near
        mined = background // 2 if self._mined else 0
        count = -(-(size - mined) // _WINDOWS_PER_PICTURE)
        shares = [_shares(total, count) for total in (self._hits, near, background - mined)]
        frames = rng.choice(self._peopled, count).tolist()
        pictures = [
            self._fresh(frame, wanted, rng) for frame, *wanted in zip(frames, *shares, strict=True)
        ]
        mined_shares = _shares(mined, -(-mined // _WINDOWS_PER_PICTURE))
        return pictures + [self._false_alarms(share, rng) for share in mined_shares]

    def _jittered(self, picture: _Picture, rng: Generator) -> _Picture:
        """Whole pictures are changed, since a crop's own shift or flip would spoil its move."""
        picture = picture._replace(image=recolour(rng, picture.image, JITTER_COLOUR))
        return _mirrored(picture) if rng.random() < 0.5 else picture

    def batch(self, step: int, with_validation: bool) -> Batch:
        rng = np.random.default_rng([self._seed, step])
        pictures = self._draw(rng)
        if self._sampling.jitter:
            pictures = [self._jittered(picture, rng) for picture in pictures]
        examples, overlaps = _examples(pictures)
        unshifted = self._sampling.model_copy(update={"jitter": False})
        inputs, queries = make_inputs(examples, self._spec, unshifted, rng)
        moves = np.concatenate([_moves(picture.windows, picture.truth) for picture in pictures])
        target = torch.from_numpy(overlaps).float()
        weight = torch.full_like(target, 1 / len(target))
        return Batch(inputs, queries, target, weight, moves=torch.from_numpy(moves).float())

    def mine(self, model: TrainedModel, device: torch.device, epoch: int) -> Array:
        """Rows of a frame and a window that the search overrates, in any of its looks."""
        search = PictureSearch(model, device, self._schedule.precision)
        frames = np.random.default_rng([self._seed, epoch]).permutation(self._frames)
        rows = [np.empty((0, 5))]
        for frame in np.sort(frames[: self._sampling.mined_frames]).tolist():
            truth = self._images.training[frame]
            looks = [asked for asked, _ in search.looks(self._images.read(0, frame))]
            windows = np.concatenate([look.xyxy for look in looks])
            overlaps = truth.overlaps(windows)
            excess = np.concatenate([look.score for look in looks]) - overlaps
            wrong = (excess > _MISTAKE) & (overlaps < POSITIVE_OVERLAP) & is_known(windows, truth)
            worst = windows[wrong][np.argsort(-excess[wrong])[:_MINED_PER_PICTURE]]
            rows.append(np.column_stack([np.full(len(worst), frame), worst]))
        return np.concatenate(rows)

    def learn_from(self, mistakes: Array) -> None:
        for frame in np.unique(mistakes[:, 0]):
            self._mined[int(frame)] = mistakes[mistakes[:, 0] == frame, 1:]

    def validate(self, model: TrainedModel, device: torch.device, shard: slice) -> list[Any]:
        inference = Inference(model.network, device, self._schedule.precision)
        of_each_kind = [_VALIDATION_WINDOWS] * 3
        results: list[Any] = []
        for frame in self._validation[shard]:
            picture = self._fresh(frame, of_each_kind, np.random.default_rng(frame))
            examples, overlaps = _examples([picture])
            is_hit = overlaps >= POSITIVE_OVERLAP
            results += zip(inference.logits(examples).tolist(), is_hit.tolist(), strict=True)
        return results

    def judge(self, results: list[Any]) -> Verdict:
        return judge_examples(results)


def _shares(total: int, count: int) -> list[int]:
    """`total`, split as evenly as it can be."""
    return [(total + index) // count for index in range(count)]
