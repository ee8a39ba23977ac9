"""Sparse examples as model input: a small picture around each box, with the query moved into it."""

import math
from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from tqdm import tqdm

from mvdet.backends.hardware import for_inference
from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.geometry.camera import GREY, Size
from mvdet.geometry.cylinders import Cylinders
from mvdet.models.network import Network
from mvdet.models.queries import Queries
from mvdet.models.samplers import crop_regions
from mvdet.models.spec import ModelSpec
from mvdet.runtime.settings import Precision
from mvdet.runtime.threads import map_ahead
from mvdet.scene.examples import Examples
from mvdet.training.data.augment import drop_input, recolour
from mvdet.training.data.scratch import ScratchFile
from mvdet.training.settings import Sampling

_USUAL_HEIGHT = 64
"""Pixels of a person, for a model that states none."""
_SURROUNDINGS = (1.5, 2.5)
"""A map's patch, in person heights, so that its features see what they would in a picture."""
_OCTAVES = (-0.7, 1.1)
"""The sizes that a map is trained on, about the usual one. It is tested in their middle."""
_STRIDE = 16
"""Pixels between a map's coarsest features."""
_MOST_SAMPLES = 8
"""Along each side of a pixel, which bounds the time for a huge box."""
_JITTER = 0.02
"""The spread of a box's edges, as a share of its width: about a labeller's."""
JITTER_COLOUR = 0.3
"""As `augment.colour`."""


def _frame_patch(spec: ModelSpec, box: Array, rng: Generator | None) -> tuple[Array, Size]:
    """The region to cut for `box`, and the size to bring it to."""
    if spec.sampler == "crops":
        return crop_regions(box, spec.crop), spec.crop.output
    # A feature map meets people of many sizes, anywhere between its pixels.
    usual = spec.person_height or _USUAL_HEIGHT
    width, height = (_STRIDE * round(usual * side / _STRIDE) for side in _SURROUNDINGS)
    size = width, height
    octaves = rng.uniform(*_OCTAVES) if rng else round(sum(_OCTAVES) / 2, 3)
    zoom = usual * 2**octaves / (box[3] - box[1])
    middle = (box[:2] + box[2:]) / 2 + (
        rng.uniform(-_STRIDE / 2, _STRIDE / 2, 2) / zoom if rng else 0
    )
    half = np.array(size) / 2 / zoom
    return np.concatenate([middle - half, middle + half]), size


def _cut(image: Array, region: Array, size: Size) -> Array:
    """Averages several samples per pixel where it shrinks, as roi_align does."""
    step = (region[2:] - region[:2]) / size
    samples = min(math.ceil(step.max()), _MOST_SAMPLES)
    step /= samples
    affine = np.column_stack([np.diag(step), region[:2] + step / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    fine = cv2.warpAffine(
        image, affine, (size[0] * samples, size[1] * samples), None, flags, borderValue=GREY
    )
    return cv2.resize(fine, size, interpolation=cv2.INTER_AREA)


def make_inputs(
    examples: Examples,
    spec: ModelSpec,
    sampling: Sampling | None = None,
    rng: Generator | None = None,
) -> tuple[Tensor, Queries]:
    """One patch per example and view that sees it. `sampling` and `rng` are for training."""
    read = cache(examples.read)
    boxes = examples.boxes.astype(float)
    patches = []
    for row, view in np.argwhere(examples.visible):
        box = boxes[row, view]
        if rng and sampling and sampling.jitter:
            box = box + rng.normal(0, _JITTER, 4) * (box[2:] - box[:2]).min() * [1, 2, 1, 2]
        region, size = _frame_patch(spec, box, rng)
        patch = _cut(read(int(view), int(examples.frames[row, view])), region, size)
        inside = (box.reshape(2, 2) - region[:2]) * size / (region[2:] - region[:2]) - 0.5
        if rng and sampling and sampling.jitter:
            patch = recolour(rng, patch, JITTER_COLOUR)
            if rng.random() < 0.5:
                patch = cv2.flip(patch, 1)
                inside[:, 0] = size[0] - 1 - inside[::-1, 0]
        if rng and sampling and sampling.input_dropout:
            drop_input(rng, patch, inside.ravel(), sampling.dropout_extent)
        boxes[row, view] = inside.ravel()
        patches.append(patch)
    index = np.maximum(np.cumsum(examples.visible) - 1, 0).reshape(examples.visible.shape)
    return torch.from_numpy(np.stack(patches)), Queries.of(Cylinders.from_boxes(boxes), index)


class Inference:
    """Runs a network on examples, a chunk at a time."""

    def __init__(self, network: Network, device: torch.device, precision: Precision) -> None:
        self.network = for_inference(network, device, precision)
        self.device = device

    def embed(self, examples: Examples) -> Iterator[tuple[Tensor, Tensor]]:
        """Chunks of (n, V, Q) embeddings, with their (n, V) visible flags."""
        step = max(1, min(self.network.sampler.chunk, 256) // examples.frames.shape[1])
        chunks = (examples[start : start + step] for start in range(0, len(examples), step))
        for images, queries in map_ahead(
            lambda chunk: make_inputs(chunk, self.network.spec), chunks
        ):
            queries = queries.to(self.device)
            with torch.no_grad():
                embeddings = self.network.sampler(images.to(self.device), queries)
            yield embeddings, queries.visible

    def embeddings(self, examples: Examples) -> Array:
        """All at once, for scikit-learn."""
        if not 0 < examples.positive.sum() < len(examples):
            raise InputError("a forest needs both people and free places, to train and to test")
        return torch.cat([chunk.cpu() for chunk, _ in self.embed(examples)]).numpy()

    @torch.no_grad()
    def logits(self, examples: Examples) -> Array:
        parts = [self.network.classify(*chunk).cpu().numpy() for chunk in self.embed(examples)]
        return np.concatenate([np.empty(0), *parts])

    @torch.no_grad()
    def logits_and_moves(self, examples: Examples) -> tuple[Array, Array]:
        logits = [np.empty(0)]
        moves = [np.empty((0, 3))]
        for chunk in self.embed(examples):
            logits.append(self.network.classify(*chunk).cpu().numpy())
            moves.append(self.network.moves(*chunk).cpu().numpy())
        return np.concatenate(logits), np.concatenate(moves)


class ScratchEmbeddings:
    """A frozen Psi's output for each distinct crop, computed once and kept on disk."""

    def __init__(self, inference: Inference, examples: Examples) -> None:
        self._store = ScratchFile()
        self._features = inference.network.sampler.features
        for view in range(examples.frames.shape[1]):
            keys = np.unique(self._keys(examples)[examples.visible[:, view], view], axis=0)
            crops = Examples(
                lambda _, frame, view=view: examples.read(view, frame),  # type: ignore[misc]
                keys[:, 1:2].astype(np.int64),
                keys[:, None, 2:],
                np.zeros(len(keys)),
            )
            rows = (
                row for chunk, _ in inference.embed(crops) for row in chunk.half().cpu().numpy()
            )
            for key, row in zip(
                tqdm(keys, f"Embedding view {view + 1}", leave=False, disable=None),
                rows,
                strict=True,
            ):
                self._store[key.tobytes()] = row.tobytes()

    @staticmethod
    def _keys(examples: Examples) -> Array:
        views = np.broadcast_to(np.arange(examples.frames.shape[1]), examples.frames.shape)
        return np.dstack([views, examples.frames, examples.boxes]).astype(float)

    def __getitem__(self, examples: Examples) -> Tensor:
        keys = self._keys(examples)
        embeddings = torch.zeros(*examples.visible.shape, self._features)
        for row, view in np.argwhere(examples.visible):
            stored = self._store[keys[row, view].tobytes()]
            embeddings[row, view] = torch.frombuffer(bytearray(stored), dtype=torch.float16)
        return embeddings
