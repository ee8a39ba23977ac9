"""Adding one camera to those that have been placed."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mvdet.calibration.people.adjustment import adjust
from mvdet.calibration.people.lags import likeness
from mvdet.calibration.people.matching import Agreement, Matching
from mvdet.calibration.people.records import Clock, Estimate, Known, Sample
from mvdet.calibration.people.single_view import guesses
from mvdet.calibration.people.voting import Places, peaks
from mvdet.detections import Array
from mvdet.geometry.camera import Camera

LEAST_EXCESS = 0.45
"""The agreement beyond chance, from 0 to 1, from which a camera is in its place."""
LEAST_EVIDENCE = 15
"""Matches beyond chance. Fewer can be had by fitting a camera's numbers to the wrong people."""
_SIGNIFICANT = 6
"""Standard deviations of the matches by chance. A fit that heaps everyone up reaches about 3."""
_SURE_EXCESS = 0.7
"""From which no other start is tried."""
_HOPELESS = 0.25
"""Below which a start is given up half way."""
_SLACKS = (3.5, 2.5, 1.8, 1.3)
"""Multiples of the boxes' spreads, in turn. A start from the votes is up to a metre off."""
_STARTS = 4
_STRONG = 9.0
"""The strength of a peak in the votes that chance does not reach. Of weaker ones, two are tried."""
_FEW = 3
"""Up to so many cameras leave each other's lenses open, so all move when one joins."""


def agrees(agreement: Agreement) -> bool:
    by_chance = math.sqrt(agreement.people * agreement.chance * (1 - agreement.chance))
    is_significant = agreement.evidence >= max(LEAST_EVIDENCE, _SIGNIFICANT * by_chance)
    return is_significant and agreement.excess >= LEAST_EXCESS


def places(matching: Matching, view: int) -> Places:
    """Of the people whom that camera shows."""
    rows = matching.person[view][matching.person[view] >= 0]
    return Places(matching.look[rows], matching.states[rows, :2])


class Newcomer:
    """A camera that is not placed yet, with its floor under each guess at its lens."""

    def __init__(self, view: int, known: Known, sample: Sample, given: Camera | None) -> None:
        """`given` is its own calibration, in people's units."""
        self.view = view
        self.given = given
        self._known = known
        self._sample = sample

    @cached_property
    def guesses(self) -> list[Camera]:
        stood_up = guesses(self._known, self._sample.seen[self.view])
        has_people = len(self._sample.seen[self.view]) >= LEAST_EVIDENCE
        return [self.given, *stood_up] if self.given and has_people else stood_up

    def places(self, guess: Camera, sample: Sample) -> Places:
        return places(Matching(Estimate({self.view: guess}), sample), self.view)

    def likeness(self, sample: Sample) -> Array:
        usual = self.given or self.guesses[len(self.guesses) // 2]
        look, xy = self.places(usual, sample)
        taken = np.flatnonzero(np.isfinite(sample.times))
        return likeness(Places(np.searchsorted(taken, look), xy), len(taken))


class Joined(NamedTuple):
    estimate: Estimate
    agreement: Agreement


def starts_by_votes(
    newcomer: Newcomer, clock: Clock, targets: Sequence[Estimate], partner: int, sample: Sample
) -> list[Estimate]:
    """The likeliest first. `targets` are guesses at the cameras about `partner`."""
    own = [newcomer.places(guess, sample) for guess in newcomer.guesses]
    found = []
    for target in targets:
        theirs = places(Matching(target, sample), partner)
        for guess, ours in zip(newcomer.guesses, own, strict=True):
            for strength, motion in peaks(ours, theirs):
                found.append((strength, target.placing(newcomer.view, motion.camera(guess), clock)))
    found.sort(key=lambda start: -start[0])
    return [
        start
        for rank, (strength, start) in enumerate(found[:_STARTS])
        if rank < 2 or strength > _STRONG
    ]


def join(
    view: int, starts: Sequence[Estimate], sample: Sample, known: Sequence[Known], placed: int
) -> Joined | None:
    """The best that any start leads to, if the camera then agrees with the others."""
    results = []
    for start in starts:
        results.append(_settle(view, start, sample, known, placed))
        if agrees(results[-1].agreement) and results[-1].agreement.excess > _SURE_EXCESS:
            break
    sound = [result for result in results if agrees(result.agreement)]
    return max(sound, key=lambda result: result.agreement.evidence, default=None)


def _settle(
    view: int, estimate: Estimate, sample: Sample, known: Sequence[Known], placed: int
) -> Joined:
    has_all = placed < len(estimate.cameras) <= _FEW
    free = list(estimate.cameras) if has_all else [view]
    for slack in _SLACKS:
        matching = Matching(estimate, sample, slack)
        if min(matching.is_shared(one).sum() for one in free) < LEAST_EVIDENCE:
            break
        if slack == _SLACKS[2] and matching.agreement(view).excess < _HOPELESS:
            break
        estimate = adjust(estimate, matching, known, free).estimate
    return Joined(estimate, Matching(estimate, sample).agreement(view))
