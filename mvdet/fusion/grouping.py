"""Which boxes show one person. A person has at most one box per camera."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from mvdet.detections import Array
from mvdet.fusion.sightings import Sightings

_GAIN = 16.0
"""A box joins a person if it adds less than this to the chi-square."""
_DOUBT = 20.0
"""What a box with a score of 0 would lose of that gain."""
_PARTNERS = 3
"""The boxes of each other view that a box is tried with. More only cost time."""
_SLACKS = (1.5, 1.0)
"""Multiples of that gain, in turn: two boxes place a person more loosely than all of theirs."""


def components(feet: Array, view: Array, views: int, radius: float) -> Array:
    """The paper's rule, as (people, views) box indices with -1 for none.

    Boxes nearest the origin seed components first. The nearest free box joins while it comes from
    another camera, and lies within `radius` of every member.
    """
    distance = cdist(feet, feet)
    free = np.ones(len(feet), bool)
    groups = []
    for seed in np.argsort(np.linalg.norm(feet, axis=1), kind="stable"):
        if not free[seed]:
            continue
        members = np.full(views, -1)
        allowed = free.copy()
        while allowed.any():
            box = seed if allowed[seed] else np.where(allowed, distance[seed], np.inf).argmin()
            members[view[box]] = box
            free[box] = False
            allowed &= (distance[box] <= radius) & (view != view[box])
        groups.append(members)
    return np.array(groups, int).reshape(-1, views)


def group(seen: Sightings, views: int, radius: float) -> Array:
    """Boxes that show one person, as (people, views) indices with -1 for none.

    Every pair of boxes that could be one person collects the best-fitting box of each other view.
    The best-supported of these guesses win their boxes, and the rest guess again.
    """
    pairs = _likely_pairs(seen, views, radius)
    free = np.ones(len(seen) + 1, bool)
    groups = []
    guesses = np.zeros((len(pairs), views), int)
    support = np.zeros(len(pairs))
    stale = np.ones(len(pairs), bool)
    while len(pairs):
        new = guesses[stale] = _grow(seen, pairs[stale], free[:-1], views)
        per_box = _GAIN + _DOUBT * (seen.boxes.score[new] - 1)
        support[stale] = (per_box * (new >= 0)).sum(axis=1) - seen.solve(new)[1]
        best = np.flatnonzero(support >= support.max() - _GAIN)
        for members in guesses[best[np.argsort(-support[best], kind="stable")]]:
            if free[members].all():
                free[members] = False
                free[-1] = True  # The last entry stands for "no box".
                groups.append(members)
        alive = free[pairs].all(axis=1)
        pairs = pairs[alive]
        guesses = guesses[alive]
        support = support[alive]
        stale = np.asarray(~free[guesses].all(axis=1))
    free = free[:-1]
    singles = np.where(seen.view[free, None] == np.arange(views), np.flatnonzero(free)[:, None], -1)
    return np.vstack([*groups, singles])


def _likely_pairs(seen: Sightings, views: int, radius: float) -> Array:
    """(P, 2) boxes that could be one person: for each box, its best few in each later view."""
    pairs = KDTree(seen.alone()).query_pairs(radius, output_type="ndarray")
    pairs = pairs[seen.view[pairs[:, 0]] != seen.view[pairs[:, 1]]]
    misfit = seen.solve(pairs)[1]
    pairs = pairs[misfit < _GAIN]
    misfit = misfit[misfit < _GAIN]
    slot = pairs[:, 0] * views + seen.view[pairs[:, 1]]
    order = np.lexsort((misfit, slot))
    rank = np.arange(len(order)) - np.searchsorted(slot[order], slot[order])
    return pairs[order[rank < _PARTNERS]]


def _grow(seen: Sightings, pairs: Array, free: Array, views: int) -> Array:
    guesses = np.full((len(pairs), views), -1)
    rows = np.arange(len(pairs))
    guesses[rows[:, None], seen.view[pairs]] = pairs
    own = guesses >= 0
    for slack in _SLACKS:
        states = seen.solve(guesses)[0]
        for view in range(views):
            boxes = np.flatnonzero(free & (seen.view == view))
            if len(boxes):
                misfit = seen.misfit(states, boxes)
                best = np.where(
                    misfit.min(axis=1) < slack * _GAIN, boxes[misfit.argmin(axis=1)], -1
                )
                guesses[:, view] = np.where(own[:, view], guesses[:, view], best)
    return guesses
