"""How far a solved rig can be trusted, camera by camera."""

from typing import NamedTuple

import numpy as np

from mvdet.calibration.people.adjustment import SCALE, Fit
from mvdet.calibration.people.matching import Agreement, Matching
from mvdet.calibration.people.records import Clock, Sample
from mvdet.calibration.people.unknowns import CLOCK, COUNT, NUDGE, OF_CAMERA
from mvdet.detections import Array
from mvdet.geometry.camera import lift
from mvdet.geometry.person import HEIGHT_SPREAD, PRIOR_HEIGHT
from mvdet.geometry.similarity import as_complex

_UNMODELLED = 2.0
"""On seeded rigs, the error is up to so many times what the boxes' scatter explains."""
_PLACES = 40
"""Of each camera's people, at which its uncertainty is taken."""
_DRAWS = 200
_FIRM = 0.1
"""Metres. Places that are less sure than this have less say in how the floor as a whole moves."""
_NEAR = 95
"""The percentile of the distances to the people whom a camera shares. A few pairs are wrong."""
_IN_THE_STRIP = 90
"""The percentage of the people whom a strip's breadth holds."""


class Verdict(NamedTuple):
    agreement: Agreement
    """On the moments that were not fitted."""
    uncertainty: float
    """On the floor, against the rest of the rig."""
    breadth: float
    """Of the strip within which the people walk whom it shares."""
    people: Array
    """(N, 3): some of those whom it shows."""
    walked: Array
    """(N, 2): where they were, as far from it as other cameras confirm anyone."""
    scale_doubt: float
    """The share by which all lengths in the user's metres may be off. It is the same for each."""


def verdicts(fit: Fit, fitted: Sample, held_out: Sample) -> dict[int, Verdict]:
    matching = Matching(fit.estimate, fitted)
    test = Matching(fit.estimate, held_out)
    people = {}
    shared = {}
    walked = {}
    for view, rows in matching.person.items():
        states = matching.states[rows[rows >= 0]]
        people[view] = states[:: max(1, len(states) // _PLACES)]
        shared[view] = matching.states[rows[matching.is_shared(view)], :2]
        centre = matching.cameras[view].centre[:2]
        confirmed = np.append(np.linalg.norm(shared[view] - centre, axis=1), 0)
        is_near = np.linalg.norm(states[:, :2] - centre, axis=1) <= np.percentile(confirmed, _NEAR)
        is_person = np.abs(states[:, 2] - PRIOR_HEIGHT) < 2 * HEIGHT_SPREAD
        walked[view] = states[is_near & is_person, :2]
    doubts, of_lengths = _uncertainties(fit, people)
    return {
        view: Verdict(
            test.agreement(view),
            doubts[view],
            breadth(shared[view]),
            people[view],
            walked[view],
            of_lengths,
        )
        for view in people
    }


def breadth(xy: Array) -> float:
    if len(xy) < 3:
        return 0.0
    centred = xy - np.median(xy, axis=0)
    distance = np.linalg.norm(centred, axis=1)
    # False boxes may stand very far off, and would turn the strip.
    near = centred[distance <= np.percentile(distance, _IN_THE_STRIP)]
    across = np.linalg.svd(near, full_matrices=False)[2][1]
    return float(2 * np.percentile(np.abs(centred @ across), _IN_THE_STRIP))


def _uncertainties(fit: Fit, people: dict[int, Array]) -> tuple[dict[int, float], float]:
    """Among rigs that fit about as well: how far each camera's floor moves, and the scale."""
    noise = np.random.default_rng(0).normal(size=(len(fit.spread), _DRAWS))
    draws = (fit.spread @ noise).reshape(-1, COUNT, _DRAWS)
    parts = []
    for (view, nudged), changes in zip(fit.nudged.items(), draws, strict=False):
        camera = fit.estimate.cameras[view]
        feet = camera.project(lift(people[view][:, :2]))[0]
        here, *others = (as_complex(one.to_floor(feet)[0]) for one in (camera, *nudged))
        parts.append((np.array(others) - here).T / NUDGE @ changes[:OF_CAMERA])
    places = as_complex(np.vstack([people[view] for view in fit.nudged]))
    errors, growth = _within_the_floor(places, np.vstack(parts))
    by_camera = np.split(errors, np.cumsum([len(part) for part in parts])[:-1])
    of_floors = [_UNMODELLED * float(np.median(own)) for own in by_camera]
    of_lengths = _UNMODELLED * float(np.std(growth - draws[-1, SCALE]))
    return dict(zip(fit.nudged, of_floors, strict=True)), of_lengths


def _within_the_floor(places: Array, moves: Array) -> tuple[Array, Array]:
    """Each place's mean move, less each draw's turn, shift and growth; and the growth."""
    motions = np.column_stack([places, np.ones(len(places))])
    errors = np.zeros(len(places))
    for _ in range(3):
        weights = 1 / np.hypot(errors, _FIRM)[:, None]
        best = np.linalg.lstsq(motions * weights, moves * weights)[0]
        errors = np.abs(moves - motions @ best).mean(axis=1)
    return errors, best[0].real


def clock_doubts(fit: Fit, reference: int) -> dict[int, Clock]:
    """The standard deviations of each clock against one of them."""
    blocks = fit.spread.reshape(-1, COUNT, len(fit.spread))[:-1, CLOCK]
    clocks = dict(zip(fit.nudged, blocks, strict=True))
    return {v: Clock(*np.linalg.norm(own - clocks[reference], axis=1)) for v, own in clocks.items()}
