"""More occlusion than the footage has, placed in 3D so that it agrees across the views."""

import cv2
import numpy as np
from numpy.random import Generator

from mvdet.detections import Array
from mvdet.geometry.cylinders import Cylinders
from mvdet.training.data.augment import pixel_span

_TIGHT = 0.08
_SLACK = 0.4
"""Body widths that are added around a box: for the label's error, and for arms and shadows."""
_LEAST_CHANGE = 16
"""Grey levels from the background, which is above a camera's noise."""


def _nearness(image: Array, people: Cylinders) -> Array:
    """Per pixel, the width of the nearest person whose box, with some slack, covers it."""
    nearness = np.zeros(image.shape[:2], np.float32)
    boxes = people.boxes()
    # A tight box outranks any slack one, or a near person's slack would hide those behind.
    for slack, rank in ((_SLACK, 1e-3), (_TIGHT, 1)):
        for index in np.argsort(people.width):
            if people.visible[index]:
                width = people.width[index]
                nearness[pixel_span(boxes[index] + slack * width * np.array([-1, -1, 1, 1]))] = (
                    width * rank
                )
    return nearness


def _foreground(image: Array, background: Array) -> Array:
    difference = cv2.cvtColor(cv2.absdiff(image, background), cv2.COLOR_RGB2GRAY)
    mask = (cv2.blur(difference, (2, 2)) > _LEAST_CHANGE).astype(np.uint8)
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))


def merge_people(
    image: Array, people: Cylinders, other: Array, others: Cylinders, background: Array
) -> Array:
    """One view with another frame's people added, each before or behind those who are there."""
    here = _nearness(image, people) * _foreground(image, background)
    there = _nearness(other, others) * _foreground(other, background)
    return cv2.copyTo(other, (there > here).astype(np.uint8), image.copy())


def paint_occluders(rng: Generator, image: Array, occluders: Cylinders) -> None:
    """Cover each cylinder of one view with a flat colour or with a patch of texture."""
    for box in occluders.boxes()[occluders.visible]:
        region = image[pixel_span(box)]
        if region.size:
            dull_colour = rng.uniform(20, 235, 3) * 0.4 + rng.uniform(0, 140)
            coarse = rng.normal(dull_colour, 25, (4, 3, 3))
            region[:] = cv2.resize(coarse.clip(0, 255).astype(np.uint8), region.shape[1::-1])
