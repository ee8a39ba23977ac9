"""By how much a camera's clock is off: roughly without any geometry, and closer with it."""

from itertools import combinations

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.signal import find_peaks
from scipy.stats import median_abs_deviation

from mvdet.calibration.people.matching import Matching, near_pairs
from mvdet.calibration.people.records import Clock, Estimate, Sample
from mvdet.calibration.people.tracks import follow
from mvdet.calibration.people.voting import Places
from mvdet.detections import Array

_CELL = 0.6
"""Metres, of the maps by which two looks are compared. They are blurred by as much again."""
_MOST_CELLS = 40
"""Along each side."""
_NEIGHBOURS = 3
"""Looks this close in a row are alike in any camera, which says nothing."""
_FEWEST_LOOKS = 12
"""That two cameras must have in common at a lag."""
_STANDS_OUT = 3
"""Standard deviations among the lags, by which a likely one does."""
_LAGS = np.linspace(-2, 2, 41)
"""Seconds: for about so long, a walker keeps their course."""
_REACH = 4.0
"""Metres that they cover in that time, and the error of a place."""
_AGREEING = 4.0
"""The chi-square at which a box's support for a person has fallen to 1/e."""
_CLEARLY_BETTER = 0.15
_LEAST_GAIN = 6.0
"""The share and the number of boxes by which another clock must beat the present one."""
_WORTH_A_DRIFT = 1.1
"""The factor by which a drifting clock must beat a steady one."""
_MOST_DRIFT = 0.02
"""Such as 25 frames a second that are really 24.5."""
_MOST_MOMENTS = 40
"""Through each two of which a drifting clock is tried."""


def likeness(places: Places, looks: int) -> Array:
    """(looks, looks): how alike the people stand in each two looks of one camera.

    Cameras that watch the same floor at the same times find the same looks alike, wherever they
    stand. The result has a mean of about 0 and a norm of 1.
    """
    if not len(places.look):
        return np.zeros((looks, looks))
    low, high = np.percentile(places.xy, [2, 98], axis=0)
    cells = np.ceil((high - low) / _CELL).clip(1, _MOST_CELLS).astype(int)
    edges = [np.linspace(low[axis], high[axis] + 1e-6, cells[axis] + 1) for axis in (0, 1)]
    counts = np.histogramdd(
        np.column_stack([places.look, places.xy.clip(low, high)]), (np.arange(looks + 1), *edges)
    )[0]
    maps = gaussian_filter(counts, (0, 1, 1), mode="constant").reshape(looks, -1)
    is_used = maps.any(axis=1)
    maps[is_used] -= maps[is_used].mean(axis=0)
    maps /= np.maximum(np.linalg.norm(maps, axis=1, keepdims=True), 1e-9)
    alike = np.triu(maps @ maps.T, _NEIGHBOURS + 1)
    return np.asarray(alike / max(float(np.linalg.norm(alike)), 1e-9))


def likely_lags(own: Array, other: Array, most: int) -> list[int]:
    """From two cameras' `likeness` of evenly spaced looks: those to add to `own`'s, best first."""
    count = len(own)
    most = min(most, count - _FEWEST_LOOKS)
    lags = np.arange(-most, most + 1)
    scores = np.zeros(len(lags))
    for index, lag in enumerate(range(-most, most + 1)):
        ours = slice(max(0, -lag), count - max(0, lag))
        theirs = slice(max(0, lag), count - max(0, -lag))
        scores[index] = np.einsum("ij,ij", own[ours, ours], other[theirs, theirs]) / (
            count - abs(lag)
        )
    if not len(scores):
        return []
    bar = np.median(scores) + _STANDS_OUT * median_abs_deviation(scores, scale="normal")
    tops = find_peaks(np.pad(scores, 1, constant_values=-np.inf), bar)[0] - 1
    return [int(lag) for lag in lags[tops[np.argsort(-scores[tops])]]]


def better_clock(view: int, estimate: Estimate, sample: Sample, slack: float) -> Clock | None:
    """One under which a placed camera's boxes meet the others' walkers clearly more often."""
    support = _support(view, estimate, sample, slack)
    times = sample.times[::2]
    telling = np.argsort(-np.ptp(support, axis=1))[:_MOST_MOMENTS]
    best = _LAGS[support.argmax(axis=1)]
    first, second = np.array(list(combinations(telling, 2)), int).reshape(-1, 2).T
    drifts = (best[first] - best[second]) / (times[first] - times[second])
    offsets = np.append(_LAGS, best[first] - drifts * times[first])
    drifts = np.append(0 * _LAGS, drifts)
    lags = offsets[:, None] + drifts[:, None] * times
    by_moment = zip(lags.T, support, np.median(support, axis=1), strict=True)
    scores = np.sum([np.interp(at, _LAGS, row, usual, usual) for at, row, usual in by_moment], 0)
    scores[drifts != 0] /= _WORTH_A_DRIFT
    scores[np.abs(drifts) > _MOST_DRIFT] = 0
    present = scores[len(_LAGS) // 2]
    chosen = scores.argmax()
    if scores[chosen] - present < max(_LEAST_GAIN, _CLEARLY_BETTER * present):
        return None
    return estimate.clocks[view] + Clock(float(offsets[chosen]), float(drifts[chosen]))


def _support(view: int, estimate: Estimate, sample: Sample, slack: float) -> Array:
    """(moments, lags): about how many of its boxes would show one of the others' tracks."""
    others = Matching(estimate.of([v for v in estimate.cameras if v != view]), sample, slack)
    own = Matching(estimate.of([view]), sample, slack)
    tracks = follow(others)
    rows = np.flatnonzero(others.boxes)
    rows = rows[tracks.moves[tracks.of_person[rows]]]
    seen = sample.seen[view]
    alone = own.alone[view][0]
    box, row = near_pairs(
        seen.look, alone[:, :2], others.look[rows], others.states[rows, :2], _REACH
    )
    track = tracks.of_person[rows[row]]
    lapse = estimate.clocks[view](seen.time[box]) - tracks.time[track]
    states = tracks.states[track]
    people = np.ones((len(box), len(_LAGS), 4))
    people[..., :2] = (
        states[:, None, :2] + states[:, None, 3:] * (lapse[:, None] + _LAGS)[..., None]
    )
    people[..., 2] = states[:, None, 2]
    misfit = ((people @ own.forms[view][box]) * people).sum(axis=-1)
    per_box = np.zeros((len(seen), len(_LAGS)))
    np.maximum.at(per_box, box, np.exp(-misfit.clip(0, 100) / _AGREEING))
    support = np.zeros((len(sample.times) // 2, len(_LAGS)))
    np.add.at(support, seen.look // 2, per_box)
    return support
