"""The record that every reader yields."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from mvdet.detections import Array, BoxLabels, Labels
from mvdet.errors import InputError
from mvdet.footage import Footage
from mvdet.geometry.rig import Rig
from mvdet.scene.examples import Examples
from mvdet.scene.file import SceneReader
from mvdet.scene.plan import PlanImage
from mvdet.scene.schema import AlertEntry
from mvdet.scene.site import Site

ROUGH_SCALE = "Lengths may be 20% off: their scale comes from people's height."
_FEWEST_INSIDE = 0.25
"""The share of labels in the area, below which they are in another unit."""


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
    plan: PlanImage | None = None
    files: Sequence[Path] = ()
    """Those that describe it, beside its footage."""
    source: Mapping[str, Any] = field(default_factory=dict)
    """The `data` settings that open it again, where there are any."""
    reader: SceneReader | None = field(default=None, repr=False)
    """Of a scene file, or a dict of its keys."""

    @classmethod
    def load(
        cls,
        source: str | os.PathLike[str] | Mapping[str, Any],
        labels: str | os.PathLike[str] | None = None,
    ) -> Self:
        """From a scene file, or a dict of the same keys with paths from the current folder.

        `labels` stands in for the scene's own. Cameras need no `frames` if their calibrations have
        a size: a `Pipeline` then takes the caller's pictures.
        """
        return cls.read_by(SceneReader(source, labels))

    @classmethod
    def read_by(cls, reader: SceneReader) -> Self:
        return cls._of(reader, *reader.open())

    def reread_by(self, reader: SceneReader) -> Self:
        """The same footage, which is not opened again, under other keys."""
        return self._of(reader, self.footage, reader.site_for([c.size for c in self.site.cameras]))

    @classmethod
    def _of(cls, reader: SceneReader, footage: Footage, site: Site) -> Self:
        first_test = reader.content.test_from
        return cls(
            reader.name,
            site,
            footage,
            reader.labels_reader(),
            lambda: reader.boxes(footage),
            test_frames=None if first_test is None else from_frame(first_test),
            zones=reader.zones,
            lines=reader.lines,
            plan=reader.plan(),
            files=reader.files(),
            source=reader.source,
            reader=reader,
        )

    def with_footage(self, footage: Footage) -> Self:
        """The same cameras, paired anew. Box labels go by each camera's own frames."""
        reader = self.reader
        if reader and any(entry.boxes for entry in reader.content.cameras):
            return replace(self, footage=footage, read_boxes=lambda: reader.boxes(footage))
        return replace(self, footage=footage)

    @property
    def rig(self) -> Rig:
        return self.site.rig

    @property
    def directions(self) -> dict[str, tuple[str, str]]:
        """For each line, what a crossing to its left and to its right is called."""
        entries = self.reader.content.lines if self.reader else {}
        named = {name: (line.left, line.right) for name, line in entries.items()}
        return {name: named.get(name, ("left", "right")) for name in self.lines}

    @property
    def alerts(self) -> dict[str, AlertEntry]:
        return self.reader.content.alerts if self.reader else {}

    @property
    def uncertainty(self) -> dict[str, float]:
        """Metres on the floor, by camera, as `calibrate` found them."""
        cameras = self.reader.content.cameras if self.reader else []
        return {entry.name: entry.uncertainty for entry in cameras if entry.uncertainty is not None}

    @property
    def caveat(self) -> str | None:
        """What every report on it must say."""
        return ROUGH_SCALE if self.reader and self.reader.content.scale_from else None

    @cached_property
    def labels(self) -> Labels:
        if self.read_labels is None:
            raise InputError(f"{self.name} has no labels; `mvdet adapt` trains without them")
        labels = self.read_labels()
        xy = np.concatenate([np.empty((0, 2)), *(people.xy for people in labels.values())])
        if not labels:
            raise InputError(f"{self.name}: the labels hold no frame")
        if len(xy) and self.site.grid.contains(xy).mean() < _FEWEST_INSIDE:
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
