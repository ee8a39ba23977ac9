"""What a fixed camera always shows, as a small map of edges that the light hardly changes."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np
from scipy import fft

from mvdet.detections import Array

SIZE = (96, 72)
"""Pixels. One is about half a degree, and nobody can be recognised."""
_DETAIL = (5, 5)
_NEIGHBOURHOOD = (9, 9)
"""Pixels over which the brightness, and then the contrast, are evened out."""
_NOISE = 1.5
"""Grey levels. Fainter detail is not raised to full contrast."""
_ROWS, _COLUMNS = (fft.fftfreq(side, 1 / side) for side in SIZE[::-1])
_SHIFTS = np.hypot(_ROWS[:, None], _COLUMNS)
"""The length of the shift that each entry of a correlation stands for."""


def glance(image: Array) -> Array:
    """A grey thumbnail. Each pixel takes only a few samples, so large pictures cost no more."""
    sampled = cv2.resize(image, (2 * SIZE[0], 2 * SIZE[1]), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(cv2.cvtColor(sampled, cv2.COLOR_RGB2GRAY), SIZE, interpolation=cv2.INTER_AREA)


def glances(images: Sequence[Array | None]) -> dict[int, Array]:
    """By view, of the cameras that have a picture."""
    return {view: glance(image) for view, image in enumerate(images) if image is not None}


class Likeness(NamedTuple):
    """Correlations, of which 1 is the same picture."""

    in_place: float
    shifted: float


class Backdrop:
    def __init__(self, edges: Array) -> None:
        self.edges = edges

    @classmethod
    def of(cls, thumbnail: Array) -> Self:
        """From a `glance`."""
        grey = thumbnail.astype(np.float32)
        detail = grey - cv2.blur(grey, _DETAIL)
        return cls(detail / (cv2.blur(np.abs(detail), _NEIGHBOURHOOD) + _NOISE))

    @classmethod
    def mean(cls, thumbnails: Iterable[Array]) -> Self:
        return cls(np.mean([cls.of(thumbnail).edges for thumbnail in thumbnails], axis=0))

    @cached_property
    def strength(self) -> float:
        return float(cv2.norm(self.edges))

    @cached_property
    def _spectrum(self) -> Array:
        return np.asarray(fft.rfft2(self.edges / max(self.strength, 1)))

    def likeness(self, other: Self, tolerance: float) -> Likeness:
        """At the best shift within `tolerance` pixels, and at the best one beyond."""
        correlation = fft.irfft2(self._spectrum * other._spectrum.conj())
        is_near = tolerance >= _SHIFTS
        in_place = correlation[is_near].max()
        correlation[is_near] = 0
        return Likeness(float(in_place), float(correlation.max()))

    def rolled(self, degrees: float, aspect: float) -> Self:
        """About its middle. `aspect` is the whole picture's width over its height."""
        stretch = np.diag([aspect * SIZE[1] / SIZE[0], 1])
        turn = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
        linear = np.linalg.inv(stretch) @ turn @ stretch
        middle = np.subtract(SIZE, 1) / 2
        affine = np.column_stack([linear, middle - linear @ middle])
        return type(self)(cv2.warpAffine(self.edges, affine, SIZE))

    def blended(self, other: Self, share: float) -> Self:
        """With that share of `other`. Whoever walks by fades out of the mean."""
        return type(self)(cv2.addWeighted(self.edges, 1 - share, other.edges, share, 0))
