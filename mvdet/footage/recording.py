"""Recorded footage: which picture of each camera belongs to each frame number."""

import copy
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from datetime import datetime
from functools import partial
from itertools import tee
from typing import NamedTuple, Self

import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.footage import Footage, Shot, Source, date_at, frame_rate
from mvdet.footage.absent import NoFootage
from mvdet.footage.folder import ImageFolder
from mvdet.footage.selection import nearest
from mvdet.geometry.camera import Size, same_shape, size_of
from mvdet.runtime.threads import map_ahead

log = logging.getLogger(__name__)

_REPORTS = 5
"""Lost frames that are named, per camera, before the rest are only counted."""
_OUTAGE = 1.0
"""Seconds without a picture from the first camera that are more than a few lost frames."""
_FARTHEST = 1.0
"""Seconds. However slow a camera is, a picture this far from a moment does not show it."""
_OUTAGE_FRAMES = 5
"""An outage also lasts this many of the usual gaps, for cameras that are slow anyway."""
_CLEAR = 0.75
"""Frame intervals from the first camera's pictures, from which a moment is one of its own."""
_JITTER = 1.5
"""The factor by which time stamps, which jitter, may miss half a frame interval."""


class Retiming(NamedTuple):
    """A picture that was at the time t is at `offset + rate * t`."""

    offset: float
    rate: float


class Recording:
    """The first camera numbers the frames; the others give their picture nearest in time.

    Where it has no picture and another has, the count goes on at its rate.
    """

    live = False
    is_retimed = False

    def __init__(
        self,
        sources: dict[str, Source],
        offsets: Sequence[float] = (),
        fps: float | None = None,
        rates: Sequence[float | None] = (),
        start: datetime | None = None,
    ) -> None:
        """`fps` serves the cameras that have neither a clock nor one of the `rates`.

        `start` is the date and time at which the footage begins, in place of what its names say.
        """
        self.names = list(sources)
        self.sources = list(sources.values())
        stated = zip(self.sources, rates or [None] * len(sources), strict=True)
        own_rates = [frame_rate(source.times) or rate for source, rate in stated]
        fps = fps or next(filter(None, own_rates), None)
        if fps is None and any(offsets):
            raise InputError("an `offset` is in seconds, so image folders need `fps` as well")
        self.fps = own_rates[0] or fps
        self.start, delays = _common_start(self.sources, start)
        self.offsets = np.add(offsets or 0.0, delays).tolist()
        self.rates = [rate or fps or 1 for rate in own_rates]
        self.clocks = [
            offset + (source.numbers / rate if source.times is None else source.times)
            for source, offset, rate in zip(self.sources, self.offsets, self.rates, strict=True)
        ]
        """The time of each camera's pictures."""
        self._check_overlap()
        is_counted = self.sources[0].times is None
        self.numbers, self._times = self._by_numbers() if is_counted else self._by_clock()

    def close(self) -> None:
        pass

    def retimed(self, changes: Mapping[int, Retiming]) -> Self:
        """With other clocks for these views. The frames keep their numbers and their times."""
        changed = copy.copy(self)
        changed.is_retimed = True
        changed.clocks = list(self.clocks)
        for view, (offset, rate) in changes.items():
            changed.clocks[view] = offset + rate * self.clocks[view]
        return changed

    def reduced(self, halvings: Callable[[int, Size], int]) -> Self:
        """For a reader that would halve a view of some size so often. JPEGs then come halved."""
        changed = copy.copy(self)
        changed.sources = list(self.sources)
        for view, source in enumerate(self.sources):
            if isinstance(source, ImageFolder):
                changed.sources[view] = source.reduced(halvings(view, source.size))
        return changed

    def _check_overlap(self) -> None:
        views = range(len(self.names))
        for view in [*views[1:], 0] if len(views) > 1 else ():
            others = (self.clocks[other] for other in views if other != view)
            if not any((self._nearest(view, clock) >= 0).any() for clock in others):
                raise InputError(
                    f"camera '{self.names[view]}' has no frame at the same time as any other. "
                    "Check the numbers or times in the file names, `fps` and `offset`"
                )

    def _by_numbers(self) -> tuple[Array, Array]:
        """The frames' numbers and times, when the first camera's pictures carry numbers."""
        offset = self.offsets[0]
        rate = self.rates[0]
        # A picture lost from the first folder must not take the other cameras' with it.
        alike = [
            source.numbers
            for view, source in enumerate(self.sources)
            if source.times is None and (self.offsets[view], self.rates[view]) == (offset, rate)
        ]
        numbers = np.unique(np.concatenate(alike))
        if len(alike) < len(self.sources):
            added = np.rint((self._missed(offset + numbers / rate) - offset) * rate).astype(int)
            numbers = np.union1d(numbers, added[added >= 0])
        return numbers, offset + numbers / rate

    def _by_clock(self) -> tuple[Array, Array]:
        own = self.clocks[0]
        added = self._missed(own)
        if self.sources[0].start is None:
            # Labels count from a lone video's first frame, so none can come before it.
            if len(added) and own[0] - added[0] > _OUTAGE:
                log.warning(
                    "frame 0 is the first of camera '%s', which begins %.0f s after another. "
                    "To start earlier, list that one first",
                    *(self.names[0], own[0] - added[0]),
                )
            added = added[added > own[0]]
        times = np.sort(np.concatenate([own, added]))
        return np.arange(len(times)), times

    def _missed(self, own: Array) -> Array:
        """Times at the first camera's rate at which only others have a picture."""
        interval = 1 / self.rates[0]
        usual = float(np.median(np.diff(own))) if len(own) > 1 else interval
        # In undated footage, a few lost frames are no reason to shift the numbers of the rest.
        shortest = 0 if self.sources[0].start else max(_OUTAGE, _OUTAGE_FRAMES * usual)
        edges = np.concatenate([[-np.inf], own, [np.inf]])
        found = [np.empty(0)]
        for view, clock in enumerate(self.clocks[1:], 1):
            after = np.searchsorted(own, clock) + 1
            before = edges[after - 1]
            following = edges[after]
            anchor = np.where(after > 1, before, following)
            ticks = anchor + np.rint((clock - anchor) / interval) * interval
            clear = np.minimum(
                np.minimum(clock, ticks) - before, following - np.maximum(clock, ticks)
            )
            ticks = ticks[(clear > _CLEAR * interval) & (following - before > shortest)]
            found.append(ticks[self._nearest(view, ticks) >= 0])
        return np.unique(np.concatenate(found))

    def _nearest(self, view: int, times: Array) -> Array:
        clock = self.clocks[view]
        index = nearest(clock, times)
        tolerance = 0.5001 / self.rates[view]
        if self.sources[view].times is not None:
            tolerance = min(_JITTER * tolerance, _FARTHEST)
        return np.where(np.abs(clock[index] - times) <= tolerance, index, -1)

    def _row(self, number: int) -> int | None:
        row = int(np.searchsorted(self.numbers, number))
        return row if row < len(self.numbers) and self.numbers[row] == number else None

    def __contains__(self, number: int) -> bool:
        return self._row(number) is not None

    def time(self, number: int) -> float | None:
        row = self._row(number)
        return None if row is None or self.fps is None else float(self._times[row])

    def times(self, numbers: Array) -> Array:
        """Of those that it has."""
        return self._times[np.isin(self.numbers, numbers)]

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
                stack.enter_context(closing(map_ahead(partial(load, view), own, ahead=1)))
                for view, own in enumerate(copies)
            ]
            for number, *results in zip(wanted, *views, strict=True):
                for name, result in zip(self.names, results, strict=True):
                    if isinstance(result, InputError):
                        lost[name] += 1
                        if lost[name] <= _REPORTS:
                            log.warning("frame %d lacks camera '%s': %s", number, name, result)
                images = [None if isinstance(result, InputError) else result for result in results]
                if any(image is not None for image in images):
                    taken = [
                        int(s.numbers[self._index(v, number)]) for v, s in enumerate(self.sources)
                    ]
                    time = self.time(number)
                    yield Shot(number, time, images, taken, date_at(self.start, time))
        for name, count in lost.items():
            if count > _REPORTS:
                log.warning("camera '%s' was lacking in %d frames in all", name, count)


def _common_start(
    sources: Sequence[Source], stated: datetime | None
) -> tuple[datetime | None, list[float]]:
    """When the earliest dated camera begins, and by how many seconds each camera is later."""
    dates = [source.start for source in sources]
    known = [date for date in dates if date]
    if not known:
        return stated, [0.0] * len(sources)
    if len({date.tzinfo is None for date in known}) > 1:
        if stated is None or stated.tzinfo is None:
            raise InputError(
                "some cameras' files are named in local time, and some in a stated zone or in "
                "seconds since 1970. Add `start_time`, with its zone"
            )
        dates = [date and date.replace(tzinfo=date.tzinfo or stated.tzinfo) for date in dates]
    earliest = min(date for date in dates if date)
    return stated or earliest, [(date - earliest).total_seconds() if date else 0 for date in dates]


def mot_first_frame(footage: Footage, view: int = 0) -> int:
    """The frame that MOT files call 1: frame 0, or 1 in a folder that is numbered from 1."""
    return int(isinstance(footage, Recording) and footage.sources[view].numbers[0] == 1)


def recorded(footage: Footage, job: str) -> Recording:
    if isinstance(footage, NoFootage):
        footage.refuse()
    if not isinstance(footage, Recording):
        raise InputError(f"{job} needs recorded footage that labels refer to, not live streams")
    return footage
