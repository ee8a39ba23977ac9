"""From the fitted clocks to the changes that are worth making."""

import numpy as np

from mvdet.calibration.people.adjustment import Fit
from mvdet.calibration.people.records import Clock
from mvdet.calibration.people.sampling import Sampler
from mvdet.calibration.people.verdict import clock_doubts
from mvdet.detections import Array
from mvdet.footage.selection import nearest, spread

_SIGNIFICANT = 2
"""Standard deviations. The adjustment's are generous, since it discounts its boxes."""
_PICTURES = 200
"""By which a lag is found under which two cameras' pictures coincide."""


def changes_of_clocks(fit: Fit, sampler: Sampler) -> dict[int, Clock]:
    """Against the clock that most of the others agree with, or the first of two."""
    clocks = fit.estimate.clocks
    views = sorted(clocks)
    ends = np.array([clocks[view](sampler.frames[[0, -1]]) for view in views])
    reference = views[np.abs(ends[:, None] - ends).sum(axis=(1, 2)).round(6).argmin()]
    doubts = clock_doubts(fit, reference)
    changes = {}
    for view in views:
        found = clocks[view] - clocks[reference]
        own = sampler.clocks[view]
        # A lesser change would pair the same pictures.
        least = (sampler.live_interval or float(np.median(np.diff(own)))) / 2
        least_drift = max(least / sampler.frames[-1], _SIGNIFICANT * doubts[view].drift)
        if abs(found.drift) > least_drift and not sampler.live_interval:
            changes[view] = found
        elif abs(found.offset) < max(least, _SIGNIFICANT * doubts[view].offset):
            changes[view] = Clock()
        elif sampler.live_interval:
            changes[view] = Clock(found.offset)
        else:
            changes[view] = Clock(_coinciding(own, sampler.clocks[reference], found.offset))
    return changes


def _coinciding(own: Array, reference: Array, offset: float) -> float:
    """The lag near `offset` that puts most pictures on the reference's, if there is one.

    In footage of which only some frames were saved, any other would leave them unpaired.
    """
    times = own[spread(range(len(own)), _PICTURES)]
    times = times[(times + offset >= reference[0]) & (times + offset <= reference[-1])]
    lags, counts = np.unique(
        (reference[nearest(reference, times + offset)] - times).round(4), return_counts=True
    )
    return float(lags[counts.argmax()]) if 2 * counts.max(initial=0) > len(times) else offset
