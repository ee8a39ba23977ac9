"""Boxes that cover a picture, and the moves that take one of them onto a person."""

from typing import NamedTuple, Self

import numpy as np

from mvdet.detections import Array
from mvdet.geometry.camera import Size

_STRIDE = 0.4
"""Window heights between neighbours. A square crop then still holds the whole of a person."""
_SCALE_STEP = 0.45
"""The logarithm of the ratio of two windows' heights. Some window is within 25% of each person."""
_SMALLEST_PERCENTILE = 1
"""Of the labels' heights. Smaller windows would be most of the work, and find almost nobody."""
_MOVE_UNIT = 0.15
"""Heights in a move of 1: about the spread of the moves from a person's nearest window."""
_LONGEST_MOVE = 4
"""In those units. It takes a window to the edge of its crop."""


def _middles_and_heights(boxes: Array) -> tuple[Array, Array]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 3:] - boxes[:, 1:2]


def moves_onto(windows: Array, people: Array) -> Array:
    """(N, 3) right, down and larger: from each of (N, 4) windows to its (N, 4) person."""
    start, height = _middles_and_heights(windows)
    end, person_height = _middles_and_heights(people)
    return np.hstack([(end - start) / height, np.log(person_height / height)]) / _MOVE_UNIT


class Windows(NamedTuple):
    """The shape of the boxes that a monocular model is asked about."""

    aspect: float
    """Width over height."""
    least_height: float
    """Pixels, of the smallest person who is looked for."""

    @classmethod
    def like(cls, people: Array) -> Self:
        widths, heights = (people[:, 2:] - people[:, :2]).T
        least_height = np.percentile(heights, _SMALLEST_PERCENTILE)
        return cls(float(np.median(widths / heights)), float(least_height))

    def _at(self, middles: Array, heights: Array | float) -> Array:
        half = heights * np.array([self.aspect, 1]) / 2
        return np.hstack([middles - half, middles + half])

    def covering(self, size: Size) -> Array:
        """(N, 4) windows all over a picture, from the least height to the picture's own."""
        levels = []
        span = max(np.log(size[1] / self.least_height), _SCALE_STEP)
        for smallest in self.least_height * np.exp(np.arange(0, span, _SCALE_STEP)):
            height = smallest * np.exp(_SCALE_STEP / 2)
            stride = _STRIDE * height
            # Each stands in the middle of its stretch. People may be cut by the sides.
            columns = _stretches(0, size[0], stride)
            rows = _stretches(smallest / 2, size[1] - smallest / 2, stride)
            middles = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2)
            levels.append(self._at(middles, height))
        return np.concatenate(levels)

    def moved(self, boxes: Array, moves: Array) -> Array:
        """The inverse of `moves_onto`. The boxes come back with the windows' shape."""
        middles, heights = _middles_and_heights(boxes)
        steps = _MOVE_UNIT * moves.clip(-_LONGEST_MOVE, _LONGEST_MOVE)
        return self._at(middles + steps[:, :2] * heights, heights * np.exp(steps[:, 2:]))

    def near(self, boxes: Array, reach: Array, rng: np.random.Generator) -> Array:
        """A window about each box. A `reach` of 1 is as far off as the nearest of `covering`."""
        furthest = np.array([_STRIDE, _STRIDE, _SCALE_STEP]) / 2 / _MOVE_UNIT
        return self.moved(boxes, rng.uniform(-1, 1, (len(boxes), 3)) * furthest * reach[:, None])


def _stretches(first: float, last: float, longest: float) -> Array:
    """The middles of the fewest equal stretches that are no longer than `longest`."""
    count = max(1, int(np.ceil((last - first) / longest)))
    return np.linspace(first, last, 2 * count + 1)[1::2]
