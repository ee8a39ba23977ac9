"""An online tracker on the floor: a Kalman filter per person, matched by motion and by looks."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mvdet.detections import Array, Detections
from mvdet.errors import InputError
from mvdet.settings import Settings
from mvdet.tracking.appearance import FEATURES, Looks, describe, difference

_POSITION_NOISE = 0.17
_WALKING = 0.75
"""The spread, in metres a second, of a velocity that nothing is known about."""
_STEADY = 4.0
"""Seconds over which a walker's velocity is forgotten."""
_NEW_PERSON = 8.0
"""The cost above which a detection is more likely someone new."""
_SAME_LOOK, _MOST_LOOK = 0.9, 1.5
_LOOK_MEMORY = 30.0
_TRUSTED_SPACING = 1.5
"""Seconds between frames, in which people can change places unnoticed."""

log = logging.getLogger(__name__)


class TrackerOptions(Settings):
    """conf/tracker/default.yaml describes each key."""

    max_gap: PositiveFloat
    max_speed: PositiveFloat
    appearance: NonNegativeFloat


def longest_absence(max_gap: float, pause: float) -> float:
    """Seconds since a person was last seen, beyond which a frame cannot show them again.

    `pause` is the time since the frame before. Whoever is back came back halfway through it, on
    average; but nobody can be followed through a pause that is longer than `max_gap`.
    """
    return 1e-6 + max_gap + (pause / 2 if pause <= max_gap else 0)


def check_spacing(times: Array, options: TrackerOptions) -> None:
    """Refuse frames that are mostly too far apart to follow anyone through."""
    spacing = float(np.median(np.diff(times))) if len(times) > 1 else 0
    if spacing > options.max_gap + 1e-6:
        raise InputError(
            f"the frames are {spacing:.3g} s apart, and a track ends after tracker.max_gap="
            f"{options.max_gap:g} s. Take more of them (a lower step=), or use track=false"
        )
    if spacing > _TRUSTED_SPACING:
        log.warning(
            "the frames are %.3g s apart, so people will swap identities, and stays and crossings "
            "will be too few. Only the head counts can be trusted",
            spacing,
        )


@dataclass
class _Tracks:
    ids: Array
    state: Array
    """(N, 2, 2): position and velocity, by axis."""
    covariance: Array
    """(N, 2, 2), the same for both axes."""
    seen: Array
    """When each was last detected."""
    colours: Array
    weights: Array

    def __getitem__(self, keep: Array) -> "_Tracks":
        return _Tracks(*(column[keep] for column in vars(self).values()))

    def __add__(self, new: "_Tracks") -> "_Tracks":
        return _Tracks(
            *map(np.concatenate, zip(vars(self).values(), vars(new).values(), strict=True))
        )


class Tracker:
    def __init__(
        self, options: TrackerOptions, views: int, inside: Callable[[Array], Array]
    ) -> None:
        """`inside` tells which of (N, 2) positions lie in the area."""
        self.options, self.views, self.inside, self.next_id = options, views, inside, 1
        self.time: float | None = None
        self.tracks = self._start(np.empty((0, 2)), np.empty(0, int), self._blind(0), 0)

    def _blind(self, count: int) -> Looks:
        colours = np.zeros((count, self.views, FEATURES), np.float32)
        return Looks(colours, np.zeros((count, self.views), np.float32))

    @staticmethod
    def _start(xy: Array, ids: Array, looks: Looks, time: float) -> _Tracks:
        covariance = np.tile(np.diag([_POSITION_NOISE**2, _WALKING**2]), (len(xy), 1, 1))
        return _Tracks(
            ids, np.stack([xy, 0 * xy], 1), covariance, np.full(len(xy), float(time)), *looks
        )

    def _predict(self, elapsed: float) -> None:
        """The velocity is an Ornstein-Uhlenbeck process, which is exact for any gap."""
        kept, tau = np.exp(-elapsed / _STEADY), _STEADY
        motion = np.array([[1, tau * (1 - kept)], [0, kept]])
        shared = tau * (1 - kept) ** 2
        drift = tau * (2 * elapsed - tau * (3 - 4 * kept + kept**2))
        noise = _WALKING**2 * np.array([[drift, shared], [shared, 1 - kept**2]])
        self.tracks.state = motion @ self.tracks.state
        self.tracks.covariance = motion @ self.tracks.covariance @ motion.T + noise

    def _match(self, xy: Array, looks: Looks, time: float) -> tuple[Array, Array]:
        tracks, options = self.tracks, self.options
        variance, unseen = tracks.covariance[:, 0, 0] + _POSITION_NOISE**2, time - tracks.seen
        squared = cdist(tracks.state[:, 0], xy, "sqeuclidean")
        rows, columns = np.nonzero(squared < ((0.8 + options.max_speed * unseen) ** 2)[:, None])
        # Student's t, since people turn more sharply than a Gaussian allows.
        cost = 4 * np.log1p(squared[rows, columns] / variance[rows] / 6) + np.log(
            variance[rows] / 0.1
        )
        gap, evidence = difference(Looks(tracks.colours, tracks.weights), rows, looks, columns)
        cost += options.appearance * np.sqrt(evidence) * (np.minimum(gap, _MOST_LOOK) - _SAME_LOOK)
        gains = np.zeros(squared.shape)
        gains[rows, columns] = np.minimum(cost - _NEW_PERSON, 0)
        rows, columns = linear_sum_assignment(gains)
        matched = gains[rows, columns] < 0
        return rows[matched], columns[matched]

    def update(
        self, time: float, people: Detections, images: Sequence[Array | None] = ()
    ) -> Detections:
        """The same people, with identities. `time` is in seconds, and must not fall.

        People who have identities already keep them, which is how a stopped run is replayed.
        """
        blind = people.boxes is None or not self.options.appearance
        looks = self._blind(len(people)) if blind else describe(images, np.asarray(people.boxes))
        pause, self.time = 0 if self.time is None else time - self.time, time
        self._predict(pause)
        recent = time - self.tracks.seen <= longest_absence(self.options.max_gap, pause)
        tracks = self.tracks = self.tracks[recent]
        if people.ids is None:
            rows, columns = self._match(people.xy, looks, time)
        else:
            rows, columns = np.nonzero(tracks.ids[:, None] == people.ids)

        covariance = tracks.covariance[rows]
        gain = covariance[:, :, :1] / (covariance[:, :1, :1] + _POSITION_NOISE**2)
        tracks.state[rows] += gain * (people.xy[columns] - tracks.state[rows, 0])[:, None]
        tracks.covariance[rows] = covariance - gain * covariance[:, :1]
        tracks.seen[rows] = time
        total = tracks.weights[rows] + looks.weights[columns]
        share = (looks.weights[columns] / np.maximum(total, 1e-6))[..., None]
        tracks.colours[rows] += share * (looks.colours[columns] - tracks.colours[rows])
        tracks.weights[rows] = np.minimum(total, _LOOK_MEMORY)

        ids = np.zeros(len(people), int)
        ids[columns] = tracks.ids[rows]
        new = np.setdiff1d(np.arange(len(people)), columns)
        ids[new] = self.next_id + np.arange(len(new)) if people.ids is None else people.ids[new]
        self.next_id = max(self.next_id, int(ids.max(initial=0)) + 1)
        born = self._start(people.xy[new], ids[new], Looks(*(part[new] for part in looks)), time)
        # Whoever is unseen and should by now be past the edge has left, and would return as new.
        self.tracks = tracks[(tracks.seen == time) | self.inside(tracks.state[:, 0])] + born
        return replace(people, ids=ids)
