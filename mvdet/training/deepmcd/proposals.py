"""The paper's monocular examples: another detector's proposals, each a person or not."""

import numpy as np
from numpy.random import Generator

from mvdet.detections import Array
from mvdet.geometry.polygons import box_area, box_intersection
from mvdet.scene.examples import Examples, ImageSet, Kind, Truth

POSITIVE_OVERLAP = 0.5
"""The IoU with a label from which a box is a person, as in Caltech's scoring."""
_IGNORED_SHARE = 0.3
"""A box that lies so far in a region to ignore is not known to be empty."""
_LEAST_AREA = 4
"""Square pixels, below which there is nothing to crop."""


def is_known(boxes: Array, truth: Truth) -> Array:
    """Which boxes may be trained on: those of a person, and those clear of regions to ignore."""
    is_person = truth.overlaps(boxes) >= POSITIVE_OVERLAP
    in_region = box_intersection(boxes, truth.ignore).max(axis=1, initial=0)
    return is_person | (in_region < _IGNORED_SHARE * box_area(boxes))


def proposal_examples(images: ImageSet, negatives_per_image: int, rng: Generator) -> Examples:
    """The labelled boxes and the proposals: positive from an overlap of 0.5, else negative."""
    assert images.proposals is not None
    frames = []
    boxes = []
    kinds = []
    for frame, truth in images.training.items():
        candidates = np.vstack([truth.people, images.proposals(frame).xyxy])
        candidates = candidates[(box_area(candidates) > _LEAST_AREA) & is_known(candidates, truth)]
        positive = truth.overlaps(candidates) >= POSITIVE_OVERLAP
        negative = rng.permutation(np.flatnonzero(~positive))[:negatives_per_image]
        rows = np.concatenate([np.flatnonzero(positive), negative])
        frames.append(np.full((len(rows), 1), frame))
        boxes.append(candidates[rows, None].astype(np.float32))
        kinds.append(np.where(positive[rows], Kind.POSITIVE, Kind.EASY).astype(np.int8))
    return Examples(
        images.read, np.concatenate(frames), np.concatenate(boxes), np.concatenate(kinds)
    )
