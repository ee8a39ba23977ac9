"""Making sparse examples: free cells, and DeepMCD's two kinds of hard negative."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from mvdet.detections import Array, Labels
from mvdet.geometry.grid import Grid
from mvdet.scene.examples import Examples, Kind

_FREE_FROM = 0.5
"""Metres from anyone at which a cell is free. Nearer cells are neither free nor occupied."""
_NEAR = 1.5
"""Half the free cells are drawn from this near someone, since false alarms gather there."""
_SHIFT = (0.75, 1.5)
"""Box widths: far enough to miss the person, and near enough to be hard."""


def cell_examples(
    read: Callable[[int, int], Array],
    grid: Grid,
    cell_boxes: Array,
    labels: Labels,
    negatives_per_frame: int,
    rng: Generator,
) -> Examples:
    """Each person's cell, and free cells drawn without replacement, from labelled frames."""
    seen = np.isfinite(cell_boxes[..., 0]).sum(axis=1) > 0
    rows = [np.empty((0, 3), int)]
    for frame, people in labels.items():
        distance = cdist(grid.centres, people.xy)
        occupied = distance.argmin(axis=0)[grid.contains(people.xy)]
        gap = distance.min(axis=1, initial=np.inf)
        free = np.flatnonzero(seen & (gap > _FREE_FROM))
        near = gap[free] < _NEAR
        chance = 1 / np.where(near, near.sum(), (~near).sum())
        free = rng.choice(free, min(negatives_per_frame, len(free)), False, chance / chance.sum())
        for kind, cells in ((Kind.POSITIVE, occupied[seen[occupied]]), (Kind.EASY, free)):
            rows.append(np.column_stack(np.broadcast_arrays(frame, cells, kind)))
    frames, cells, kinds = np.concatenate(rows).T
    return Examples(read, frames[:, None].repeat(cell_boxes.shape[1], 1), cell_boxes[cells], kinds)


def shifted(people: Examples, count: int, rng: Generator) -> Examples:
    """People whose box is moved aside in one or two views, but never in all."""
    chosen = people[rng.permutation(np.resize(np.arange(len(people)), count))]
    moves = np.minimum(rng.integers(1, 3, count), chosen.visible.sum(axis=1) - 1)
    rank = np.where(chosen.visible, rng.random(chosen.visible.shape), 2).argsort(1).argsort(1)
    widths = chosen.boxes[..., 2] - chosen.boxes[..., 0]
    shift = widths * rng.uniform(*_SHIFT, widths.shape) * rng.choice([-1, 1], widths.shape)
    boxes = chosen.boxes + (shift * (rank < moves[:, None]))[..., None] * [1, 0, 1, 0]
    return Examples(people.read, chosen.frames, boxes, np.full(count, Kind.SHIFTED))


def mixed(people: Examples, count: int, rng: Generator) -> Examples:
    """Another positive in each view. They are seen by the views that saw a real person."""
    pattern = people.visible[rng.integers(len(people), size=count)]
    rows = np.column_stack(
        [
            rng.choice(np.flatnonzero(seen) if seen.any() else [0], count)
            for seen in people.visible.T
        ]
    )
    views = np.arange(rows.shape[1])
    boxes = np.where(pattern[..., None], people.boxes[rows, views], np.nan)
    result = Examples(people.read, people.frames[rows, views], boxes, np.full(count, Kind.MIXED))
    return result[
        np.where(pattern, rows, -1).max(axis=1) > np.where(pattern, rows, len(people)).min(axis=1)
    ]


def with_hard_negatives(
    examples: Examples, per_positive: Mapping[Kind, int], rng: Generator
) -> Examples:
    """Keep the hard negatives of the given kinds, topped up to that many for each positive."""
    kept = examples[np.isin(examples.kind, [Kind.POSITIVE, Kind.EASY, *per_positive])]
    people = kept[kept.positive & (kept.visible.sum(axis=1) > 1)]
    lacking = {
        kind: n * len(people) - int((kept.kind == kind).sum()) for kind, n in per_positive.items()
    }
    makers = {Kind.SHIFTED: shifted, Kind.MIXED: mixed}
    return kept.joined([makers[kind](people, n, rng) for kind, n in lacking.items() if n > 0])
