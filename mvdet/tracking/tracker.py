"""An online tracker on the floor: a Kalman filter per person, matched by motion and by looks."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mvdet.detections import Array, Detections, Rows
from mvdet.errors import InputError
from mvdet.geometry.camera import Size
from mvdet.tracking.appearance import FEATURES, Looks, describe, difference
from mvdet.tracking.settings import TrackerSettings

_POSITION_NOISE = 0.17
"""Metres: the spread of a detection about its person."""
_WALKING = 0.75
"""The spread, in metres a second, of a velocity that nothing is known about."""
_STEADY = 4.0
"""Seconds over which a walker's velocity is forgotten."""
_NEW_PERSON = 8.0
"""The cost above which a detection is more likely someone new."""
_SAME_LOOK = 0.9
"""The difference in colours that speaks neither for a match nor against it."""
_MOST_LOOK = 1.5
"""The most that counts, so that one view with someone in front cannot end a track."""
_LOOK_MEMORY = 30.0
"""Clear sightings over which a person's colours are averaged, so that they follow the light."""
_GATE = 0.8
"""Metres by which a detection may lie beyond where a track could have walked."""
_FREEDOM = 6
"""Degrees of freedom of Student's t, since people turn more sharply than a Gaussian allows."""
_USUAL_VARIANCE = 0.1
"""Square metres, of a track that was just seen. A vaguer track pays for its wider reach."""
_TRUSTED_SPACING = 1.5
"""Seconds between frames, in which people can change places unnoticed."""

log = logging.getLogger(__name__)


def longest_absence(max_gap: float, pause: float) -> float:
    """Seconds since a person was last seen, beyond which a frame cannot show them again.

    `pause` is the time since the frame before. Whoever is back came back halfway through it, on
    average; but nobody can be followed through a pause that is longer than `max_gap`.
    """
    return 1e-6 + max_gap + (pause / 2 if pause <= max_gap else 0)


def check_spacing(times: Array, settings: TrackerSettings) -> None:
    """Refuse frames that are mostly too far apart to follow anyone through."""
    spacing = float(np.median(np.diff(times))) if len(times) > 1 else 0
    if spacing > settings.max_gap + 1e-6:
        raise InputError(
            f"the frames are {spacing:.3g} s apart, and a track ends after tracker.max_gap="
            f"{settings.max_gap:g} s. Take more of them (a lower step=), or use track=false"
        )
    if spacing > _TRUSTED_SPACING:
        log.warning(
            "the frames are %.3g s apart, so people will swap identities, and stays and crossings "
            "will be too few. Only the head counts can be trusted",
            spacing,
        )


@dataclass(frozen=True)
class _Tracks(Rows):
    ids: Array
    state: Array
    """(N, 2, 2): position and velocity, by axis."""
    covariance: Array
    """(N, 2, 2), the same for both axes."""
    seen: Array
    """When each was last detected."""
    colours: Array
    weights: Array


class Tracker:
    def __init__(
        self, settings: TrackerSettings, sizes: Sequence[Size], inside: Callable[[Array], Array]
    ) -> None:
        """`sizes` are the cameras'. `inside` tells which of (N, 2) positions lie in the area."""
        self.settings = settings
        self.sizes = sizes
        self.inside = inside
        self.next_id = 1
        self.time: float | None = None
        self.tracks = self._start(np.empty((0, 2)), np.empty(0, int), self._blind(0), 0)

    def _blind(self, count: int) -> Looks:
        colours = np.zeros((count, len(self.sizes), FEATURES), np.float32)
        return Looks(colours, np.zeros((count, len(self.sizes)), np.float32))

    @staticmethod
    def _start(xy: Array, ids: Array, looks: Looks, time: float) -> _Tracks:
        covariance = np.tile(np.diag([_POSITION_NOISE**2, _WALKING**2]), (len(xy), 1, 1))
        return _Tracks(
            ids,
            np.stack([xy, np.zeros(xy.shape)], 1),
            covariance,
            np.full(len(xy), float(time)),
            *looks,
        )

    def _predict(self, elapsed: float) -> None:
        """The velocity is an Ornstein-Uhlenbeck process, which is exact for any gap."""
        tau = _STEADY
        kept = np.exp(-elapsed / tau)
        motion = np.array([[1, tau * (1 - kept)], [0, kept]])
        shared = tau * (1 - kept) ** 2
        drift = tau * (2 * elapsed - tau * (3 - 4 * kept + kept**2))
        noise = _WALKING**2 * np.array([[drift, shared], [shared, 1 - kept**2]])
        self.tracks.state[:] = motion @ self.tracks.state
        self.tracks.covariance[:] = motion @ self.tracks.covariance @ motion.T + noise

    def _match(self, xy: Array, looks: Looks, time: float) -> tuple[Array, Array]:
        """Indices of tracks, and of the detections that continue them."""
        tracks = self.tracks
        squared = cdist(tracks.state[:, 0], xy, "sqeuclidean")
        reach = _GATE + self.settings.max_speed * (time - tracks.seen)
        rows, columns = np.nonzero(squared < (reach**2)[:, None])

        # The negative log-likelihood of a t distribution in the plane.
        variance = tracks.covariance[rows, 0, 0] + _POSITION_NOISE**2
        surprise = (_FREEDOM + 2) / 2 * np.log1p(squared[rows, columns] / variance / _FREEDOM)
        cost = surprise + np.log(variance / _USUAL_VARIANCE)

        gap, evidence = difference(Looks(tracks.colours, tracks.weights), rows, looks, columns)
        unlikeness = np.minimum(gap, _MOST_LOOK) - _SAME_LOOK
        cost += self.settings.appearance * np.sqrt(evidence) * unlikeness

        gains = np.zeros(squared.shape)
        gains[rows, columns] = np.minimum(cost - _NEW_PERSON, 0)
        rows, columns = linear_sum_assignment(gains)
        matched = gains[rows, columns] < 0
        return rows[matched], columns[matched]

    def update(
        self,
        time: float,
        people: Detections,
        images: Sequence[Array | None] = (),
        looks: Looks | None = None,
    ) -> Detections:
        """The same people, with identities. `time` is in seconds, and must not fall.

        People who have identities already keep them, which is how a stopped run is replayed.
        `looks` take the place of the `images`.
        """
        self._advance(time)
        looks = looks or self.looks(people, images)
        if people.ids is None:
            rows, columns = self._match(people.xy, looks, time)
        else:
            rows, columns = np.nonzero(self.tracks.ids[:, None] == people.ids)
        self._correct(rows, people.xy[columns], time)
        self._remember(rows, looks.of(columns))

        new = np.setdiff1d(np.arange(len(people)), columns)
        ids = people.ids
        if ids is None:
            ids = np.zeros(len(people), int)
            ids[columns] = self.tracks.ids[rows]
            ids[new] = self.next_id + np.arange(len(new))
        self.next_id = max(self.next_id, int(ids.max(initial=0)) + 1)

        # Whoever is unseen and should by now be past the edge has left, and would return as new.
        is_present = (self.tracks.seen == time) | self.inside(self.tracks.state[:, 0])
        born = self._start(people.xy[new], ids[new], looks.of(new), time)
        self.tracks = self.tracks[is_present] + born
        return replace(people, ids=ids)

    def _advance(self, time: float) -> None:
        """Move the tracks on to `time`, and end those that have been unseen for too long."""
        if self.time is not None and time < self.time:
            raise InputError(f"the time must not fall, but {time:g} s comes after {self.time:g} s")
        pause = 0 if self.time is None else time - self.time
        self.time = time
        self._predict(pause)
        unseen = time - self.tracks.seen
        self.tracks = self.tracks[unseen <= longest_absence(self.settings.max_gap, pause)]

    def looks(self, people: Detections, images: Sequence[Array | None]) -> Looks:
        if people.boxes is None or not self.settings.appearance:
            return self._blind(len(people))
        return describe(images, people.boxes, self.sizes)

    def _correct(self, rows: Array, xy: Array, time: float) -> None:
        """The Kalman update, for a measurement of the position alone."""
        tracks = self.tracks
        covariance = tracks.covariance[rows]
        gain = covariance[:, :, :1] / (covariance[:, :1, :1] + _POSITION_NOISE**2)
        innovation = xy - tracks.state[rows, 0]
        tracks.state[rows] += gain * innovation[:, None]
        tracks.covariance[rows] = covariance - gain * covariance[:, :1]
        tracks.seen[rows] = time

    def _remember(self, rows: Array, looks: Looks) -> None:
        """A running mean of the colours, weighted by how clear each sighting was."""
        tracks = self.tracks
        total = tracks.weights[rows] + looks.weights
        share = (looks.weights / np.maximum(total, 1e-6))[..., None]
        tracks.colours[rows] += share * (looks.colours - tracks.colours[rows])
        tracks.weights[rows] = np.minimum(total, _LOOK_MEMORY)
