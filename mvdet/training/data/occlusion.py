"""More occlusion than the footage has, placed in 3D so that it agrees across the views."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from mvdet.detections import Array
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.polygons import pixel_span

_TIGHT = 0.08
_SLACK = 0.4
"""Body widths that are added around a box: for the label's error, and for arms and shadows."""
_LEAST_CHANGE = 16
"""Grey levels from the background, which is above a camera's noise."""
_PATCH_SIDES = (0.1, 0.6)
"""Shares of a background's sides that a patch of its texture spans."""


def nearness(image: Array, background: Array, people: Cylinders) -> Array:
    """Per pixel, the width of the nearest person whom it shows; 0 where it shows nobody."""
    widths = np.zeros(image.shape[:2], np.float32)
    people = people[people.visible]
    if not len(people):
        return widths
    boxes = people.boxes()
    growth = people.width[:, None] * [-1, -1, 1, 1]
    # A tight box outranks any slack one, or a near person's slack would hide those behind.
    for slack, rank in ((_SLACK, 1e-3), (_TIGHT, 1)):
        for index in np.argsort(people.width):
            widths[pixel_span(boxes[index] + slack * growth[index])] = people.width[index] * rank
    slack_boxes = boxes + _SLACK * growth
    around = pixel_span(np.append(slack_boxes[:, :2].min(axis=0), slack_boxes[:, 2:].max(axis=0)))
    if widths[around].size:
        widths[around] *= _foreground(image[around], background[around])
    return widths


def _foreground(image: Array, background: Array) -> Array:
    difference = cv2.cvtColor(cv2.absdiff(image, background), cv2.COLOR_RGB2GRAY)
    mask = (cv2.blur(difference, (2, 2)) > _LEAST_CHANGE).astype(np.uint8)
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))


def paint_texture(rng: Generator, region: Array, backgrounds: Sequence[Array]) -> None:
    """Fill it with a patch of some background, turned any way."""
    source = np.rot90(backgrounds[int(rng.integers(len(backgrounds)))], int(rng.integers(4)))
    height, width = np.ceil(rng.uniform(*_PATCH_SIDES, 2) * source.shape[:2]).astype(int)
    top, left = rng.integers(np.subtract(source.shape[:2], (height, width)) + 1)
    patch = np.ascontiguousarray(source[top : top + height, left : left + width])
    region[:] = cv2.resize(patch, region.shape[1::-1])


def paint_occluders(
    rng: Generator, image: Array, occluders: Cylinders, backgrounds: Sequence[Array]
) -> None:
    """Cover each cylinder of one view with a few dull colours or, as often, with real texture."""
    for box in occluders.boxes()[occluders.visible]:
        region = image[pixel_span(box)]
        if region.size and backgrounds and rng.integers(2):
            paint_texture(rng, region, backgrounds)
        elif region.size:
            dull_colour = rng.uniform(20, 235, 3) * 0.4 + rng.uniform(0, 140)
            coarse = rng.normal(dull_colour, 25, (4, 3, 3))
            region[:] = cv2.resize(coarse.clip(0, 255).astype(np.uint8), region.shape[1::-1])
