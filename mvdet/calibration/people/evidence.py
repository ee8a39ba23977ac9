"""The sample that a solution rests on, as it grows and as the clocks change."""

from collections.abc import Mapping

import numpy as np

from mvdet.calibration.people.records import Clock, Sample, Seen
from mvdet.calibration.people.sampling import Sampler

_HELD_OUT = 5
"""Every fifth moment is not fitted."""


class Evidence:
    def __init__(self, sampler: Sampler, most_moments: int) -> None:
        self.sampler = sampler
        self.clocks = dict.fromkeys(range(len(sampler.clocks)), Clock())
        self._most_moments = most_moments
        self._seen: dict[int, Seen] = {}

    def grow(self, moments: int | None = None) -> bool:
        """To twice as many moments, unless a number is given. False if there are no more."""
        wanted = min(moments or 2 * len(self.sampler.moments), self._most_moments)
        has_grown = self.sampler.grow(wanted, self.clocks)
        if has_grown or not self._seen:
            self._look(self.clocks)
        return has_grown

    def retime(self, clocks: Mapping[int, Clock]) -> None:
        changed = {view: clock for view, clock in clocks.items() if clock != self.clocks[view]}
        if changed:
            self.clocks |= changed
            self._look(changed)

    def _look(self, clocks: Mapping[int, Clock]) -> None:
        new = self.sampler.sample(clocks)
        self._seen = {**self._seen, **new.seen}
        self.all = Sample(new.times, self._seen)
        is_held_out = np.arange(len(self.sampler.moments)) % _HELD_OUT == _HELD_OUT - 1
        self.fitted = self.all.only(~is_held_out)
        self.held_out = self.all.only(is_held_out)
