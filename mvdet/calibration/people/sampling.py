"""Which pictures to look at. The 2D detector is slow, so each is asked for only when needed."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from scipy.spatial import KDTree

from mvdet.calibration.people.records import Clock, Sample, Seen
from mvdet.detections import Array
from mvdet.footage.selection import nearest, spread
from mvdet.fusion.equations import hidden_feet
from mvdet.geometry.polygons import box_feet

_STEP = 0.4
"""Seconds between a moment's looks: a walker moves clearly, but less than people stand apart."""
_STEP_RANGE = (0.2, 1.01)
"""What sparse footage may have in its place."""
_SPACING = 0.5
"""Seconds between the looks of a stretch, in which a walker moves by more than a body's width."""
_NEAR = 0.26
"""Seconds by which a picture may miss its look. The walkers' velocities make up for that."""
_AS_GOOD = 0.1
"""Seconds within which a picture that has its boxes already is preferred to a nearer one."""
_CANDIDATES = 4096
"""Moments that are spread over the footage, to choose from."""
_BATCH = 8
"""Moments that are chosen together, and read in their order, since videos seek slowly backwards."""
_GOLDEN = (5**0.5 - 1) / 2
"""Its multiples fall evenly over the footage, however many are taken."""
_SAME_BOX = 0.08
"""The share of its height by which a detector's box of a still figure varies."""
_FIXTURE = 0.15
_FEWEST_REPEATS = 6
"""The share of the looks, and their number, from which one box is a poster, or someone who sits."""


class Detector(Protocol):
    def __call__(self, view: int, picture: int) -> Array:
        """(N, 4) boxes in a camera's picture, by its index."""

    def is_spent(self) -> bool:
        """Whether it has run as often as the user allows."""


class Sampler:
    def __init__(
        self,
        clocks: Sequence[Array],
        frames: Array,
        detector: Detector,
        has_rate: bool,
        live_interval: float | None = None,
    ) -> None:
        """`clocks` are the times of each camera's pictures, and `frames` those to choose from.

        `live_interval` is that of the frames of streams, of which these pictures are only some.
        """
        self.live_interval = live_interval
        self.middle = float(frames[0] + frames[-1]) / 2
        self.clocks = [clock - self.middle for clock in clocks]
        self.frames = frames - self.middle
        self.has_rate = has_rate
        gap = float(np.median(np.diff(frames))) if len(frames) > 1 else 1.0
        self.spacing = max(_SPACING, gap)
        """Of the looks of a stretch."""
        self.moments = np.empty((0, 2))
        """The times of the two looks of each that has been chosen."""
        self._detector = detector
        self._found: list[dict[int, Array]] = [{} for _ in clocks]
        self._waiting = self._candidates()

    def _candidates(self) -> Array:
        frames = self.frames
        first = frames[spread(range(len(frames)), _CANDIDATES)]
        second = frames[nearest(frames, first + _STEP)]
        following = frames[np.minimum(np.searchsorted(frames, first) + 1, len(frames) - 1)]
        second = np.maximum(second, following)
        is_step = (second - first >= _STEP_RANGE[0]) & (second - first <= _STEP_RANGE[1])
        moments = []
        taken = -np.inf
        for pair in np.column_stack([first, np.where(is_step & self.has_rate, second, np.nan)]):
            if pair[0] > taken:
                moments.append(pair)
                taken = np.nanmax(pair)
        return np.array(moments)[np.argsort(np.argsort(np.arange(len(moments)) * _GOLDEN % 1))]

    def grow(self, count: int, clocks: Mapping[int, Clock]) -> bool:
        """Choose moments that show someone, up to `count` in all. False if none was left."""
        before = len(self.moments)
        while len(self.moments) < count and len(self._waiting) and not self._detector.is_spent():
            batch, self._waiting = np.split(self._waiting, [min(_BATCH, count - len(self.moments))])
            people = sum(
                np.array([len(boxes) for _, boxes in self._look(view, batch[:, 0], clock)])
                for view, clock in clocks.items()
            )
            self.moments = np.vstack([self.moments, batch[np.flatnonzero(people)]])
        return len(self.moments) > before

    def sample(self, clocks: Mapping[int, Clock]) -> Sample:
        """Of the chosen moments. A camera that shows nobody gets no second look."""
        seen = {}
        for view, clock in clocks.items():
            first = self._look(view, self.moments[:, 0], clock)
            shows_anyone = [len(boxes) > 0 for _, boxes in first]
            second = self._look(view, np.where(shows_anyone, self.moments[:, 1], np.nan), clock)
            seen[view] = _seen([look for pair in zip(first, second, strict=True) for look in pair])
        return Sample(self.moments.ravel(), seen)

    def busiest_stretch(self, sightings: Array, looks: int) -> Array:
        """Evenly spaced times, about the most of these."""
        first, last = self.frames[[0, -1]]
        looks = min(looks, int((last - first) / self.spacing) + 1)
        length = (looks - 1) * self.spacing
        middles = np.sort(sightings)
        ends = np.searchsorted(middles, [middles - length / 2, middles + length / 2])
        start = np.clip(middles[np.argmax(ends[1] - ends[0])] - length / 2, first, last - length)
        return np.asarray(
            first + self.spacing * ((start - first) // self.spacing + np.arange(looks))
        )

    def along(self, times: Array, clocks: Mapping[int, Clock]) -> Sample:
        """Of a stretch, whose looks are paired as they come, if they are a step apart."""
        if self.has_rate and self.spacing <= _STEP_RANGE[1]:
            times = times[: len(times) // 2 * 2]
        else:
            times = np.column_stack([times, np.full(len(times), np.nan)]).ravel()
        return Sample(times, {v: _seen(self._look(v, times, clock)) for v, clock in clocks.items()})

    def _look(self, view: int, times: Array, clock: Clock) -> list[tuple[float, Array]]:
        """At each time, the camera's own time of its picture, or NaN; and the boxes."""
        pictures, found = self.clocks[view], self._found[view]
        wanted = clock.own(times)
        chosen = nearest(pictures, wanted)
        if found:
            done = np.array(sorted(found))
            done = done[nearest(pictures[done], wanted)]
            chosen = np.where(np.abs(pictures[done] - wanted) < _AS_GOOD, done, chosen)
        chosen = np.where(np.abs(pictures[chosen] - wanted) < _NEAR, chosen, -1).tolist()
        for picture in sorted(set(chosen) - found.keys() - {-1}):
            found[picture] = self._detector(view, picture)
        nothing = np.nan, np.empty((0, 4))
        return [(pictures[index], found[index]) if index >= 0 else nothing for index in chosen]


def _seen(looks: Sequence[tuple[float, Array]]) -> Seen:
    counts = [len(boxes) for _, boxes in looks]
    xyxy = np.concatenate([np.empty((0, 4)), *(boxes for _, boxes in looks)])
    is_hidden = np.concatenate([np.empty(0, bool), *(_is_hidden(boxes) for _, boxes in looks)])
    times = np.repeat([time for time, _ in looks], counts)
    seen = Seen(np.repeat(np.arange(len(looks)), counts), times, xyxy, is_hidden)
    alike = _SAME_BOX * (xyxy[:, 2:] - xyxy[:, :2]).max(axis=1)
    repeats = KDTree(xyxy).query_ball_point(xyxy, alike, p=np.inf, return_length=True)
    pictures = sum(math.isfinite(time) for time, _ in looks)
    return seen[repeats < max(_FEWEST_REPEATS, _FIXTURE * pictures)]


def _is_hidden(boxes: Array) -> Array:
    return hidden_feet(boxes, box_feet(boxes), np.array([[0, 1]]))
