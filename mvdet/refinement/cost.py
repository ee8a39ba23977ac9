"""The paper's cost of a set of boxes, given the person masks (equations 6 and 7).

Φ(pixel) is the product, over the boxes that hold the pixel, of 1 - 1/d, with d its distance from a
box's axis (7). The cost Ψ sums Φ over a person's pixels, and (1 - Φ) / 3 over all others (6). Up to
a constant, that is the sum of weight * Φ, with weights of 1 and -1/3.

A box's factor is the same down a column, so its part of Ψ is read from column sums, and no
candidate box touches all of its pixels.
"""

import numpy as np

from mvdet.detections import Array

_NEAREST = 1.25
"""The least d, in pixels. At 1, a box would leave nothing of its axis to any other."""
_BINS = np.linspace(0, 1, 6)
"""The edges of the columns' bins, as powers of a box's half width. Each holds as much of Σ 1/d."""
_BIN_MIDDLES = (_BINS[1:] + _BINS[:-1]) / 2


def _factor(d: Array) -> Array:
    """1 - 1/d: what a box leaves of a pixel to the others."""
    return 1 - 1 / np.maximum(np.abs(d), _NEAREST)


class Cost:
    """The masks as the present boxes leave them, ready to price a move of any one box.

    A box is given by its axis: column, top row and bottom row.
    """

    def __init__(self, weights: Array, axes: Array, visible: Array, aspect: float) -> None:
        """`weights` are (V, H, W), `axes` (N, V, 3) and `visible` (N, V)."""
        self._visible = visible
        self._aspect = aspect
        views, self._height, self._width = weights.shape
        self._column = np.rint(axes[..., 0])
        self._top = np.rint(axes[..., 1] + 0.5).clip(0, self._height)
        self._bottom = np.rint(axes[..., 2] + 0.5).clip(0, self._height)
        self._half = np.rint(self._half_width(axes)).clip(0, self._width)

        weighted_phi = self._times_phi(weights)
        self._sums = np.zeros((views, self._height + 1, self._width), np.float32)
        for row in range(self._height):  # Several times faster than cumsum along this axis.
            np.add(self._sums[:, row], weighted_phi[:, row], out=self._sums[:, row + 1])

    def _half_width(self, axes: Array) -> Array:
        return self._aspect * (axes[..., 2] - axes[..., 1]) / 2

    def _times_phi(self, weights: Array) -> Array:
        """Equation 7."""
        reach = int(self._half.max())
        factors = _factor(np.arange(-reach, reach + 1)).astype(np.float32)
        product = weights.copy()
        views = np.nonzero(self._visible)[1]
        boxes = np.dstack([self._column, self._half, self._top, self._bottom])[self._visible]
        for view, (column, half, top, bottom) in zip(
            views, boxes.astype(int).tolist(), strict=True
        ):
            first = max(column - half, 0)
            last = min(column + half + 1, self._width)
            if first < last:
                shift = reach - column
                product[view, top:bottom, first:last] *= factors[first + shift : last + shift]
        return product

    def _down_to(self, rows: Array, columns: Array) -> Array:
        """Column sums from the top to fractional rows."""
        whole = np.minimum(rows.astype(int), self._height - 1)
        views = np.arange(len(self._sums))[:, None]
        index = (views * (self._height + 1) + whole[..., None]) * self._width + columns
        above = self._sums.take(index)
        below = self._sums.take(index + self._width)
        return above + (below - above) * (rows - whole).astype(np.float32)[..., None]

    def _between(self, top: Array, bottom: Array, columns: Array) -> Array:
        return self._down_to(bottom, columns) - self._down_to(top, columns)

    def most(self, axes: Array) -> Array:
        """The gain of each box if all of its pixels had a weight of 1, and no other box's."""
        half = np.maximum(self._half_width(axes), _NEAREST)
        rows = np.maximum(axes[..., 2] - axes[..., 1], 1)
        return 2 * (np.log(half) + 1 / _NEAREST) * rows

    def gain(self, axes: Array) -> Array:
        """By how much each of (..., N, V, 3) boxes lowers Ψ, given everyone else's (equation 6)."""
        # One column stands for each bin, on either side. The last is the one next to the axis.
        half = np.maximum(self._half_width(axes), _NEAREST)[..., None]
        offsets = np.concatenate([half**_BIN_MIDDLES, np.full_like(half, 0.5)], axis=-1)
        sum_of_1_over_d = np.concatenate(
            [np.log(half) * np.diff(_BINS), np.full_like(half, 1 / _NEAREST)], axis=-1
        )
        wanted = np.rint(axes[..., :1] + np.concatenate([offsets, -offsets], axis=-1))
        columns = wanted.clip(0, self._width - 1).astype(int)
        in_picture = wanted == columns

        top = (axes[..., 1] + 0.5).clip(0, self._height)
        bottom = (axes[..., 2] + 0.5).clip(0, self._height)
        total = self._between(top, bottom, columns)

        # Give back what this person's present box has taken from the pixels that it shares.
        present = self._top, self._bottom
        shared = self._between(top.clip(*present), bottom.clip(*present), columns)
        d = np.abs(columns - self._column[..., None])
        total += shared * np.where(d <= self._half[..., None], 1 / _factor(d) - 1, 0)
        return (total * np.tile(sum_of_1_over_d, 2) * in_picture).sum(axis=-1) * self._visible
