"""Which frames train, validate and test. Each is a stretch of time, as neighbours look alike."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from mvdet.detections import Labels
from mvdet.errors import InputError

T = TypeVar("T")


def spread(items: Sequence[T], count: int | None) -> list[T]:
    """At most `count` items, evenly spaced."""
    if count is None or len(items) <= count:
        return list(items)
    return [items[index] for index in np.linspace(0, len(items) - 1, count).round().astype(int)]


def first_held_out(frames: Sequence[int], share: float) -> int:
    """The frame at which the last `share` of `frames` begins."""
    distinct = np.unique(frames)
    if len(distinct) < 2:
        raise InputError(
            f"too few labelled frames: after holding some out, {len(distinct)} would be left "
            "for training and validation"
        )
    return int(distinct[-min(max(1, round(share * len(distinct))), len(distinct) - 1)])


def split_labels(labels: Labels, share: float) -> tuple[Labels, Labels]:
    first = first_held_out(list(labels), share)
    earlier = {frame: people for frame, people in labels.items() if frame < first}
    if not any(map(len, earlier.values())):
        raise InputError("the training frames show nobody, so there is nothing to learn from")
    return earlier, {frame: people for frame, people in labels.items() if frame >= first}
