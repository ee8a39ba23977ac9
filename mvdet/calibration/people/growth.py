"""Placing the cameras one by one: which to try with which, and at which lags."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import permutations
from typing import TypeAlias

import numpy as np

from mvdet.calibration.people.adjustment import adjust
from mvdet.calibration.people.evidence import Evidence
from mvdet.calibration.people.lags import better_clock, likely_lags
from mvdet.calibration.people.matching import Matching, shows
from mvdet.calibration.people.placing import (
    LEAST_EVIDENCE,
    Joined,
    Newcomer,
    agrees,
    join,
    starts_by_votes,
)
from mvdet.calibration.people.records import Clock, Estimate, Known, Sample
from mvdet.calibration.people.world import in_peoples_units

ROUGH = 1.3
"""The slack for a rig whose cameras have not yet been adjusted together."""
_PARTNERS = 3
"""The likeliest that a camera is tried with in each way."""
_NEIGHBOURS = 4
"""Placed cameras that a new one is fitted to. More would only cost time."""
_GROWTH = 1.4
_SETTLED = 8
"""The factor by which the rig grows between two adjustments of all of it, up to so many cameras."""
_SHORT_STRETCH = (64, 24)
_LONG_STRETCH = (300, 124)
"""Looks in a row, and by how many a clock is tried off: 12 s, and just over a minute."""
_LAGS_TRIED = 2
"""People who walk in rounds can make a wrong lag the likeliest."""
_FEW_LEFT = 3
"""Cameras. With more that are not placed, more moments are cheaper than a long stretch for each."""
_AS_GIVEN = Clock()

Pair: TypeAlias = tuple[int, int]
"""A camera, and the partner that it may join."""
Way: TypeAlias = Callable[[int, int], Joined | None]


class Growth:
    def __init__(self, known: Sequence[Known], evidence: Evidence) -> None:
        self._known = known
        self._evidence = evidence
        cameras = {view: one.given for view, one in enumerate(known) if one.given}
        given = Estimate(cameras, dict.fromkeys(cameras, Clock()))
        self._given = in_peoples_units(given, evidence.fitted)
        self._first_moments = len(evidence.sampler.moments)
        self._tried: dict[Way, set[Pair]] = {}
        self.estimate = self._agreeing()
        self._adjusted = len(self.estimate.cameras)
        """The cameras that were placed when all were last adjusted."""

    def _agreeing(self) -> Estimate:
        """The calibrated cameras that agree as they are. One at fault taints the others."""
        trusted = list(self._given.cameras)
        while len(trusted) > 1:
            matching = Matching(self._given.of(trusted), self._evidence.fitted)
            odd = {v: found for v in trusted if not agrees(found := matching.agreement(v))}
            if not odd:
                return self._given.of(trusted)
            trusted.remove(min(odd, key=lambda view: odd[view].excess))
        return Estimate()

    @property
    def _left(self) -> int:
        return len(self._known) - len(self.estimate.cameras)

    def place_all(self) -> Estimate:
        """As many as can be. Each remedy costs the detector more pictures than the one before."""
        short, long = (partial(self._join_in_time, *s) for s in (_SHORT_STRETCH, _LONG_STRETCH))
        self._place([self._join_a_little_late, self._join, short])
        # Where a chain breaks, all the cameras past the break would get a long stretch in vain.
        while self._left > _FEW_LEFT and self.estimate.cameras and self._place_on_more():
            pass
        self._place([self._join, long])
        while self._left and self._place_on_more():
            pass
        if len(self.estimate.cameras) > 1:
            matching = Matching(self.estimate, self._evidence.fitted)
            for view in sorted(self.estimate.cameras, key=lambda v: matching.agreement(v).excess):
                self._retime(view)
        return self.estimate

    def _place_on_more(self) -> bool:
        """False if there are no more moments. Only the cameras that need them are fitted to all."""
        if not self._evidence.grow():
            return False
        self._place([self._join, partial(self._join, is_thorough=True)])
        return True

    def _place(self, ways: Sequence[Way]) -> None:
        """An earlier way goes before a later one."""
        if not self._left:
            return
        sample = self._evidence.fitted
        self._newcomers = [
            Newcomer(view, known, sample, self._given.cameras.get(view))
            for view, known in enumerate(self._known)
        ]
        pairs = self._likeliest_pairs()
        while any(self._place_one(way, pairs) for way in ways):
            pass

    def _likeliest_pairs(self) -> list[Pair]:
        usable = [one for one in self._newcomers if one.guesses]
        if not usable:
            return []
        alike = np.array([one.likeness(self._evidence.fitted).ravel() for one in usable])
        kinship = alike @ alike.T
        order = sorted(permutations(range(len(usable)), 2), key=lambda pair: -kinship[pair])
        return [(usable[first].view, usable[second].view) for first, second in order]

    def _open(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Each camera that is not placed, with its likeliest partners that are."""
        placed = self.estimate.cameras
        counts = Counter[int]()
        chosen = []
        for view, partner in pairs:
            if view not in placed and (partner in placed or not placed):
                counts[view] += 1
                if counts[view] <= _PARTNERS and (partner, view) not in chosen:
                    chosen.append((view, partner))
        return chosen

    def _place_one(self, way: Way, pairs: Sequence[Pair]) -> bool:
        tried = self._tried.setdefault(way, set())
        for view, partner in self._open(pairs):
            if (view, partner) not in tried:
                tried.add((view, partner))
                if (joined := way(view, partner)) and self._can_be_fitted(view, joined.estimate):
                    if not self.estimate.cameras:
                        self._tried.clear()  # A partner that is placed is easier to join.
                    self._accept(view, joined.estimate)
                    return True
        return False

    def _can_be_fitted(self, view: int, estimate: Estimate) -> bool:
        """A clock that was found on a stretch may leave the chosen moments without its people."""
        self._evidence.retime({view: estimate.clocks[view]})
        while len(self._evidence.fitted.seen[view]) < LEAST_EVIDENCE:
            if not self._evidence.grow():
                self._evidence.retime({view: _AS_GIVEN})
                return False
        return True

    def _accept(self, view: int, estimate: Estimate) -> None:
        self.estimate |= estimate
        self._evidence.retime(estimate.clocks)
        self._retime(view)
        views = list(self.estimate.cameras)
        if _GROWTH * self._adjusted <= len(views) <= _SETTLED and self._left:
            matching = Matching(self.estimate, self._evidence.fitted, ROUGH)
            self.estimate = adjust(self.estimate, matching, self._known, views).estimate
            self._adjusted = len(views)

    def _retime(self, view: int) -> None:
        around = self._about(view)
        sample = self._evidence.fitted
        if len(around.cameras) > 1 and (clock := better_clock(view, around, sample, ROUGH)):
            self.estimate = self.estimate.placing(view, self.estimate.cameras[view], clock)
            self._evidence.retime({view: clock})

    def _about(self, view: int) -> Estimate:
        """A placed camera, and those that see most of its people."""
        people = Matching(self.estimate.of([view]), self._evidence.fitted).alone[view][0]
        shared = {v: shows(camera, people).sum() for v, camera in self.estimate.cameras.items()}
        others = sorted(shared.keys() - {view}, key=lambda other: -shared[other])
        return self.estimate.of([view, *(v for v in others[: _NEIGHBOURS - 1] if shared[v])])

    def _join(
        self,
        view: int,
        partner: int,
        stretch: Sample | None = None,
        clock: Clock = _AS_GIVEN,
        is_thorough: bool = False,
    ) -> Joined | None:
        """On the first moments, or on all; or on a `stretch` that holds only these two."""
        sample = stretch or self._evidence.fitted
        if not (stretch or is_thorough):
            sample = sample.only(np.arange(len(sample.times) // 2) < self._first_moments)
        if self.estimate.cameras:
            targets = [self.estimate.of([partner]) if stretch else self._about(partner)]
        else:
            unplaced = Estimate(scale=self._given.scale)
            guesses = self._newcomers[partner].guesses
            targets = [unplaced.placing(partner, guess, Clock()) for guess in guesses]
        newcomer = self._newcomers[view]
        placed = len(self.estimate.cameras)
        if newcomer.given and self._known[partner].given:
            as_given = targets[0].placing(view, newcomer.given, clock)
            if joined := join(view, [as_given], sample, self._known, placed):
                return joined
        starts = starts_by_votes(newcomer, clock, targets, partner, sample)
        return join(view, starts, sample, self._known, placed)

    def _join_a_little_late(self, view: int, partner: int) -> Joined | None:
        """For a camera whose calibration holds: the walkers' courses then show a lag of seconds."""
        given = self._newcomers[view].given
        if not (given and self._known[partner].given):
            return None
        around = self._about(partner) if self.estimate.cameras else self._given.of([partner])
        start = around.placing(view, given, _AS_GIVEN)
        clock = better_clock(view, start, self._evidence.fitted, ROUGH)
        if clock is None:
            return None
        self._evidence.retime({view: clock})
        start = start.placing(view, given, clock)
        joined = join(view, [start], self._evidence.fitted, self._known, len(self.estimate.cameras))
        if not joined:
            self._evidence.retime({view: _AS_GIVEN})
        return joined

    def _join_in_time(self, looks: int, most: int, view: int, partner: int) -> Joined | None:
        """At the likeliest lags, on a stretch of the footage in which the partner is busy."""
        sampler = self._evidence.sampler
        shared = self._evidence.clocks[partner]
        times = shared(sampler.busiest_stretch(self._evidence.all.seen[partner].time, looks))
        stretch = sampler.along(times, {view: shared, partner: shared})
        own, other = (self._newcomers[one].likeness(stretch) for one in (view, partner))
        for steps in likely_lags(own, other, most)[:_LAGS_TRIED]:
            clock = shared + Clock(steps * sampler.spacing)
            common = times[max(steps, 0) : len(times) + min(steps, 0)]
            stretch = sampler.along(common, {view: clock, partner: shared})
            if joined := self._join(view, partner, stretch, clock):
                return joined
        return None
