"""The record that every reader yields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from mvdet.detections import Array, BoxLabels, Labels
from mvdet.errors import InputError
from mvdet.examples import Examples
from mvdet.footage import Footage
from mvdet.geometry.coverage import check_coverage, check_heights
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.grid import FloorMask, Grid
from mvdet.geometry.rig import Rig


@dataclass(frozen=True, eq=False)
class Site:
    """Cameras and the floor that they watch. Making one runs the cheap checks on the rig."""

    rig: Rig
    grid: Grid
    floor: FloorMask | None = None
    """The part of the grid that counts, where that is not all of it."""
    cell_boxes: Array | None = None
    """(cells, V, 4): a data set's own rectangles for the cells of `grid`."""

    def __post_init__(self) -> None:
        check_heights(self.rig)
        check_coverage(self.rig, self.grid)

    def contains(self, xy: Array) -> Array:
        inside = self.grid.contains(xy)
        return inside if self.floor is None else inside & self.floor.contains(xy)

    def regrid(self, cell: float | None) -> Grid:
        return replace(self.grid, cell=cell or self.grid.cell)

    def cylinders(self, grid: Grid) -> Cylinders:
        if self.cell_boxes is not None and grid == self.grid:
            return Cylinders.from_boxes(self.cell_boxes)
        return Cylinders.project(self.rig, grid.centres)

    def places(self) -> Array:
        """A few thousand positions spread over the floor that counts."""
        xy = self.grid.coarse().centres
        return xy[self.contains(xy)]


@dataclass(frozen=True, eq=False)
class Scene:
    """A site with its footage. Labels are read only when something asks for them."""

    name: str
    site: Site
    footage: Footage
    read_labels: Callable[[], Labels] | None = None
    read_boxes: Callable[[], dict[str, BoxLabels]] | None = None
    """Boxes by camera name."""
    examples: Examples | None = None
    """A data set's own sparse training examples."""
    test_frames: range | None = None
    """The frame numbers that are never trained on."""
    unscored: tuple[range, ...] = ()
    """Frame numbers that are not scored, since the model at hand was trained on them."""
    zones: dict[str, Array] = field(default_factory=dict)
    lines: dict[str, Array] = field(default_factory=dict)
    files: Sequence[Path] = ()
    """Those that describe it, beside its footage."""

    @property
    def rig(self) -> Rig:
        return self.site.rig

    @cached_property
    def labels(self) -> Labels:
        if self.read_labels is None:
            raise InputError(f"{self.name} has no labels; `mvdet adapt` trains without them")
        labels = self.read_labels()
        xy = np.concatenate([np.empty((0, 2)), *(people.xy for people in labels.values())])
        if not labels:
            raise InputError(f"{self.name}: the labels hold no frame")
        if len(xy) and self.site.grid.contains(xy).mean() < 0.25:
            raise InputError(
                f"{self.name}: most labels lie outside the area, such as "
                f"{xy[~self.site.grid.contains(xy)][0].tolist()}. They must be in metres"
            )
        return labels

    @cached_property
    def boxes(self) -> dict[str, BoxLabels]:
        return self.read_boxes() if self.read_boxes else {}

    def is_test(self, frame: int) -> bool:
        """With no split, every frame is there to be scored."""
        return self.test_frames is None or frame in self.test_frames

    def is_scored(self, frame: int) -> bool:
        return self.is_test(frame) and not any(frame in span for span in self.unscored)

    def scored(self, frames: Array) -> Array:
        return np.vectorize(self.is_scored, otypes=[bool])(frames.astype(object))

    def held_out(self, frames: Array) -> Array:
        return np.vectorize(self.is_test, otypes=[bool])(frames.astype(object))


def from_frame(first: int) -> range:
    return range(first, 2**63 - 1)


def boxes_by_camera(rig: Rig, people: Labels) -> dict[str, BoxLabels]:
    """Each camera's boxes, clipped to its image, from the frames whose people have them."""
    boxed = {
        n: replace(p, boxes=rig.clip(p.boxes)) for n, p in people.items() if p.boxes is not None
    }
    return {
        name: {frame: found.in_view(view) for frame, found in boxed.items()}
        for view, name in enumerate(rig.names)
        if boxed
    }
