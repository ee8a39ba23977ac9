"""Which frames train, validate and test. Each is a stretch of time, as neighbours look alike."""

from collections.abc import Sequence

import numpy as np

from mvdet.detections import Labels
from mvdet.errors import InputError
from mvdet.scene.examples import Examples

TEST_SHARE = 0.2
"""The last share of the labelled frames, which tests where no split is published or given."""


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


def split_examples(examples: Examples, share: float) -> tuple[Examples, Examples]:
    people = examples[examples.positive]
    first = first_held_out(people.frames[people.visible].tolist(), share)
    return examples.within(lambda frames: frames < first), examples.within(
        lambda frames: frames >= first
    )
