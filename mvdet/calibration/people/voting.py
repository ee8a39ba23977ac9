"""Where one camera's floor lies on another's, when nobody knows who is who.

Every two people who are seen at the same time vote for the shift that would make them one, under
each turn. The right pairs agree, and the wrong ones scatter.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter

from mvdet.detections import Array
from mvdet.geometry.similarity import Similarity, as_complex

_TURNS = np.exp(2j * np.pi * np.arange(60) / 60)
"""6 degrees apart, which leaves half a metre at 10 m."""
_BINS = 48
_FINEST = 0.35
"""Metres in a bin, at the least. A peak is two bins wide."""
_SURROUNDINGS = 8
"""Bins, over which the votes that fall by chance are about even."""
_MOST_PAIRS = 6000
_FARTHEST = 90
"""The percentile of the distances from the middle, beyond which places are too rough to vote."""
_OTHER_TURN = 5
"""Steps of the turn from which a second peak is another answer."""


class Places(NamedTuple):
    look: Array
    xy: Array


class Peak(NamedTuple):
    strength: float
    """Standard deviations above chance."""
    motion: Similarity


def _centred(places: Places) -> tuple[Array, Array, complex]:
    points = as_complex(places.xy)
    middle = complex(*np.median(places.xy, axis=0))
    distance = np.abs(points - middle)
    is_near = distance <= np.percentile(distance, _FARTHEST)
    return places.look[is_near], points[is_near] - middle, middle


def peaks(own: Places, target: Places) -> list[Peak]:
    """The two best motions of `own` onto `target`."""
    if not (len(own.look) and len(target.look)):
        return []
    own_looks, own_points, own_middle = _centred(own)
    looks, points, middle = _centred(target)
    first, second = np.nonzero(own_looks[:, None] == looks)
    first, second = first[:_MOST_PAIRS], second[:_MOST_PAIRS]
    reach = np.abs(own_points).max() + np.abs(points).max()
    size = max(_FINEST, 2 * reach / (_BINS - 1))
    shifts = (points[second] - _TURNS[:, None] * own_points[first]) / size + _BINS * (0.5 + 0.5j)
    bins = (np.arange(len(_TURNS))[:, None] * _BINS + shifts.real.astype(int)) * _BINS
    bins += shifts.imag.astype(int)
    votes = np.bincount(bins.ravel(), minlength=len(_TURNS) * _BINS**2).astype(np.float32)
    votes = votes.reshape(-1, _BINS, _BINS)
    peak, chance = (4 * uniform_filter(votes, (1, n, n)) for n in (2, _SURROUNDINGS))
    strength = (peak - chance) / np.sqrt(chance + 2)
    found = []
    for _ in range(2):
        turn, x, y = np.unravel_index(strength.argmax(), strength.shape)
        factor = complex(_TURNS[turn])
        shift = complex(x - _BINS / 2, y - _BINS / 2) * size + middle - factor * own_middle
        found.append(Peak(float(strength[turn, x, y]), Similarity(factor, shift)))
        strength[(turn + np.arange(-_OTHER_TURN, _OTHER_TURN + 1)) % len(_TURNS)] = 0
    return found
