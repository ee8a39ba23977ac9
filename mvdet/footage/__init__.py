"""Pictures from several cameras, paired by time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Protocol

import numpy as np

from mvdet.detections import Array
from mvdet.geometry.camera import Size

_LOST_FRAME = 1.5
"""Times the usual gap, from which a frame is missing in it."""
_RATE_FRAMES = 10_000
"""Enough to tell 29.97 from 30."""


@dataclass(frozen=True)
class Shot:
    """One moment, with a picture per camera; None where a camera has none."""

    number: int
    time: float | None
    images: Sequence[Array | None]
    own_numbers: Sequence[int] = ()
    """Each picture's number in its own camera, which an offset or another rate makes differ."""
    date: datetime | None = None
    """The date and the time of day, where they are known."""
    faults: Mapping[str, str] = field(default_factory=dict)
    """What is wrong with each camera whose picture has been taken out, by its name."""

    def own_number(self, view: int) -> int:
        return self.own_numbers[view] if self.own_numbers else self.number


class Source(Protocol):
    """One camera's recording."""

    size: Size
    numbers: Array
    """Rising frame numbers."""
    times: Array | None
    """Seconds from the first frame, if the recording has a clock."""
    start: datetime | None
    """When the first frame was taken, if that is known."""

    @property
    def files(self) -> Sequence[Path]:
        """Its videos; or its first image and its folder."""

    def read(self, index: int) -> Array:
        """The picture at `index` into `numbers`."""


class Footage(Protocol):
    live: bool
    fps: float | None
    """Frame numbers per second, if known."""
    start: datetime | None
    """The date and the time of day at time 0, if known."""

    def select(self, start: int = 0, stop: int | None = None, step: int = 1) -> Iterable[int]:
        """Every `step`th frame number from `start` up to, but without, `stop`."""

    def shots(self, numbers: Iterable[int]) -> Iterator[Shot]:
        """Decode ahead of the consumer. Frames that no camera has are reported and left out."""

    def close(self) -> None:
        """Stop receiving, if it is live."""


def frame_rate(times: Array | None) -> float | None:
    """The mean, since some containers round to milliseconds; but without gaps of lost frames."""
    if times is None or len(times) < 2:
        return None
    gaps = np.diff(times[:_RATE_FRAMES])
    return 1 / max(float(gaps[gaps <= _LOST_FRAME * np.median(gaps)].mean()), 1e-6)


def date_at(start: datetime | None, seconds: float | None) -> datetime | None:
    return (
        None if start is None or seconds is None else start + timedelta(seconds=round(seconds, 3))
    )
