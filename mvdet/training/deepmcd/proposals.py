"""Candidate boxes for the monocular stage, and the examples that they give."""

import numpy as np
from numpy.random import Generator

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.geometry.polygons import box_area, box_intersection, box_iou
from mvdet.scene.examples import Examples, ImageSet, Kind

_POSITIVE_OVERLAP = 0.5
"""The IoU with a label from which a proposal is a person, as in Caltech's scoring."""
_IGNORED_SHARE = 0.3
"""A proposal that lies so far in a region to ignore is not known to be empty."""
_USUAL_HEIGHTS = (1, 99)
_USUAL_ROWS = (3, 97)
"""Percentiles of the labels that the windows span. The rest would add mostly empty windows."""
_SCALE_STEP = 0.24
_SAME_SCALE = 0.2
"""Logarithms of height: between windows, and of the labels that give a window's rows."""
_ROW_STEP = 0.2
"""Window heights. With these steps, some window overlaps each person by about a half."""
_JITTERS = (0.08, 0.5)
"""Spreads, as shares of a box: for a detector's hits, and for its near misses."""


def sliding_windows(images: ImageSet) -> Array:
    """Windows at the heights, and on the image rows, at which the training boxes stand."""
    people = np.concatenate(
        [np.empty((0, 4)), *(truth.people for truth in images.training.values())]
    )
    if not len(people):
        raise InputError("the monocular set has no people in its training part")
    widths, heights = (people[:, 2:] - people[:, :2]).T
    aspect = np.median(widths / heights)
    windows = []
    low, high = np.log(np.percentile(heights, _USUAL_HEIGHTS))
    for height in np.exp(np.arange(low, high + _SCALE_STEP / 2, _SCALE_STEP)):
        feet = people[np.abs(np.log(heights / height)) < _SAME_SCALE, 3]
        if len(feet):
            first, last = np.percentile(feet, _USUAL_ROWS)
            rows = np.arange(first, last + _ROW_STEP / 2 * height, _ROW_STEP * height)
            left, bottom = np.meshgrid(
                np.arange(0, images.size[0] - aspect * height, aspect * height / 3), rows
            )
            windows.append(np.stack([left, bottom - height, left + aspect * height, bottom], -1))
    return np.concatenate([level.reshape(-1, 4) for level in windows])


def _jittered(boxes: Array, copies: int, spread: float, rng: Generator) -> Array:
    boxes = np.repeat(boxes, copies, axis=0)
    size = boxes[:, 2:] - boxes[:, :2]
    middle = boxes[:, :2] + size * (0.5 + rng.normal(0, spread, size.shape) * [1, 0.6])
    half = size / 2 * np.exp(rng.normal(0, spread, (len(boxes), 1)))
    return np.hstack([middle - half, middle + half])


def proposal_examples(images: ImageSet, negatives_per_image: int, rng: Generator) -> Examples:
    """The labelled boxes and their proposals: positive from an overlap of 0.5, else negative."""
    windows = None if images.proposals else sliding_windows(images)
    frames = []
    boxes = []
    kinds = []
    for frame, truth in images.training.items():
        if images.proposals:
            candidates = images.proposals(frame).xyxy
        else:
            near = [_jittered(truth.people, 2, spread, rng) for spread in _JITTERS]
            candidates = np.vstack([*near, rng.choice(np.asarray(windows), negatives_per_image)])
        candidates = np.vstack([truth.people, candidates])
        candidates = candidates[box_area(candidates) > 4]
        positive = box_iou(candidates, truth.people).max(axis=1, initial=0) >= _POSITIVE_OVERLAP
        in_region = box_intersection(candidates, truth.ignore).max(axis=1, initial=0)
        ignored = in_region >= _IGNORED_SHARE * box_area(candidates)
        negative = rng.permutation(np.flatnonzero(~positive & ~ignored))[:negatives_per_image]
        rows = np.concatenate([np.flatnonzero(positive), negative])
        frames.append(np.full((len(rows), 1), frame))
        boxes.append(candidates[rows, None].astype(np.float32))
        kinds.append(np.where(positive[rows], Kind.POSITIVE, Kind.EASY).astype(np.int8))
    if not frames:
        raise InputError("the monocular set has no training images (for Caltech: set00 to set05)")
    return Examples(
        images.read, np.concatenate(frames), np.concatenate(boxes), np.concatenate(kinds)
    )
