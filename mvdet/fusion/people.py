"""From each camera's boxes to scored people on the floor, one frame after another."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from mvdet.detections import Array, Boxes, Detections
from mvdet.fusion.continuity import Continuity
from mvdet.fusion.grouping import components, group
from mvdet.fusion.misses import MissRates, sight
from mvdet.fusion.settings import FusionSettings
from mvdet.fusion.sightings import Sightings
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.person import PAPER_HEIGHT
from mvdet.geometry.rig import Rig
from mvdet.models.nms import nms_points

_PRIOR_LOG_ODDS = -2.8
_ODDS_PER_BOX = 1.0
_ODDS_PER_LOGIT = 0.48
"""That a person is real: before any box, for each box, and for each logit of a box's score. They
come from a logistic fit. One box alone needs a score of 0.95, and four of any score are enough."""
_SCORE_RANGE = (0.02, 0.999)
"""Scores are held to this, since labels and saturated detectors give an infinite logit."""
_SURE_ODDS = 2.0
"""The log-odds from the other views and from the past, at which a person tests a view."""

_HEIGHT_RANGE = (0.8, 2.3)
"""Metres, from a small child to the tallest adult."""
_BOX_WIDTH = 0.5
"""Metres. A detector's box is a little tighter than a person's cylinder."""
_TOO_CLOSE = 0.35
"""Metres, within which two people cannot both stand."""
_PART = 0.8
"""A box that is shorter than this share of the expected one holds only a part of the person."""


class Fuser:
    """It learns from the frames that it has fused: whom to expect, and what each camera misses."""

    def __init__(self, rig: Rig, settings: FusionSettings) -> None:
        self._rig = rig
        self._settings = settings
        self._misses = MissRates(rig)
        self._continuity = Continuity()

    def __call__(
        self, seen: Sightings, found: Sequence[Boxes | None], time: float | None = None
    ) -> Detections:
        """Scored people, before `settings.threshold`.

        `seen` are the boxes to fuse. `found` are all boxes, with None for a camera that is down.
        """
        rig = self._rig
        radius = self._settings.radius
        if self._settings.rule == "paper":
            return _averaged(rig, seen, components(seen.feet, seen.view, len(rig), radius))
        groups = group(seen, len(rig), radius)
        states = seen.solve(groups)[0]
        xy = states[:, :2] + seen.origin
        heights = states[:, 2].clip(*_HEIGHT_RANGE)
        expected = Cylinders.project(rig, xy, heights, width=_BOX_WIDTH).boxes()
        framed = rig.clip(expected)
        has_box = groups >= 0
        detected = _has_whole_box(seen, groups, framed)
        boxes = np.where(detected[..., None], seen.boxes.xyxy[groups], framed)

        sights = sight(rig, expected, found)
        for_a_box = _ODDS_PER_BOX + _ODDS_PER_LOGIT * logit(seen.boxes.score.clip(*_SCORE_RANGE))
        by_view = np.where(has_box, for_a_box[groups], self._misses.log_odds(expected, sights))
        log_odds = _PRIOR_LOG_ODDS + by_view.sum(axis=1)
        kept = nms_points(xy, log_odds, _TOO_CLOSE)
        people = Detections(xy, expit(log_odds), heights=heights, boxes=boxes, detected=detected)
        people = self._continuity.rescored(people[kept], time)

        from_the_rest = logit(people.score)[:, None] - by_view[kept]
        self._misses.learn(
            expected[kept], sights[kept] * (from_the_rest > _SURE_ODDS), has_box[kept]
        )
        return self._continuity.with_hidden(people, lambda xy, tall: self._unseen(xy, tall, found))

    def _unseen(self, xy: Array, heights: Array, found: Sequence[Boxes | None]) -> Detections:
        """People with no box. Their score is the chance that every camera would miss them."""
        expected = Cylinders.project(self._rig, xy, heights, width=_BOX_WIDTH).boxes()
        log_odds = self._misses.log_odds(expected, sight(self._rig, expected, found))
        return Detections(
            xy,
            np.exp(log_odds.sum(axis=1)),
            heights=heights,
            boxes=self._rig.clip(expected),
            detected=np.zeros(log_odds.shape, bool),
        )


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
