"""Choosing frames."""

from collections.abc import Sequence

import numpy as np

from mvdet.detections import Array


def spread(frames: Sequence[int] | Array, count: int | None) -> list[int]:
    """At most `count` frame numbers, evenly spaced."""
    count = len(frames) if count is None else min(count, len(frames))
    return [
        int(frames[index]) for index in np.linspace(0, len(frames) - 1, count).round().astype(int)
    ]


def nearest(clock: Array, times: Array) -> Array:
    """The index of the nearest of rising times. A tie goes to the earlier."""
    after = np.minimum(np.searchsorted(clock, times), len(clock) - 1)
    before = np.maximum(after - 1, 0)
    return np.where(times - clock[before] <= clock[after] - times, before, after)
