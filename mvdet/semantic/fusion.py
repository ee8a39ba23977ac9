"""From each camera's boxes to people on the floor. A person has at most one box per camera."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import PositiveFloat
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import expit, logit

from mvdet.detections import Array, Boxes, Detections
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.polygons import box_area, box_intersection
from mvdet.geometry.rig import Rig
from mvdet.models.nms import nms_points
from mvdet.semantic.sightings import Sightings
from mvdet.settings import Settings, Share

_GAIN = 16.0
"""A box joins a person if it adds less than this to the chi-square."""
_DOUBT = 20.0
"""What a box with a score of 0 would lose of that gain."""
_PARTNERS = 3
_BASE, _PER_BOX, _PER_MISS = -1.2, 1.0, 3.0
"""Log-odds that a person is real: to begin with, for each box, and for each view that should
have shown the person and has no box."""
_TOO_CLOSE = 0.35
_PART = 0.8


class FusionOptions(Settings):
    """conf/fusion/*.yaml describe each key."""

    rule: Literal["evidence", "paper"]
    radius: PositiveFloat
    threshold: Share


def fuse(
    rig: Rig, seen: Sightings, found: Sequence[Boxes | None], options: FusionOptions
) -> Detections:
    """Scored people, before `options.threshold`.

    `seen` are the boxes to fuse. `found` are all boxes, with None for a camera that is down.
    """
    if options.rule == "paper":
        groups = components(seen.feet, seen.view, len(rig), options.radius)
        used = groups >= 0
        xy = (seen.feet[groups] * used[..., None]).sum(axis=1) / used.sum(axis=1, keepdims=True)
        score = (seen.boxes.score[groups] * used).sum(axis=1) / used.sum(axis=1)
        return Detections(xy, score, boxes=rig.boxes(xy, 1.7))
    groups = group(seen, len(rig), options.radius)
    states = seen.solve(groups)[0]
    xy, heights = states[:, :2] + seen.origin, states[:, 2].clip(0.8, 2.3)
    expected = Cylinders.project(rig, xy, heights, width=0.5).boxes()
    odds = _log_odds(rig, seen, groups, expected, found)
    # The detector's own box is the tighter one, unless it holds only a part of the person.
    found_boxes, framed = seen.boxes.xyxy[groups], rig.clip(expected)
    part = (found_boxes[..., 2:] - found_boxes[..., :2]).max(-1) < _PART * (
        framed[..., 2:] - framed[..., :2]
    ).max(-1)
    boxes = np.where(((groups >= 0) & ~part)[..., None], found_boxes, framed)
    return Detections(xy, expit(odds), heights=heights, boxes=boxes)[
        nms_points(xy, odds, _TOO_CLOSE)
    ]


def components(feet: Array, view: Array, views: int, radius: float) -> Array:
    """The paper's rule, as (people, views) box indices with -1 for none.

    Boxes nearest the origin seed components first. The nearest free box joins while it comes from
    another camera, and lies within `radius` of every member.
    """
    distance, free, groups = cdist(feet, feet), np.ones(len(feet), bool), []
    for seed in np.argsort(np.linalg.norm(feet, axis=1), kind="stable"):
        if not free[seed]:
            continue
        members, allowed = np.full(views, -1), free.copy()
        while allowed.any():
            box = seed if allowed[seed] else np.where(allowed, distance[seed], np.inf).argmin()
            members[view[box]], free[box] = box, False
            allowed &= (distance[box] <= radius) & (view != view[box])
        groups.append(members)
    return np.array(groups, int).reshape(-1, views)


def group(seen: Sightings, views: int, radius: float) -> Array:
    """Boxes that show one person, as (people, views) indices with -1 for none.

    Every pair of boxes that could be one person collects the best-fitting box of each other view.
    The best-supported of these guesses win their boxes, and the rest guess again.
    """
    pairs, free, groups = _likely_pairs(seen, views, radius), np.ones(len(seen) + 1, bool), []
    guesses, support = np.zeros((len(pairs), views), int), np.zeros(len(pairs))
    stale = np.ones(len(pairs), bool)
    while len(pairs):
        new = guesses[stale] = _grow(seen, pairs[stale], free[:-1], views)
        per_box = _GAIN + _DOUBT * (seen.boxes.score[new] - 1)
        support[stale] = (per_box * (new >= 0)).sum(axis=1) - seen.solve(new)[1]
        best = np.flatnonzero(support >= support.max() - _GAIN)
        for members in guesses[best[np.argsort(-support[best], kind="stable")]]:
            if free[members].all():
                free[members], free[-1] = False, True  # The last entry stands for "no box".
                groups.append(members)
        alive = free[pairs].all(axis=1)
        pairs, guesses, support = pairs[alive], guesses[alive], support[alive]
        stale = np.asarray(~free[guesses].all(axis=1))
    free = free[:-1]
    singles = np.where(seen.view[free, None] == np.arange(views), np.flatnonzero(free)[:, None], -1)
    return np.vstack([*groups, singles])


def _likely_pairs(seen: Sightings, views: int, radius: float) -> Array:
    """(P, 2) boxes that could be one person: for each box, its best few in each later view."""
    pairs = KDTree(seen.alone()).query_pairs(radius, output_type="ndarray")
    pairs = pairs[seen.view[pairs[:, 0]] != seen.view[pairs[:, 1]]]
    misfit = seen.solve(pairs)[1]
    pairs, misfit = pairs[misfit < _GAIN], misfit[misfit < _GAIN]
    slot = pairs[:, 0] * views + seen.view[pairs[:, 1]]
    order = np.lexsort((misfit, slot))
    rank = np.arange(len(order)) - np.searchsorted(slot[order], slot[order])
    return pairs[order[rank < _PARTNERS]]


def _grow(seen: Sightings, pairs: Array, free: Array, views: int) -> Array:
    guesses, rows = np.full((len(pairs), views), -1), np.arange(len(pairs))
    guesses[rows[:, None], seen.view[pairs]] = pairs
    own = guesses >= 0
    for slack in (1.5, 1.0):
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


def _log_odds(
    rig: Rig, seen: Sightings, groups: Array, expected: Array, found: Sequence[Boxes | None]
) -> Array:
    """Boxes speak for a person. A view with none speaks against, if it had a clear sight."""
    used = groups >= 0
    confidence = logit(seen.boxes.score.clip(0.02, 0.995))
    framed = rig.clip(expected)
    odds = _BASE + ((_PER_BOX + 0.5 * (confidence[groups] - 2.5)) * used).sum(axis=1)
    for view, boxes in enumerate(found):
        if boxes is not None:
            area = np.maximum(box_area(expected[:, view]), 1e-9)
            covered = box_intersection(framed[:, view], boxes.xyxy).sum(axis=1)
            for polygon in rig[view].ignore:
                bounds = np.concatenate([polygon.min(axis=0), polygon.max(axis=0)])
                covered += box_intersection(framed[:, view], bounds[None])[:, 0]
            clear = np.nan_to_num((box_area(framed[:, view]) - covered) / area).clip(0, 1)
            large = np.nan_to_num(np.sqrt(area) / (0.04 * min(rig[view].size))).clip(0, 1)
            odds -= (
                _PER_MISS
                * ~used[:, view]
                * (0.15 + 0.85 * clear)
                * large**2
                * (box_area(framed[:, view]) > 0.5 * area)
            )
    return odds
