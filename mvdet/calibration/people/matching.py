"""Which boxes show one person, in all the looks of a sample at once.

Fusion weighs the same equations frame by frame. Here a camera at a time is matched with the people
whom the others see, which is quick enough to repeat after every change to the rig.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from mvdet.calibration.people.records import Estimate, Sample
from mvdet.detections import Array
from mvdet.fusion.equations import box_equations
from mvdet.fusion.sightings import best_states, quadratic_forms
from mvdet.geometry.camera import Camera, lift

_GATE = 9.0
"""A box joins a person if it adds less than this to the chi-square."""
_REACH = 3.5
"""Metres between a box's own place and a person who is tried with it."""
_PER_BOX = 1.5
"""Chi-square by which a person is preferred for each box that they have, up to three."""
_APART = 1e4
"""Metres that are put between two looks, so that one tree serves them all."""
_SHUFFLES = (0.23, 0.41, 0.67)
"""Shares of the sample by which the looks are moved, to see how many would match by chance."""


def near_pairs(
    looks: Array, xy: Array, other_looks: Array, other_xy: Array, reach: float
) -> tuple[Array, Array]:
    """Indices into each side, of the places of one look that lie within reach of each other."""
    trees = KDTree(lift(xy, _APART * looks)), KDTree(lift(other_xy, _APART * other_looks))
    pairs = trees[0].sparse_distance_matrix(trees[1], reach, output_type="ndarray")
    return pairs["i"], pairs["j"]


def one_to_one(first: Array, second: Array, cost: Array) -> Array:
    """Indices of pairs, cheapest first, such that no member of either side is in two."""
    waiting = np.argsort(cost, kind="stable")
    taken = [waiting[:0]]
    while len(waiting):
        best = [np.unique(side[waiting], return_index=True)[1] for side in (first, second)]
        mutual = waiting[np.intersect1d(best[0], best[1])]
        taken.append(mutual)
        is_used = np.isin(first[waiting], first[mutual]) | np.isin(second[waiting], second[mutual])
        waiting = waiting[~is_used]
    return np.concatenate(taken)


def shows(camera: Camera, states: Array) -> Array:
    """Whether the picture holds the middle of each person."""
    return camera.project(lift(states[:, :2], states[:, 2] / 2))[1]


class Agreement(NamedTuple):
    """Of one camera with the rest."""

    people: int
    """Sightings that it could share with them: where both sides look, and both see someone."""
    matched: int
    chance: float
    """The share that matches when the looks are shuffled."""

    @property
    def share(self) -> float:
        return min(1.0, self.matched / max(self.people, 1))

    @property
    def excess(self) -> float:
        """From 0 for chance to 1 for a match of everyone."""
        return (self.share - self.chance) / max(1 - self.chance, 1e-9)

    @property
    def evidence(self) -> float:
        """Matches beyond chance."""
        return self.matched - self.chance * self.people


class Matching:
    """People, as rows of `look`, `states` (x, y, height) and `boxes`. Rows with no box are void."""

    def __init__(self, estimate: Estimate, sample: Sample, slack: float = 1.0) -> None:
        """`slack` widens every box's spread, for a rig that is still rough."""
        self.cameras = estimate.cameras
        self.sample = sample
        self.slack = slack
        self.equations = {}
        self.forms = {}
        self.alone = {}
        """Each box's state by itself, and its chi-square."""
        for view, camera in self.cameras.items():
            seen = sample.seen[view]
            found = self.equations[view] = box_equations(
                camera, seen.xyxy, np.zeros(2), seen.is_hidden
            )
            self.forms[view] = quadratic_forms(found.rows / slack, found.values / slack)
            self.alone[view] = best_states(self.forms[view])
        rows = 2 * sum(map(len, self.forms.values()))
        self.look = np.zeros(rows, int)
        self.states = np.zeros((rows, 3))
        self.boxes = np.zeros(rows, int)
        self.person: dict[int, Array] = {}
        """Each box's row, by view; -1 for a box that can show nobody on the floor."""
        self._totals = np.zeros((rows, 4, 4))
        self._misfits = np.zeros(rows)
        self._used = 0
        for view in self.cameras:
            self._add(view)
        # The first cameras were matched before the others had a say.
        for view in self.cameras if len(self.cameras) > 2 else ():
            self._count(view, -1)
            self._add(view)

    def _count(self, view: int, sign: int) -> None:
        """Give the camera's boxes to their people, or take them back."""
        is_used = self.person[view] >= 0
        rows = self.person[view][is_used]
        self._totals[rows] += sign * self.forms[view][is_used]
        self.boxes[rows] += sign
        rows = rows[self.boxes[rows] > 0]
        self.states[rows], self._misfits[rows] = best_states(self._totals[rows])

    def _add(self, view: int) -> None:
        looks = self.sample.seen[view].look
        person = self._partners(view, looks, self._in_sight(view))
        is_new = (person < 0) & self.equations[view].valid
        person[is_new] = self._used + np.arange(is_new.sum())
        self._used += int(is_new.sum())
        self.look[person[is_new]] = looks[is_new]
        self.person[view] = person
        self._count(view, 1)

    def _in_sight(self, view: int) -> Array:
        """Rows of the people who stand about where this camera's boxes do."""
        places = self.alone[view][0][self.equations[view].valid, :2]
        low = places.min(axis=0, initial=np.inf) - _REACH
        high = places.max(axis=0, initial=-np.inf) + _REACH
        rows = np.flatnonzero(self.boxes)
        xy = self.states[rows, :2]
        return rows[((xy > low) & (xy < high)).all(axis=1)]

    def _partners(self, view: int, looks: Array, rows: Array) -> Array:
        """For each box, the one of `rows` that it shows, or -1."""
        states, misfits = self.alone[view]
        box, row = near_pairs(looks, states[:, :2], self.look[rows], self.states[rows, :2], _REACH)
        row = rows[row]
        joint = best_states(self._totals[row] + self.forms[view][box])[1]
        added = joint - self._misfits[row] - misfits[box]
        fits = np.flatnonzero((added < _GATE) & self.equations[view].valid[box])
        cost = added[fits] - _PER_BOX * np.minimum(self.boxes[row[fits]], 3)
        chosen = fits[one_to_one(box[fits], row[fits], cost)]
        person = np.full(len(looks), -1)
        person[box[chosen]] = row[chosen]
        return person

    def is_shared(self, view: int) -> Array:
        """For each of its boxes, whether another camera shows that person too."""
        return (self.person[view] >= 0) & (self.boxes[self.person[view]] > 1)

    def agreement(self, view: int) -> Agreement:
        self._count(view, -1)
        rows = self._in_sight(view)
        looks = self.sample.seen[view].look
        theirs = self.look[rows[shows(self.cameras[view], self.states[rows])]]
        in_common = np.zeros(len(looks), bool)
        for other, camera in self.cameras.items():
            if other != view and np.isin(self.person[other], rows).any():
                in_common |= shows(camera, self.alone[view][0])
        count = len(self.sample.times)

        def compared(looks: Array) -> tuple[int, int]:
            sides = [np.bincount(side, minlength=count) for side in (looks[in_common], theirs)]
            matched = (self._partners(view, looks, rows) >= 0) & in_common
            return int(np.minimum(*sides).sum()), int(matched.sum())

        people, matched = compared(looks)
        used, rank = np.unique(looks, return_inverse=True)
        shuffled = [compared(np.roll(used, round(s * len(used)))[rank]) for s in _SHUFFLES]
        could, did = np.sum(shuffled, axis=0)
        self._count(view, 1)
        return Agreement(people, matched, min(1.0, float(did / max(could, 1))))
