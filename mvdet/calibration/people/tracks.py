"""People who are followed from the first look of a moment to the second."""

from typing import NamedTuple

import numpy as np

from mvdet.calibration.people.matching import Matching, near_pairs, one_to_one
from mvdet.detections import Array

_FASTEST = 2.5
"""Metres a second: a brisk walk, and the error of two positions."""
_CLEARLY_NEARER = 1.3
"""The factor by which anyone else must be further off, for a step to be believed."""


class Tracks(NamedTuple):
    """One for each person and moment. A person who is seen in one look only does not move."""

    states: Array
    """(T, 5): x, y, height, and the velocity."""
    time: Array
    """At which they are at x, y."""
    moves: Array
    """Whether both looks show them."""
    cameras: Array
    """The fewest that show them in a look."""
    of_person: Array
    """The track of each of the matching's rows."""


def follow(matching: Matching) -> Tracks:
    times = matching.sample.times
    rows = np.flatnonzero(matching.boxes)
    first, second = _steps(matching, rows)
    alone = np.setdiff1d(rows, np.concatenate([first, second]))
    starts = np.concatenate([first, alone])
    ends = np.concatenate([second, alone])
    of_person = np.full(len(matching.boxes), -1)
    of_person[starts] = of_person[ends] = np.arange(len(starts))
    before, after = matching.states[starts], matching.states[ends]
    began, ended = times[matching.look[starts]], times[matching.look[ends]]
    moves = starts != ends
    velocity = (after - before)[:, :2] / np.where(moves, ended - began, 1)[:, None]
    cameras = np.minimum(matching.boxes[starts], matching.boxes[ends])
    states = np.column_stack([(before + after) / 2, velocity])
    return Tracks(states, (began + ended) / 2, moves, cameras, of_person)


def _steps(matching: Matching, rows: Array) -> tuple[Array, Array]:
    """Rows of first looks, and those of the same people in the second."""
    times = matching.sample.times
    moment, is_second = np.divmod(matching.look, 2)
    first, second = rows[is_second[rows] == 0], rows[is_second[rows] == 1]
    xy = matching.states[:, :2]
    intervals = np.nan_to_num(times[1::2] - times[::2])
    reach = _FASTEST * intervals.max(initial=0)
    pairs = near_pairs(moment[first], xy[first], moment[second], xy[second], reach)
    first, second = first[pairs[0]], second[pairs[1]]
    distance = np.linalg.norm(xy[first] - xy[second], axis=1)
    chosen = one_to_one(first, second, distance)
    rivals = np.setdiff1d(np.arange(len(distance)), chosen)
    nearest_rival = np.full(len(xy), np.inf)
    for side in (first, second):
        np.minimum.at(nearest_rival, side[rivals], distance[rivals])
    first, second, distance = first[chosen], second[chosen], distance[chosen]
    is_clear = np.minimum(nearest_rival[first], nearest_rival[second]) > _CLEARLY_NEARER * distance
    is_clear &= distance < _FASTEST * intervals[moment[first]]
    return first[is_clear], second[is_clear]
