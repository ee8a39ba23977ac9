"""Bundle adjustment: the cameras, clocks and tracks that best explain the matched boxes.

SciPy's trust region moves the cameras. The tracks, of which there are thousands, are solved anew at
each step and eliminated by the Schur complement, so its time follows the number of boxes.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.optimize import minimize

from mvdet.calibration.people import residuals, unknowns
from mvdet.calibration.people.matching import Matching
from mvdet.calibration.people.records import Estimate, Known
from mvdet.calibration.people.residuals import Outlines, box_errors, cauchy, habit_errors
from mvdet.calibration.people.tracks import follow
from mvdet.calibration.people.unknowns import COUNT, NUDGE, OF_CAMERA
from mvdet.detections import Array
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.person import PRIOR_HEIGHT

_BOX_NOISE = 0.5
"""The share of fusion's spreads that is the boxes' own. The rest allows for a rough calibration."""
_WORTH = 0.25
"""Of a box. Its error comes again in the second look, and whenever that person passes."""
_PLENTY = 300
"""Boxes of a camera, beyond which they gain only by their root: they share the detector's bias."""
_WALKING = (0.6, 2.2)
"""Metres a second. Slower people stand or turn."""
_LOOSE_TRACK = np.array([30, 30, 30, 5, 5])
"""Spreads about a track's first state. They fix only what nothing else does."""
SCALE = 0
_SPEED = 1
"""Where the logarithms of these two stand in the change that all cameras share."""
_TRACK_STEPS = 2
_LONGEST_TRACK_STEP = 1.5
"""Gauss-Newton steps for the tracks at each change of the cameras, and the most metres in one."""
_STEPS = 6
"""Of the cameras. Two or three are the rule."""
_MOST_CHANGE = 1e4
"""The factor by which the curvature may change within a solve. More comes of rounding."""
_SETTLED = 1.0
"""Standard deviations from the optimum at which the solver stops."""


class Fit(NamedTuple):
    estimate: Estimate
    spread: Array
    """Its columns are independent changes of one standard deviation each. A change has COUNT
    numbers for each free camera, and then those that they share."""
    nudged: dict[int, list[Camera]]
    """Each free camera, in that order, after a NUDGE of each of its own numbers."""


class _Trial(NamedTuple):
    """Everything but the tracks, after one change."""

    change: Array
    estimate: Estimate
    nudged: dict[int, list[Camera]]
    bodies: dict[int, Array]
    log_speed: float


class _Term(NamedTuple):
    """Errors that each depend on one track."""

    track: Array
    errors: Array
    slopes: Array
    """(N, errors, 5), along the track's state."""
    loss: float
    weights: Array


class _Tracks(NamedTuple):
    """The tracks at their best for one trial."""

    states: Array
    terms: dict[int | None, _Term]
    """By view; and None for their heights and speeds."""
    cost: float
    covariances: Array
    last_step: Array
    """The one that was still to be taken."""


class _Quadratic(NamedTuple):
    cost: float
    gradient: Array
    curvature: Array


def adjust(
    estimate: Estimate,
    matching: Matching,
    known: Sequence[Known],
    free: Sequence[int],
    is_anchored: bool = False,
) -> Fit:
    """Move the cameras `free`, each of which has boxes in `matching`."""
    problem = _Problem(estimate, matching, known, free, is_anchored)
    count = len(problem.damping)
    first = problem.quadratic(np.zeros(count))
    # The solver works in standard deviations, in which its trust region is round.
    spreads = problem.damping**-0.5
    stiffness, directions = np.linalg.eigh(first.curvature * np.outer(spreads, spreads))
    whitening = spreads[:, None] * directions / np.sqrt(stiffness.clip(1))

    @cache
    def about(*whitened: float) -> _Quadratic:
        found = problem.quadratic(whitening @ whitened) if any(whitened) else first
        values, vectors = np.linalg.eigh(whitening.T @ found.curvature @ whitening)
        curvature = vectors * values.clip(1 / _MOST_CHANGE, _MOST_CHANGE) @ vectors.T
        return _Quadratic(found.cost, found.gradient @ whitening, curvature)

    newton = float(np.linalg.norm(first.gradient @ whitening)) + _SETTLED
    region = {"initial_trust_radius": newton, "max_trust_radius": 10 * newton}
    best = minimize(
        lambda x: about(*x).cost,
        np.zeros(count),
        method="trust-exact",
        jac=lambda x: about(*x).gradient,
        hess=lambda x: about(*x).curvature,
        options={"maxiter": _STEPS, "gtol": _SETTLED, **region},
    ).x
    change = whitening @ best
    if len(free) == len(estimate.cameras):  # The shared clock itself stays as it is.
        clocks = change.reshape(-1, COUNT)[:-1, unknowns.CLOCK]
        clocks -= np.median(clocks, axis=0)
    found = problem.trial(change)
    values, vectors = np.linalg.eigh(about(*best).curvature)
    return Fit(found.estimate, whitening @ vectors / np.sqrt(values), found.nudged)


class _Problem:
    def __init__(
        self,
        start: Estimate,
        matching: Matching,
        known: Sequence[Known],
        free: Sequence[int],
        is_anchored: bool,
    ) -> None:
        self._start = start
        self._known = known
        self._free = list(free)
        self._is_anchored = is_anchored
        self._width = residuals.OUTLIER * matching.slack
        tracks = follow(matching)
        of_box = {v: np.where(p >= 0, tracks.of_person[p], -1) for v, p in matching.person.items()}
        used = np.setdiff1d(np.concatenate([of_box[view] for view in free]), [-1])
        self._first = tracks.states[used]
        self._time = tracks.time[used]
        self._moves = tracks.moves[used]
        speed = np.linalg.norm(self._first[:, 3:], axis=1)
        self._walks = (tracks.cameras[used] > 1) & (speed > _WALKING[0]) & (speed < _WALKING[1])
        self._log_speed = float(np.log(speed[self._walks]).mean()) if self._walks.any() else 0.0
        self._boxes = {view: _outlines(matching, view, of_box[view], used) for view in of_box}
        own_places = {view: self._first[self._boxes[view].track, :2] for view in free}
        self._pivots = {
            v: lift(np.median(xy, axis=0), PRIOR_HEIGHT / 2) for v, xy in own_places.items()
        }
        usual_boxes = np.median([len(xy) for xy in own_places.values()])
        self._worth = _WORTH * float(min(1, _PLENTY / usual_boxes)) ** 0.5
        spreads = unknowns.spreads_of_a_change(np.nanmax(np.abs(matching.sample.times)))
        self.damping = np.concatenate([np.tile(spreads, len(free)), np.ones(COUNT)]) ** -2.0
        self._first_cost: float | None = None
        self._least = np.inf
        self._guess: Callable[[Array], Array] = lambda _: self._first
        """The tracks after a change, to first order, from the best change so far."""

    def trial(self, change: Array) -> _Trial:
        *own, shared = change.reshape(-1, COUNT)
        estimate = self._start
        nudged = {}
        bodies = dict.fromkeys(self._boxes, residuals.USUAL_BODY)
        for view, part in zip(self._free, own, strict=True):
            camera, *nudged[view] = (
                unknowns.orbited(self._start.cameras[view], part + nudge, self._pivots[view])
                for nudge in NUDGE * np.eye(OF_CAMERA + 1, COUNT, -1)
            )
            clock = unknowns.changed_clock(self._start.clocks[view], part)
            estimate = estimate.placing(view, camera, clock)
            bodies[view] = residuals.USUAL_BODY + part[unknowns.BODY]
        estimate |= Estimate(scale=self._start.scale * math.exp(shared[SCALE]))
        return _Trial(change, estimate, nudged, bodies, self._log_speed + shared[_SPEED])

    def quadratic(self, change: Array) -> _Quadratic:
        """The cost about a change, with the tracks eliminated."""
        trial = self.trial(change)
        tracks = self._best_tracks(trial)
        beliefs = self._beliefs(trial)
        cost = self._worth * tracks.cost + beliefs.cost
        self._first_cost = self._first_cost or cost
        if not cost <= self._first_cost:  # The solver will turn back, and needs no slopes here.
            return _Quadratic(np.nan_to_num(cost, nan=np.inf), 0 * change, np.diag(self.damping))
        own_slopes = {view: self._camera_slopes(view, trial, tracks) for view in self._free}
        shared_slopes = np.zeros((len(tracks.states), 2, COUNT))
        shared_slopes[:, 1, _SPEED] = self._walks / -residuals.SPEED_SPREAD

        gradients = []
        curvatures = []
        couplings = []
        coupled = []
        for key, slopes in (*own_slopes.items(), (None, shared_slopes)):
            term = tracks.terms[key]
            weighted = slopes * term.weights[..., None]
            gradients.append(term.errors.ravel() @ weighted.reshape(-1, COUNT))
            curvatures.append(weighted.reshape(-1, COUNT).T @ slopes.reshape(-1, COUNT))
            distinct, index = np.unique(term.track, return_inverse=True)
            couplings.append(_summed(index, weighted.mT @ term.slopes, len(distinct)))
            coupled.append(distinct)
        blocks = np.concatenate(couplings)
        track = np.concatenate(coupled)
        layout = track, np.cumsum([0, *map(len, coupled)])
        shape = len(change), tracks.states.size
        coupling = sparse.bsr_array((blocks, *layout), shape)
        response = sparse.bsr_array((blocks @ tracks.covariances[track], *layout), shape)
        gradient = np.concatenate(gradients) + coupling @ tracks.last_step.ravel()
        curvature = block_diag(*curvatures) - (response @ coupling.T).toarray()

        if cost < self._least:
            self._least = cost
            best = tracks.states + _shortened(tracks.last_step)
            self._guess = lambda new: (
                best - _shortened((response.T @ (new - change)).reshape(-1, 5))
            )
        return _Quadratic(
            cost,
            self._worth * gradient + beliefs.gradient,
            self._worth * curvature + beliefs.curvature,
        )

    def _best_tracks(self, trial: _Trial) -> _Tracks:
        states = self._guess(trial.change)
        for _ in range(_TRACK_STEPS):
            states = states + _shortened(self._tracks(trial, states).last_step)
        return self._tracks(trial, states)

    def _tracks(self, trial: _Trial, states: Array) -> _Tracks:
        count = len(states)
        terms: dict[int | None, _Term] = {v: self._of_boxes(v, trial, states) for v in self._boxes}
        errors, slopes = habit_errors(states, self._walks, trial.log_speed)
        terms[None] = _Term(np.arange(count), errors, slopes, *cauchy(errors, self._width))
        track = np.concatenate([term.track for term in terms.values()])
        products = [
            (term.slopes * term.weights[..., None]).mT @ np.dstack([term.slopes, term.errors])
            for term in terms.values()
        ]
        normal = _summed(track, np.concatenate(products), count)
        departure = (states - self._first) / _LOOSE_TRACK
        gradients = normal[..., 5] + departure / _LOOSE_TRACK
        covariances = np.linalg.inv(normal[..., :5] + np.diag(_LOOSE_TRACK**-2.0))
        cost = sum(term.loss for term in terms.values()) + float((departure**2).sum() / 2)
        return _Tracks(
            states, terms, cost, covariances, -(covariances @ gradients[..., None])[..., 0]
        )

    def _at_picture(self, view: int, trial: _Trial, states: Array) -> tuple[Array, Array]:
        """Each box's person when its picture was taken, and the seconds that they walked for it."""
        boxes = self._boxes[view]
        taken = trial.estimate.clocks[view](boxes.time)
        lapse = (taken - self._time[boxes.track]) * self._moves[boxes.track]
        own = states[boxes.track]
        return own[:, :3] + lift(own[:, 3:] * lapse[:, None]), lapse

    def _of_boxes(self, view: int, trial: _Trial, states: Array) -> _Term:
        boxes = self._boxes[view]
        people, lapse = self._at_picture(view, trial, states)
        nudged = people + NUDGE * np.eye(4, 3, -1)[:, None]
        errors, *others = box_errors(
            trial.estimate.cameras[view], boxes, nudged, trial.bodies[view]
        )
        by_place = _slopes(others, errors)
        slopes = np.dstack([by_place, by_place[..., :2] * lapse[:, None, None]])
        return _Term(boxes.track, errors, slopes, *cauchy(errors, self._width))

    def _camera_slopes(self, view: int, trial: _Trial, tracks: _Tracks) -> Array:
        """(N, 3, COUNT): of its boxes' errors."""
        boxes = self._boxes[view]
        term = tracks.terms[view]
        people, _ = self._at_picture(view, trial, tracks.states)
        body = trial.bodies[view]
        by_camera = [box_errors(other, boxes, people, body) for other in trial.nudged[view]]
        camera = trial.estimate.cameras[view]
        by_body = [box_errors(camera, boxes, people, other) for other in body + NUDGE * np.eye(2)]
        velocity = tracks.states[boxes.track, 3:] * self._moves[boxes.track, None]
        by_offset = term.slopes[..., :2] @ velocity[..., None]
        by_drift = by_offset * boxes.time[:, None, None]
        return np.dstack(
            [_slopes(by_camera, term.errors), by_offset, by_drift, _slopes(by_body, term.errors)]
        )

    def _beliefs(self, trial: _Trial) -> _Quadratic:
        """What is known of the cameras without the people."""
        gradient = self.damping * trial.change
        curvature = np.diag(self.damping)
        cost = float(gradient @ trial.change / 2)
        scale = trial.estimate.scale
        for place, view in enumerate(self._free):
            camera = trial.estimate.cameras[view]
            cases = [(one, scale) for one in (camera, *trial.nudged[view])]
            cases.append((camera, scale * np.exp(NUDGE)))
            parts = [
                unknowns.surprise(*case, self._known[view], self._is_anchored) for case in cases
            ]
            errors, *others = map(np.concatenate, parts)
            usual, stated = parts[0]
            loss, weights = cauchy(stated)
            slopes = _slopes(others, errors)
            weighted = slopes.T * np.append(np.ones(len(usual)), weights)
            index = np.append(place * COUNT + np.arange(OF_CAMERA), len(gradient) - COUNT + SCALE)
            cost += loss + float(usual @ usual / 2)
            gradient[index] += weighted @ errors
            curvature[np.ix_(index, index)] += weighted @ slopes
        return _Quadratic(cost, gradient, curvature)


def _outlines(matching: Matching, view: int, track: Array, used: Array) -> Outlines:
    """The camera's boxes of the tracks `used`, which are numbered anew."""
    keep = np.isin(track, used)
    found = matching.equations[view]
    pixels = _BOX_NOISE * found.spread[keep] * matching.cameras[view].K[0, 0]
    time = matching.sample.seen[view].time[keep]
    index = np.searchsorted(used, track[keep])
    return Outlines(index, time, found.ends[keep], found.down[keep], 1 / pixels)


def _slopes(nudged: Sequence[Array], errors: Array) -> Array:
    return (np.stack(nudged, axis=-1) - errors[..., None]) / NUDGE


def _shortened(steps: Array) -> Array:
    longest = np.abs(steps).max(axis=1, keepdims=True)
    return steps / np.maximum(longest / _LONGEST_TRACK_STEP, 1)


def _summed(index: Array, values: Array, length: int) -> Array:
    """Rows of `values`, added up by their index."""
    rows = len(index)
    adder = sparse.csc_array((np.ones(rows), index, np.arange(rows + 1)), (length, rows))
    return np.asarray((adder @ values.reshape(rows, -1)).reshape(length, *values.shape[1:]))
