"""People neither appear nor vanish between two frames that are close together."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import expit, logit

from mvdet.detections import Array, Detections, Rows

_LONGEST_PAUSE = 1.5
"""Seconds between frames, at which the earlier says nothing of the later."""
_SCATTER = 0.3
_WANDER = 0.6
"""Metres, and metres a second: how far from where they were expected someone turns up."""
_ODDS_IF_EXPECTED = 2.0
_ODDS_IF_NEW = -1.0
"""Log-odds for someone who continues a track, and for someone who does not."""
_LEAST_NEARNESS = 0.02
"""Of a Gaussian, at nearly three times that spread."""
_SURE_SCORE = 1 - 1e-9
"""A score of 1 has no logit."""
_STEADY = 0.6
"""Seconds over which a velocity is averaged."""
_LONGEST_HIDDEN = 0.6
"""Seconds for which someone with no box is taken to walk on."""
_ODDS_IF_HIDDEN = 2.0
"""The log-odds of such a person, just after a sure sighting, where no camera could see them."""
_OWN_ROOM = 0.6
"""Metres. Anyone who is found nearer than this to a hidden person may well be that person."""


@dataclass(frozen=True)
class _Tracks(Rows):
    xy: Array = field(default_factory=lambda: np.empty((0, 2)))
    velocity: Array = field(default_factory=lambda: np.empty((0, 2)))
    heights: Array = field(default_factory=lambda: np.empty(0))
    score: Array = field(default_factory=lambda: np.empty(0))
    """When last seen."""
    unseen: Array = field(default_factory=lambda: np.empty(0))
    """Seconds."""


class Continuity:
    """Call `rescored`, and then `with_hidden`, for each frame. The time may also run backwards."""

    def __init__(self) -> None:
        self._time: float | None = None
        self._seen = _Tracks()
        self._lost = _Tracks()

    def rescored(self, people: Detections, time: float | None) -> Detections:
        """Those who continue a track gain, and flickers lose."""
        assert people.heights is not None
        pause = math.inf if time is None or self._time is None else abs(time - self._time)
        self._time = time
        still = np.zeros(people.xy.shape)
        if pause >= _LONGEST_PAUSE or not pause:
            self._seen = _Tracks(people.xy, still, people.heights, people.score, still[:, 0])
            self._lost = _Tracks()
            return people
        tracks = self._seen + self._lost
        tracks = replace(
            tracks, xy=tracks.xy + pause * tracks.velocity, unseen=tracks.unseen + pause
        )
        spread = _SCATTER + _WANDER * tracks.unseen[:, None]
        nearness = np.exp(-cdist(tracks.xy, people.xy, "sqeuclidean") / (2 * spread**2))
        support = nearness * tracks.score[:, None]
        rows, columns = linear_sum_assignment(support * (1 + people.score), maximize=True)
        is_match = nearness[rows, columns] > _LEAST_NEARNESS
        rows, columns = rows[is_match], columns[is_match]

        odds = np.full(len(people), _ODDS_IF_NEW)
        odds[columns] += (_ODDS_IF_EXPECTED - _ODDS_IF_NEW) * support[rows, columns]
        trust = 1 - pause / _LONGEST_PAUSE
        score = expit(logit(people.score.clip(max=_SURE_SCORE)) + trust * odds)

        velocity = still.copy()
        surprise = people.xy[columns] - tracks.xy[rows]
        velocity[columns] = tracks.velocity[rows] + surprise / np.maximum(
            tracks.unseen[rows, None], _STEADY
        )
        self._seen = _Tracks(people.xy, velocity, people.heights, score, still[:, 0])
        lost = tracks[np.setdiff1d(np.arange(len(tracks)), rows)]
        self._lost = lost[lost.unseen <= _LONGEST_HIDDEN]
        return replace(people, score=score)

    def with_hidden(
        self, people: Detections, unseen: Callable[[Array, Array], Detections]
    ) -> Detections:
        """Add those who were there just now. `unseen` makes people of positions and heights."""
        likely = people.xy[people.score > 0.5]
        lost = self._lost
        lost = lost[cdist(lost.xy, likely).min(axis=1, initial=np.inf) > _OWN_ROOM]
        if not len(lost):
            return people
        hidden = unseen(lost.xy, lost.heights)
        odds = math.exp(_ODDS_IF_HIDDEN) * (1 - lost.unseen / _LONGEST_HIDDEN) * hidden.score
        return people + replace(hidden, score=lost.score * odds / (1 + odds))
