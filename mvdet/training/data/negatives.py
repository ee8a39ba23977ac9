"""Making sparse examples: free cells, and DeepMCD's two kinds of hard negative."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from mvdet.detections import Array, Detections, Labels
from mvdet.formats.tables import group_rows
from mvdet.geometry.grid import Grid
from mvdet.geometry.polygons import box_iou
from mvdet.scene.examples import Examples, Kind

_FREE_FROM = 0.5
"""Metres from anyone at which a cell is free. Nearer cells are neither free nor occupied."""
_NEAR = 1.5
"""Half the free cells are drawn from this near someone, since false alarms gather there."""
_SHIFT = (0.75, 1.5)
"""Box widths: far enough to miss the person, and near enough to be hard."""
_ON_A_PERSON = 0.35
"""The IoU from which a free cell's box shows a person. At 0.5, mixed cells would be too rare."""
_HARD_CELLS = {Kind.SHIFTED: 4, Kind.MIXED: 2}
"""The most for each person. Each takes time to embed."""


@dataclass(frozen=True, eq=False)
class Cells:
    """A site's cells, from which examples are drawn."""

    read: Callable[[int, int], Array]
    grid: Grid
    boxes: Array
    """(cells, V, 4), NaN where a view cannot see the cell."""

    @cached_property
    def seen(self) -> Array:
        return np.isfinite(self.boxes[..., 0]).sum(axis=1) > 0

    def examples(self, chosen: Iterable[tuple[int, Kind, Array]]) -> Examples:
        """From a frame, a kind and some cells at a time."""
        rows = [np.column_stack(np.broadcast_arrays(*part)) for part in chosen]
        frames, kinds, cells = np.concatenate([np.empty((0, 3), int), *rows]).T
        views = self.boxes.shape[1]
        return Examples(self.read, frames[:, None].repeat(views, 1), self.boxes[cells], kinds)

    def around(self, people: Detections) -> tuple[Array, Array]:
        """The cells that these people stand in, and each cell's metres from the nearest."""
        distance = cdist(self.grid.centres, people.xy)
        occupied = distance.argmin(axis=0)[self.grid.contains(people.xy)]
        return occupied[self.seen[occupied]], distance.min(axis=1, initial=np.inf)

    def labels_from(self, people: Examples) -> Labels:
        """Where a data set's own positive examples stand: in the cells with the nearest boxes."""
        boxes = np.nan_to_num(self.boxes).reshape(len(self.boxes), -1)
        cells = KDTree(boxes).query(np.nan_to_num(people.boxes).reshape(len(people), -1))[1]
        frames = np.where(people.visible, people.frames, 0).max(axis=1)
        xy = self.grid.centres[cells]
        return {frame: Detections.certain(xy[rows]) for frame, rows in group_rows(frames)}


def cell_examples(
    cells: Cells, labels: Labels, negatives_per_frame: int, rng: Generator
) -> Examples:
    """Each person's cell, and free cells drawn without replacement, from labelled frames."""
    chosen = []
    for frame, people in labels.items():
        occupied, gap = cells.around(people)
        free = np.flatnonzero(cells.seen & (gap > _FREE_FROM))
        near = gap[free] < _NEAR
        chance = 1 / np.where(near, near.sum(), (~near).sum())
        free = rng.choice(free, min(negatives_per_frame, len(free)), False, chance / chance.sum())
        chosen += [(frame, Kind.POSITIVE, occupied), (frame, Kind.EASY, free)]
    return cells.examples(chosen)


def hard_cells(cells: Cells, labels: Labels, rng: Generator) -> Examples:
    """Free cells on one person's line of sight, and the ghosts where two people's lines cross."""
    chosen = []
    for frame, people in labels.items():
        occupied, gap = cells.around(people)
        if not len(occupied):
            continue
        shows = np.zeros((len(gap), len(occupied)), bool)
        for boxes in cells.boxes.swapaxes(0, 1):
            overlap = np.nan_to_num(box_iou(boxes, boxes[occupied]))
            shows[np.arange(len(gap)), overlap.argmax(axis=1)] |= overlap.max(axis=1) > _ON_A_PERSON
        shown = shows.sum(axis=1) * (gap > _FREE_FROM)
        for kind, is_of_kind in ((Kind.SHIFTED, shown == 1), (Kind.MIXED, shown > 1)):
            drawn = rng.permutation(np.flatnonzero(is_of_kind))
            chosen.append((frame, kind, drawn[: _HARD_CELLS[kind] * len(occupied)]))
    return cells.examples(chosen)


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
