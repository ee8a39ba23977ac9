"""What the steps hand to each other.

Times are seconds from the middle of the footage, or frames if it has no rate. Lengths are in units
that make the usual person PRIOR_HEIGHT tall, until `world` turns them into the user's metres.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from mvdet.detections import Array, Rows
from mvdet.geometry.camera import Camera


@dataclass(frozen=True)
class Clock:
    """From the time that the scene gives a camera's picture, to the time that the rig shares."""

    offset: float = 0.0
    drift: float = 0.0
    """Seconds per second."""

    def __call__(self, own: Array) -> Array:
        return own + self.offset + self.drift * own

    def own(self, shared: Array) -> Array:
        return (shared - self.offset) / (1 + self.drift)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.offset + other.offset, self.drift + other.drift)

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.offset - other.offset, self.drift - other.drift)


@dataclass(frozen=True)
class Seen(Rows):
    """One camera's boxes, from all the looks of a sample."""

    look: Array
    time: Array
    """Of the box's picture, by the camera's own clock."""
    xyxy: Array
    is_hidden: Array
    """Whether someone nearer hides the feet."""


@dataclass(frozen=True)
class Sample:
    """Moments of two looks each, a step apart. Moment m has the looks 2m and 2m + 1."""

    times: Array
    """(looks,) on the shared clock. NaN for a second look that the footage is too sparse for."""
    seen: Mapping[int, Seen]
    """By view."""

    def only(self, moments: Array) -> Self:
        """With the boxes of the moments that this mask marks."""
        return replace(self, seen={v: s[moments[s.look // 2]] for v, s in self.seen.items()})


@dataclass(frozen=True)
class Known:
    """What the scene says about one camera before any person is seen."""

    blank: Camera
    """Its name, its size and its ignored polygons; and its lens, if it `has_lens`."""
    given: Camera | None = None
    """Its whole calibration."""
    has_lens: bool = False
    height: float | None = None
    points: Array = field(default_factory=lambda: np.empty((0, 4)))
    """Rows of u, v, x, y: pixels, and their places on the floor."""


@dataclass(frozen=True)
class Estimate:
    """The cameras that have been placed, by view."""

    cameras: Mapping[int, Camera] = field(default_factory=dict)
    clocks: Mapping[int, Clock] = field(default_factory=dict)
    scale: float = 1.0
    """Units in one of the user's metres."""

    def placing(self, view: int, camera: Camera, clock: Clock) -> Self:
        cameras = {**self.cameras, view: camera}
        return replace(self, cameras=cameras, clocks={**self.clocks, view: clock})

    def of(self, views: list[int]) -> Self:
        cameras = {view: self.cameras[view] for view in views}
        return replace(self, cameras=cameras, clocks={view: self.clocks[view] for view in views})

    def __or__(self, newer: Self) -> Self:
        cameras = {**self.cameras, **newer.cameras}
        return type(self)(cameras, {**self.clocks, **newer.clocks}, newer.scale)
