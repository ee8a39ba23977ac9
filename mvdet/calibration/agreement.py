"""How well each camera agrees with the others on where people are, and when."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from mvdet.detections import Array, Boxes
from mvdet.fusion.people import group
from mvdet.fusion.settings import FusionSettings
from mvdet.fusion.sightings import Sightings
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.rig import Rig

MOST_DEGREES = 1.25
"""The turn from which a camera is faulty: 0.2 m at 10 m, which is past a box's own error."""
MOST_LAG = 4
"""Samples by which a camera is tried early and late."""
FEWEST_PEOPLE = 15
"""Sightings that a camera must share with the others, for a verdict on it."""
_KERNEL = 0.15
"""Metres, at the person, within which two sightings agree."""
_SEARCH = np.radians(8)
"""The largest turn that is looked for. Further off, boxes pair with the wrong people."""
_LEAST_MATCHED = 0.2
"""The share of people on which even a camera that sees mostly backs of a crowd agrees."""
_LEAST_VOTE = 0.1
"""From which a pair agrees: about two kernels apart."""
_SIZE_SLACK = 0.35
"""The logarithm of the factor by which a box may differ from its person's expected size."""
_FRAME_SLACK = 0.02
"""The share of the picture by which a person may reach past its edge, and still be whole."""
_LAG_HANDICAP = 0.1
"""Votes per person. Those who stand still fit any lag, so one must be clearly better than none."""
_MEAN_SHIFTS = 20
_SEED_RADIUS = FusionSettings().radius

Burst = Sequence[tuple[float, Sequence[Boxes | None]]]
"""Evenly spaced moments: each one's time, and its boxes per camera."""


@dataclass(frozen=True)
class Agreement:
    degrees: float
    """The turn that would best bring this camera in line."""
    metres: float
    """What that turn amounts to at the people."""
    late: float
    """By how much later it shows things than the others, in the bursts' unit of time."""
    matched: float
    """The share of people that it agrees on as it is."""
    people: int

    @property
    def faulty(self) -> bool:
        return self.degrees > MOST_DEGREES or self.late != 0 or self.matched < _LEAST_MATCHED


class _Trial(NamedTuple):
    """A camera at one lag."""

    support: float
    turn: Array
    offsets: Array
    people: int
    late: float


def _others_people(rig: Rig, found: Sequence[Boxes | None], views: list[int]) -> Array:
    """(N, 3) middles of the people whom the cameras `views` see, two at least if there are two."""
    seen = Sightings.of(rig, [boxes if view in views else None for view, boxes in enumerate(found)])
    groups = group(seen, len(rig), _SEED_RADIUS)
    states = seen.solve(groups[(groups >= 0).sum(axis=1) >= min(2, len(views))])[0]
    return lift(states[:, :2] + seen.origin, states[:, 2] / 2)


def _offsets(camera: Camera, people: Array, boxes: Boxes | None) -> tuple[Array, int]:
    """(P, 3) pan, tilt and distance for each person and box of about the right size; the people."""
    if boxes is None:
        return np.empty((0, 3)), 0
    expected = Cylinders.project([camera], people[:, :2], 2 * people[:, 2]).boxes()[:, 0]
    whole = camera.contains(expected.reshape(-1, 2, 2), _FRAME_SLACK * min(camera.size)).all(axis=1)
    expected = expected[whole]
    people = people[whole]
    rays = [camera.rays((b[:, :2] + b[:, 2:]) / 2)[0] for b in (boxes.xyxy, expected)]
    sizes = [(b[:, 2:] - b[:, :2]).max(axis=1) for b in (boxes.xyxy, expected)]
    offsets = (rays[0] - rays[1][:, None]) @ camera.R[:2].T
    ratio = sizes[0] / sizes[1][:, None]
    distance = np.broadcast_to(np.linalg.norm(people - camera.centre, axis=1)[:, None], ratio.shape)
    plausible = (np.abs(np.log(ratio)) < _SIZE_SLACK) & (np.linalg.norm(offsets, axis=-1) < _SEARCH)
    return np.column_stack([offsets[plausible], distance[plausible]]), len(people)


def _votes(offsets: Array, turn: Array) -> Array:
    return np.exp(-0.5 * (((offsets[:, :2] - turn) * offsets[:, 2:] / _KERNEL) ** 2).sum(axis=1))


def _best_turn(offsets: Array) -> Array:
    """The mode of the offsets: right pairs pile up there, and wrong ones scatter."""
    if not len(offsets):
        return np.zeros(2)
    points = offsets[:, :2]
    crowding = KDTree(points).query_ball_point(
        points, _KERNEL / np.median(offsets[:, 2]), return_length=True
    )
    turn: Array = points[np.argmax(crowding)]
    for _ in range(_MEAN_SHIFTS):
        turn = np.average(points, axis=0, weights=_votes(offsets, turn))
    return turn


def _measure(rig: Rig, bursts: Sequence[Burst], view: int, others: list[int]) -> Agreement | None:
    people = [[_others_people(rig, found, others) for _, found in burst] for burst in bursts]
    trials = {}
    for lag in sorted(range(-MOST_LAG, MOST_LAG + 1), key=abs):
        parts = [np.empty((0, 3))]
        count = 0
        delays = []
        for burst, places in zip(bursts, people, strict=True):
            for index in range(max(0, -lag), min(len(burst), len(burst) - lag)):
                offsets, shown = _offsets(rig[view], places[index], burst[index + lag][1][view])
                parts.append(offsets)
                count += shown
                delays.append(burst[index + lag][0] - burst[index][0])
        if count >= FEWEST_PEOPLE:
            offsets = np.vstack(parts)
            turn = _best_turn(offsets)
            support = _votes(offsets, turn).sum() / count - _LAG_HANDICAP * (lag != 0)
            trials[lag] = _Trial(support, turn, offsets, count, float(np.mean(delays)))
    if 0 not in trials:
        return None
    best = max(trials.values(), key=lambda trial: trial.support)
    angle = float(np.linalg.norm(best.turn))
    distance = float(np.median(best.offsets[:, 2])) if len(best.offsets) else 0.0
    as_it_is = trials[0]
    agreeing = (_votes(as_it_is.offsets, np.zeros(2)) > _LEAST_VOTE).sum()
    matched = min(1.0, float(agreeing / as_it_is.people))
    return Agreement(
        float(np.degrees(angle)), angle * distance, best.late, matched, as_it_is.people
    )


def compare_cameras(rig: Rig, bursts: Sequence[Burst]) -> list[Agreement | None]:
    """Each camera against the rest; None where they share too few people.

    A faulty camera also taints the others' figures, so the worst is set aside and the rest are
    measured again without it.
    """
    trusted = list(range(len(rig)))
    results = dict[int, Agreement | None]()
    while len(trusted) > 1:
        results |= {v: _measure(rig, bursts, v, [o for o in trusted if o != v]) for v in trusted}
        faulty = {v: found for v in trusted if (found := results[v]) and found.faulty}
        if not faulty or len(trusted) == 2:
            break
        trusted.remove(min(faulty, key=lambda view: faulty[view].matched))
    return [results.get(view) for view in range(len(rig))]
