"""The user's axes and metres, from their calibrations, floor points and heights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mvdet.calibration.people.matching import Agreement, Matching
from mvdet.calibration.people.records import Estimate, Known, Sample
from mvdet.detections import Array
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.person import PRIOR_HEIGHT
from mvdet.geometry.similarity import Similarity

_TRUSTED = 0.2
"""The slack under which a box alone gives its person's height, whatever is usual."""
_SAME_PLACE = 0.3
"""Metres, beyond which a calibration or a point has less say in where the world lies."""
_PLACES = 30
"""For each calibrated camera, so that all have the same say."""


def moved(estimate: Estimate, motion: Similarity) -> Estimate:
    cameras = {view: motion.camera(camera) for view, camera in estimate.cameras.items()}
    return replace(estimate, cameras=cameras, scale=estimate.scale * motion.scale)


def in_metres(estimate: Estimate) -> Estimate:
    return moved(estimate, Similarity(1 / estimate.scale))


def in_peoples_units(given: Estimate, sample: Sample) -> Estimate:
    """Even a survey may make people a fifth too tall."""
    alone = Matching(given, sample, _TRUSTED).alone
    heights = [np.median(states[:, 2]) for states, _ in alone.values() if len(states)]
    usual = np.clip(np.median(heights), PRIOR_HEIGHT / 2, 2 * PRIOR_HEIGHT) if heights else None
    return moved(given, Similarity(PRIOR_HEIGHT / float(usual))) if usual else given


def agreement_as_given(known: Sequence[Known], sample: Sample) -> dict[int, Agreement]:
    """Of each camera's own calibration with the others' own."""
    cameras = {view: one.given for view, one in enumerate(known) if one.given}
    matching = Matching(in_peoples_units(Estimate(cameras), sample), sample)
    return {view: matching.agreement(view) for view in cameras}


def _landmarks(estimate: Estimate, sample: Sample, known: Sequence[Known]) -> Array:
    """Rows of x, y on the estimate's floor, and x, y on the user's."""
    matching = Matching(estimate, sample)
    rows = [np.empty((0, 4))]
    for view, camera in estimate.cameras.items():
        points = known[view].points
        rows.append(np.column_stack([camera.to_floor(points[:, :2])[0], points[:, 2:]]))
        xy = matching.states[matching.person[view][matching.is_shared(view)], :2]
        if (given := known[view].given) and len(xy):
            xy = xy[np.linspace(0, len(xy) - 1, _PLACES).astype(int)]
            theirs, is_floor = given.to_floor(camera.project(lift(xy))[0])
            rows.append(np.column_stack([xy, theirs])[is_floor])
    return np.vstack(rows)


def anchored(estimate: Estimate, sample: Sample, known: Sequence[Known]) -> Estimate:
    """In the user's axes, with the `scale` of their metres, as far as they gave either."""
    marks = _landmarks(estimate, sample, known)
    if len(marks):
        may_mirror = not any(one.given for one in known)
        onto = _best_motion(marks[:, :2], marks[:, 2:], may_mirror)
        unscaled = replace(onto, factor=onto.factor / onto.scale, shift=onto.shift / onto.scale)
        return replace(moved(estimate, unscaled), scale=1 / onto.scale)
    ratios = [
        c.centre[2] / height for v, c in estimate.cameras.items() if (height := known[v].height)
    ]
    return replace(estimate, scale=float(np.median(ratios))) if ratios else estimate


def _best_motion(xy: Array, target: Array, may_mirror: bool) -> Similarity:
    """Points that were read off a plan often have y running down it."""
    plain, mirrored = (Similarity.between(xy, target, way, _SAME_PLACE) for way in (False, True))
    errors = [np.linalg.norm(motion(xy) - target, axis=1).mean() for motion in (plain, mirrored)]
    return mirrored if may_mirror and errors[1] + _SAME_PLACE < errors[0] else plain


def departure(given: Camera, found: Camera, people: Array) -> tuple[float, float]:
    """By how much `given` usually misses (N, 3) people: in degrees, and in metres on the floor."""
    middles = lift(people[:, :2], people[:, 2] / 2)
    rays = given.rays(found.project(middles)[0])[0]
    towards = middles - given.centre
    angles = np.arctan2(
        np.linalg.norm(np.cross(rays, towards), axis=1), (rays * towards).sum(axis=1)
    )
    feet = given.to_floor(found.project(lift(people[:, :2]))[0])[0]
    # Feet that it puts above the horizon would be any distance off.
    metres = np.minimum(
        np.linalg.norm(feet - people[:, :2], axis=1), np.linalg.norm(towards, axis=1)
    )
    return float(np.degrees(np.median(angles))), float(np.median(metres))
