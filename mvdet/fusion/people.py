"""From each camera's boxes to people on the floor. A person has at most one box per camera."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import expit, logit

from mvdet.detections import Array, Boxes, Detections
from mvdet.fusion.settings import FusionSettings
from mvdet.fusion.sightings import Sightings
from mvdet.geometry.camera import Camera
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.person import PAPER_HEIGHT
from mvdet.geometry.polygons import box_area, box_intersection
from mvdet.geometry.rig import Rig
from mvdet.models.nms import nms_points

_GAIN = 16.0
"""A box joins a person if it adds less than this to the chi-square."""
_DOUBT = 20.0
"""What a box with a score of 0 would lose of that gain."""
_PARTNERS = 3
"""The boxes of each other view that a box is tried with. More only cost time."""
_SLACKS = (1.5, 1.0)
"""Multiples of that gain, in turn: two boxes place a person more loosely than all of theirs."""

_PRIOR_LOG_ODDS = -1.2
"""That a person is real, before any box. One typical box alone then gives less than even odds."""
_ODDS_PER_BOX = 1.0
_ODDS_PER_MISS = 3.0
"""Log-odds for a box, and against a view that had a clear sight of the person and has no box."""
_TYPICAL_BOX_LOGIT = 2.5
_CONFIDENCE_WEIGHT = 0.5
"""Log-odds for each logit by which a box is surer than a typical one, of score 0.92."""
_SCORE_RANGE = (0.02, 0.995)
"""Scores are held to this, since labels and saturated detectors give an infinite logit."""
_MISS_IF_COVERED = 0.15
"""The share of a miss that counts though others' boxes cover the place: heads often show."""
_RELIABLE_SIZE = 0.04
"""The side of a box, as a share of the picture's shorter one, below which detectors miss people."""
_FRAMED = 0.5
"""The share of a box that must be in the picture, for a miss to count."""

_HEIGHT_RANGE = (0.8, 2.3)
"""Metres, from a small child to the tallest adult."""
_BOX_WIDTH = 0.5
"""Metres. A detector's box is a little tighter than a person's cylinder."""
_TOO_CLOSE = 0.35
"""Metres, within which two people cannot both stand."""
_PART = 0.8
"""A box that is shorter than this share of the expected one holds only a part of the person."""


def fuse(
    rig: Rig, seen: Sightings, found: Sequence[Boxes | None], settings: FusionSettings
) -> Detections:
    """Scored people, before `settings.threshold`.

    `seen` are the boxes to fuse. `found` are all boxes, with None for a camera that is down.
    """
    if settings.rule == "paper":
        return _averaged(rig, seen, components(seen.feet, seen.view, len(rig), settings.radius))
    groups = group(seen, len(rig), settings.radius)
    states = seen.solve(groups)[0]
    xy = states[:, :2] + seen.origin
    heights = states[:, 2].clip(*_HEIGHT_RANGE)
    expected = Cylinders.project(rig, xy, heights, width=_BOX_WIDTH).boxes()
    log_odds = _log_odds(rig, seen, groups, expected, found)
    framed = rig.clip(expected)
    detected = _has_whole_box(seen, groups, framed)
    boxes = np.where(detected[..., None], seen.boxes.xyxy[groups], framed)
    people = Detections(xy, expit(log_odds), heights=heights, boxes=boxes, detected=detected)
    return people[nms_points(xy, log_odds, _TOO_CLOSE)]


def _averaged(rig: Rig, seen: Sightings, groups: Array) -> Detections:
    """The paper's people: the mean of each component's foot points."""
    has_box = groups >= 0
    count = has_box.sum(axis=1)
    xy = (seen.feet[groups] * has_box[..., None]).sum(axis=1) / count[:, None]
    score = (seen.boxes.score[groups] * has_box).sum(axis=1) / count
    return Detections(xy, score, boxes=rig.boxes(xy, PAPER_HEIGHT))


def _has_whole_box(seen: Sightings, groups: Array, expected: Array) -> Array:
    """The detector's own box is the tighter one, unless it holds only a part of the person."""

    def longer_side(boxes: Array) -> Array:
        return (boxes[..., 2:] - boxes[..., :2]).max(axis=-1)

    detected = seen.boxes.xyxy[groups]
    is_part = longer_side(detected) < _PART * longer_side(expected)
    return (groups >= 0) & ~is_part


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


def _log_odds(
    rig: Rig, seen: Sightings, groups: Array, expected: Array, found: Sequence[Boxes | None]
) -> Array:
    """Boxes speak for a person. A view with none speaks against, if it had a clear sight."""
    has_box = groups >= 0
    confidence = logit(seen.boxes.score.clip(*_SCORE_RANGE))
    above_typical = confidence[groups] - _TYPICAL_BOX_LOGIT
    support_per_box = _ODDS_PER_BOX + _CONFIDENCE_WEIGHT * above_typical
    log_odds = _PRIOR_LOG_ODDS + (support_per_box * has_box).sum(axis=1)
    framed = rig.clip(expected)
    for view, boxes in enumerate(found):
        if boxes is not None:
            sight = _sight(rig[view], expected[:, view], framed[:, view], boxes)
            log_odds -= _ODDS_PER_MISS * ~has_box[:, view] * sight
    return log_odds


def _sight(camera: Camera, expected: Array, framed: Array, others: Boxes) -> Array:
    """From 0 to 1: how surely a detector would have found people in these (N, 4) boxes."""
    area = np.maximum(box_area(expected), 1e-9)
    area_in_picture = box_area(framed)
    covered = box_intersection(framed, others.xyxy).sum(axis=1)
    for polygon in camera.ignore:
        bounds = np.concatenate([polygon.min(axis=0), polygon.max(axis=0)])
        covered += box_intersection(framed, bounds[None])[:, 0]
    clear_share = np.nan_to_num((area_in_picture - covered) / area).clip(0, 1)
    clearness = _MISS_IF_COVERED + (1 - _MISS_IF_COVERED) * clear_share
    size = np.nan_to_num(np.sqrt(area) / (_RELIABLE_SIZE * min(camera.size))).clip(0, 1)
    return clearness * size**2 * (area_in_picture > _FRAMED * area)
