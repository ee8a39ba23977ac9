"""Knowing a rig again, whatever its cameras' names, its world's axes or its exact calibration."""

from collections.abc import Iterator
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from mvdet.detections import Array

Signature: TypeAlias = dict[str, list[float]]
"""Each camera's centre and viewing direction, by its name."""

_MOST_TURN = np.radians(14)
"""A survey and a fit to people were seen to differ by up to 12 degrees."""
_MOST_SHIFT = 0.15
_LEAST_SHIFT = 0.5
"""As a share of the rig's radius, and in metres."""
_MOST_RISE = 0.15
_LEAST_RISE = 0.3
"""As a share of the camera's height, and in metres."""
_MOST_RESCALE = 1.25
"""A scale that comes from people's height may be a fifth off."""
_KNOWN_SHARE = 0.75
"""Of the cameras. One in four may have been added or moved."""
_ANCHORS = 3
_MOST_TRIALS = 500
"""The cameras from which an alignment is started, and the pairings tried for each. They bound
the time on large rigs."""


class _Cameras(NamedTuple):
    """Points and directions of the floor are complex numbers, so that a turn is a product."""

    place: Array
    height: Array
    heading: Array
    rise: Array
    """The vertical part of the viewing direction."""

    @classmethod
    def of(cls, signature: Signature) -> Self:
        x, y, z, ahead_x, ahead_y, ahead_z = np.array(list(signature.values())).T
        return cls(x + 1j * y, z, ahead_x + 1j * ahead_y, ahead_z)

    def mirrored(self) -> Self:
        return self._replace(place=self.place.conj(), heading=self.heading.conj())

    def moved(self, factor: complex, shift: complex) -> Self:
        place = factor * self.place + shift
        heading = self.heading * factor / abs(factor)
        return self._replace(place=place, height=abs(factor) * self.height, heading=heading)


def _misfits(own: _Cameras, known: _Cameras) -> Array:
    """(own, known): up to 1 where one camera could be the other."""
    radius = np.abs(known.place - known.place.mean()).mean()
    shift = np.abs(own.place[:, None] - known.place) / max(_MOST_SHIFT * radius, _LEAST_SHIFT)
    rise = np.abs(own.height[:, None] - known.height)
    rise /= np.maximum(_MOST_RISE * known.height, _LEAST_RISE)
    turn = np.hypot(np.abs(own.heading[:, None] - known.heading), own.rise[:, None] - known.rise)
    return np.asarray(np.max([shift, rise, turn / _MOST_TURN], axis=0))


def _placings(own: _Cameras, known: _Cameras) -> Iterator[_Cameras]:
    """`own`, moved so that one of its cameras and the farthest from it fall on two known ones."""
    spans = known.place - known.place[:, None]
    for first in range(min(len(own.place), _ANCHORS)):
        span = own.place - own.place[first]
        span = span[np.abs(span).argmax()]
        if abs(span) > _LEAST_SHIFT:
            factors = spans / span
        else:  # All stand on one spot, so only their headings can tell the turn.
            factors = np.exp(1j * (np.angle(known.heading) - np.angle(own.heading[first])))[:, None]
        scales = np.abs(factors)
        turns = np.abs(own.heading[first] * np.exp(1j * np.angle(factors)) - known.heading[:, None])
        likely = (scales >= 1 / _MOST_RESCALE) & (scales <= _MOST_RESCALE) & (turns < _MOST_TURN)
        for row, column in np.argwhere(likely)[np.argsort(turns[likely])[:_MOST_TRIALS]]:
            factor = factors[row, column]
            yield own.moved(factor, known.place[row] - factor * own.place[first])


def match_cameras(rig: Signature, earlier: Signature) -> list[str | None] | None:
    """Each camera's name in `earlier`, if it was there. None if `rig` is at another site."""
    own = _Cameras.of(rig)
    known = _Cameras.of(earlier)
    best = _misfits(own, known)
    if (best.min(axis=1) > 1).any():
        for placing in (*_placings(own, known), *_placings(own.mirrored(), known)):
            best = min(best, _misfits(placing, known), key=_badness)
    found = best.min(axis=1) <= 1
    if found.mean() < _KNOWN_SHARE:
        return None
    names = list(earlier)
    return [names[n] if ok else None for n, ok in zip(best.argmin(axis=1), found, strict=True)]


def _badness(misfits: Array) -> tuple[int, float]:
    nearest = misfits.min(axis=1)
    return int((nearest > 1).sum()), float(nearest.clip(max=1).sum())
