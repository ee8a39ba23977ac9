"""Sparse examples: single cells or boxes, each marked occupied or free."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np

from mvdet.detections import Array, Boxes
from mvdet.geometry.polygons import box_iou

LEAST_VISIBLE = 0.65
"""The share of a person that must show for them to count, as in Caltech's Reasonable subset."""


class Kind(IntEnum):
    POSITIVE = 0
    EASY = 1
    """A free cell."""
    SHIFTED = 2
    """A person, in some views; in the others the box is off them."""
    MIXED = 3
    """Different people in different views."""


@dataclass(frozen=True, eq=False)
class Examples:
    """N examples in V views. Monocular examples are the case of one view."""

    read: Callable[[int, int], Array]
    """Takes a view's index and a frame number, and gives the picture."""
    frames: Array
    """(N, V): each view may name another frame."""
    boxes: Array
    """(N, V, 4), NaN where the view cannot see the cell."""
    kind: Array
    shows_person: Array | None = None
    """(N, V), where a data set says it for each view."""

    @classmethod
    def in_pictures(cls, pictures: Sequence[Array], index: Array | int, boxes: Array) -> Self:
        """(N, 4) boxes in one view, each in the picture of its `index`."""
        frames = np.broadcast_to(index, len(boxes))[:, None]
        kind = np.full(len(boxes), Kind.EASY)
        return cls(lambda _, frame: pictures[frame], frames, boxes[:, None], kind)

    def __len__(self) -> int:
        return len(self.kind)

    def __getitem__(self, index: Any) -> Self:
        shows = None if self.shows_person is None else self.shows_person[index]
        return type(self)(self.read, self.frames[index], self.boxes[index], self.kind[index], shows)

    @property
    def positive(self) -> Array:
        return self.kind == Kind.POSITIVE

    @property
    def visible(self) -> Array:
        return np.isfinite(self.boxes[..., 0])

    def views(self, order: Sequence[int]) -> Self:
        """The same examples with their views in another order."""
        frames = self.frames[:, order]
        boxes = self.boxes[:, order]
        return type(self)(
            lambda view, frame: self.read(order[view], frame), frames, boxes, self.kind
        )

    def joined(self, others: Sequence[Self]) -> Self:
        parts = [self, *others]
        frames, boxes, kind = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("frames", "boxes", "kind")
        )
        return replace(self, frames=frames, boxes=boxes, kind=kind, shows_person=None)

    def within(self, frames: Callable[[Array], Array]) -> Self:
        """Those whose every view is in the frames that the test accepts, so that none leaks."""
        return self[(frames(self.frames) | ~self.visible).all(axis=1)]

    def census(self) -> dict[str, int]:
        return {kind.name.lower(): int((self.kind == kind).sum()) for kind in Kind}


class Truth(NamedTuple):
    """One image's (N, 4) boxes that count, and (M, 4) regions in which nothing does."""

    people: Array
    ignore: Array

    def overlaps(self, boxes: Array) -> Array:
        """The IoU of each of (N, 4) boxes with the person whom it overlaps most."""
        return box_iou(boxes, self.people).max(axis=1, initial=0)


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Single images with boxes, for the monocular stage. Frame numbers rise with time."""

    read: Callable[[int, int], Array]
    """As `Examples.read`, with view 0."""
    training: dict[int, Truth]
    test: dict[int, Truth]
    proposals: Callable[[int], Boxes] | None = None
    standardise: Callable[[Boxes], Boxes] = lambda boxes: boxes
    """What the benchmark does to detections before it scores them."""
