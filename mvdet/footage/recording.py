"""Recorded footage: which picture of each camera belongs to each frame number."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import tee

import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.footage import Footage, Shot, Source
from mvdet.geometry.camera import same_shape, size_of
from mvdet.parallel import map_ahead

log = logging.getLogger(__name__)

_REPORTS = 5
"""Lost frames that are named, per camera, before the rest are only counted."""


class Recording:
    """The first camera numbers the frames; the others give their picture nearest in time."""

    live = False

    def __init__(
        self,
        sources: dict[str, Source],
        offsets: Sequence[float] = (),
        fps: float | None = None,
    ) -> None:
        self.names, self.sources = list(sources), list(sources.values())
        offsets = offsets or [0.0] * len(sources)
        rates = [_rate(source) for source in self.sources]
        fps = fps or next(filter(None, rates), None)
        if fps is None and any(offsets):
            raise InputError("an `offset` is in seconds, so image folders need `fps` as well")
        self.fps = rates[0] or fps
        self._clocks = [
            offset + (source.numbers / (fps or 1) if source.times is None else source.times)
            for source, offset in zip(self.sources, offsets, strict=True)
        ]
        self._tolerances = [0.5001 / (rate or fps or 1) for rate in rates]
        self.numbers, self._times = self.sources[0].numbers, self._clocks[0]
        if self.sources[0].times is None:
            # A picture lost from the first folder must not take the other cameras' with it.
            alike = zip(self.sources, offsets, strict=True)
            found = [s.numbers for s, offset in alike if s.times is None and offset == offsets[0]]
            self.numbers = np.unique(np.concatenate(found))
            self._times = offsets[0] + self.numbers / (fps or 1)
        for view, name in enumerate(self.names):
            if (self._nearest(view, self._clocks[0]) < 0).all():
                raise InputError(
                    f"camera '{name}' has no frame at the same time as '{self.names[0]}'. "
                    "Check the numbers in the file names, `fps` and `offset`"
                )

    def _nearest(self, view: int, times: Array) -> Array:
        clock = self._clocks[view]
        after = np.minimum(np.searchsorted(clock, times), len(clock) - 1)
        before = np.maximum(after - 1, 0)
        index = np.where(times - clock[before] <= clock[after] - times, before, after)
        tolerance = self._tolerances[view]
        if self.sources[view].times is not None:
            tolerance *= 1.5  # The time stamps of videos jitter.
        return np.where(np.abs(clock[index] - times) <= tolerance, index, -1)

    def _row(self, number: int) -> int | None:
        row = int(np.searchsorted(self.numbers, number))
        return row if row < len(self.numbers) and self.numbers[row] == number else None

    def __contains__(self, number: int) -> bool:
        return self._row(number) is not None

    def time(self, number: int) -> float | None:
        row = self._row(number)
        return None if row is None or self.fps is None else float(self._times[row])

    def select(self, start: int = 0, stop: int | None = None, step: int = 1) -> Array:
        low, high = np.searchsorted(self.numbers, [start, 2**63 - 1 if stop is None else stop])
        return self.numbers[low:high:step]

    def _index(self, view: int, number: int) -> int:
        row = self._row(number)
        return -1 if row is None else int(self._nearest(view, self._times[row]))

    def own_numbers(self, view: int, numbers: Array) -> Array:
        """Each frame's number in one camera's own count; -1 where that camera has no picture."""
        rows = np.searchsorted(self.numbers, numbers).clip(max=len(self.numbers) - 1)
        index = self._nearest(view, self._times[rows])
        present = (index >= 0) & (self.numbers[rows] == numbers)
        return np.where(present, self.sources[view].numbers[index], -1)

    def read(self, view: int, number: int) -> Array:
        index = self._index(view, number)
        if index < 0:
            raise InputError("it has no picture for that time")
        source = self.sources[view]
        image = source.read(index)
        if not same_shape(size_of(image), source.size):
            raise InputError(f"the picture has another shape than the first, {source.size}")
        return image

    def shots(self, numbers: Iterable[int]) -> Iterator[Shot]:
        def load(view: int, number: int) -> Array | InputError:
            try:
                return self.read(view, number)
            except InputError as error:
                return error

        lost: Counter[str] = Counter()
        wanted, *copies = tee(map(int, numbers), len(self.sources) + 1)
        with ExitStack() as stack:
            # A thread per camera keeps each video decoding in order.
            views = [
                stack.enter_context(closing(map_ahead(partial(load, view), copy, ahead=1)))
                for view, copy in enumerate(copies)
            ]
            for number, *results in zip(wanted, *views, strict=True):
                for name, result in zip(self.names, results, strict=True):
                    if isinstance(result, InputError):
                        lost[name] += 1
                        if lost[name] <= _REPORTS:
                            log.warning("frame %d lacks camera '%s': %s", number, name, result)
                images = [None if isinstance(result, InputError) else result for result in results]
                if any(image is not None for image in images):
                    own = [
                        int(s.numbers[self._index(v, number)]) for v, s in enumerate(self.sources)
                    ]
                    yield Shot(number, self.time(number), images, own)
        for name, count in lost.items():
            if count > _REPORTS:
                log.warning("camera '%s' was lacking in %d frames in all", name, count)


def _rate(source: Source) -> float | None:
    if source.times is None or len(source.times) < 2:
        return None
    # The mean, since some containers round to milliseconds; but without the gaps of lost frames.
    gaps = np.diff(source.times[:10_000])
    return 1 / max(float(gaps[gaps <= 1.5 * np.median(gaps)].mean()), 1e-6)


def mot_first_frame(footage: Footage, view: int = 0) -> int:
    """The frame that MOT files call 1: frame 0, or 1 in a folder that is numbered from 1."""
    return int(isinstance(footage, Recording) and footage.sources[view].numbers[0] == 1)


def recorded(footage: Footage, job: str) -> Recording:
    if not isinstance(footage, Recording):
        raise InputError(
            f"{job} needs recorded footage, not live streams; record them to files first"
        )
    return footage
