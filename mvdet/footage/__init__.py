"""Pictures from several cameras, paired by time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from mvdet.detections import Array
from mvdet.geometry.camera import Size


@dataclass(frozen=True)
class Shot:
    """One moment, with a picture per camera; None where a camera has none."""

    number: int
    time: float | None
    images: Sequence[Array | None]
    own_numbers: Sequence[int] = ()
    """Each picture's number in its own camera, which an offset or another rate makes differ."""

    def own_number(self, view: int) -> int:
        return self.own_numbers[view] if self.own_numbers else self.number


class Source(Protocol):
    """One camera's recording."""

    size: Size
    numbers: Array
    """Rising frame numbers."""
    times: Array | None
    """Seconds from the first frame, if the recording has a clock."""

    def read(self, index: int) -> Array:
        """The picture at `index` into `numbers`."""


class Footage(Protocol):
    live: bool
    fps: float | None
    """Frame numbers per second, if known."""

    def select(self, start: int = 0, stop: int | None = None, step: int = 1) -> Iterable[int]:
        """Every `step`th frame number from `start` up to, but without, `stop`."""

    def shots(self, numbers: Iterable[int]) -> Iterator[Shot]:
        """Decode ahead of the consumer. Frames that no camera has are reported and left out."""
