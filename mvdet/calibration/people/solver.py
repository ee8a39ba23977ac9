"""From boxes to a rig: place the cameras, adjust them together, and test the result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mvdet.calibration.people.adjustment import Fit, adjust
from mvdet.calibration.people.evidence import Evidence
from mvdet.calibration.people.growth import ROUGH, Growth
from mvdet.calibration.people.matching import Agreement, Matching
from mvdet.calibration.people.records import Clock, Estimate, Known
from mvdet.calibration.people.sampling import Sampler
from mvdet.calibration.people.timing import changes_of_clocks
from mvdet.calibration.people.verdict import Verdict, verdicts
from mvdet.calibration.people.world import agreement_as_given, anchored, departure, in_metres
from mvdet.detections import Array
from mvdet.geometry.camera import Camera
from mvdet.geometry.person import PRIOR_HEIGHT
from mvdet.geometry.similarity import Similarity

MOST_MOMENTS = 200
"""More gain nothing: what is left of the error is the detector's bias."""
_FIRST_MOMENTS = 50
_ENOUGH_BOXES = 250
"""For the usual camera, before the first try."""
_GOOD_ENOUGH = 0.25
"""Metres of uncertainty, above which more moments are looked at while there are any."""
_ENOUGH_TESTED = 20
"""Sightings of each camera in the moments that are not fitted."""
_SOUND = 0.1
"""Metres on the floor. A calibration that is off by less stays: boxes can tell no better."""
_SOUND_ALONE = 0.25
"""For the only one. Zones and labels then have nothing else to go by."""
_SOUND_ENOUGH = 0.5
_ABOUT_AS_SOUND = 1.5
"""For one that is kept to hold the world in place: in metres, and against the soundest one."""
_AGREES_ENOUGH = 0.8
"""The share of a mended camera's matches that its own calibration must have, to stay. Each of
a rough rig that suits fusion has 0.87 or more."""


class Placed(NamedTuple):
    """One camera's result, in the user's metres."""

    camera: Camera
    clock: Clock
    """The change that its clock needs, for times from the sampler's `middle`."""
    agreement: Agreement
    uncertainty: float
    breadth: float
    people: Array
    """(N, 2) places at which it shows them."""
    degrees: float
    metres: float
    """By which its own calibration, if it has one, misses those people."""
    is_kept: bool
    """Whether `camera` is that calibration."""


class Solution(NamedTuple):
    placed: dict[int, Placed]
    evidence: Evidence
    person_height: float = PRIOR_HEIGHT
    """The usual one, in the user's metres."""
    scale_doubt: float = 0.0
    """The share by which those metres may be off, if the user gave any."""


def solve(
    known: Sequence[Known], sampler: Sampler, most_moments: int, holds_world: bool
) -> Solution:
    """With `holds_world`, some cameras stay though none is sound. The rest fit to them."""
    evidence = Evidence(sampler, most_moments)
    has_grown = evidence.grow(_FIRST_MOMENTS)
    while has_grown and np.median([len(s) for s in evidence.all.seen.values()]) < _ENOUGH_BOXES:
        has_grown = evidence.grow()
    estimate = Growth(known, evidence).place_all()
    if len(estimate.cameras) < 2:
        return Solution({}, evidence)
    estimate = _adjusted(estimate, evidence, known, ROUGH, is_anchored=False).estimate
    estimate = anchored(estimate, evidence.fitted, known)
    while True:
        fit = _adjusted(_adjusted(estimate, evidence, known).estimate, evidence, known)
        estimate = fit.estimate
        found = verdicts(fit, evidence.fitted, evidence.held_out)
        if not (any(map(_wants_more, found.values())) and evidence.grow()):
            placed = _results(fit, found, evidence, known, holds_world)
            doubt = max(verdict.scale_doubt for verdict in found.values())
            return Solution(placed, evidence, PRIOR_HEIGHT / estimate.scale, doubt)


def _adjusted(
    estimate: Estimate,
    evidence: Evidence,
    known: Sequence[Known],
    slack: float = 1.0,
    is_anchored: bool = True,
) -> Fit:
    matching = Matching(estimate, evidence.fitted, slack)
    fit = adjust(estimate, matching, known, list(estimate.cameras), is_anchored)
    evidence.retime(fit.estimate.clocks)
    return fit


def _wants_more(verdict: Verdict) -> bool:
    return verdict.uncertainty > _GOOD_ENOUGH or verdict.agreement.people < _ENOUGH_TESTED


def _results(
    fit: Fit,
    found: dict[int, Verdict],
    evidence: Evidence,
    known: Sequence[Known],
    holds_world: bool,
) -> dict[int, Placed]:
    scale = fit.estimate.scale
    cameras = in_metres(fit.estimate).cameras
    misses = {
        view: departure(given, cameras[view], verdict.people / scale)
        for view, verdict in found.items()
        if (given := known[view].given)
    }
    least = _SOUND if len(misses) > 1 else _SOUND_ALONE
    sound = [v for v in misses if misses[v][1] < least]
    if holds_world and 2 * len(sound) < len(misses):
        sound += [view for view in _agreeing(fit.estimate, evidence, known) if view not in sound]
        sound = sound or _first_of_the_soundest({v: metres for v, (_, metres) in misses.items()})
    kept = {view: given for view in sound if (given := known[view].given)}
    estimate = _about_the_kept(fit.estimate, kept, evidence, known)
    cameras = {**in_metres(estimate).cameras, **kept}
    test = Matching(estimate, evidence.held_out)
    clocks = changes_of_clocks(fit, evidence.sampler)
    return {
        view: Placed(
            cameras[view],
            clocks[view],
            test.agreement(view),
            verdict.uncertainty / scale,
            verdict.breadth / scale,
            verdict.walked / scale,
            *misses.get(view, (0.0, 0.0)),
            view in kept,
        )
        for view, verdict in sorted(found.items())
    }


def _agreeing(estimate: Estimate, evidence: Evidence, known: Sequence[Known]) -> list[int]:
    """The views whose own calibrations show the same people as each other, about as often as these.

    A rig may fit its people well and yet differ from the estimate, whose floor the boxes' errors
    bend. Two bearings always cross, so two cameras prove nothing.
    """
    if len(estimate.cameras) <= 2:
        return []
    as_given = agreement_as_given(known, evidence.all)
    mended = Matching(estimate, evidence.all)
    return [
        view
        for view in estimate.cameras
        if as_given[view].matched >= _AGREES_ENOUGH * mended.agreement(view).matched
    ]


def _first_of_the_soundest(metres: dict[int, float]) -> list[int]:
    least = min(_ABOUT_AS_SOUND * min(metres.values()), _SOUND_ENOUGH)
    return [view for view in sorted(metres) if metres[view] < least][:1]


def _about_the_kept(
    estimate: Estimate, kept: dict[int, Camera], evidence: Evidence, known: Sequence[Known]
) -> Estimate:
    """With sound calibrations back as they were, and the other cameras fitted to those."""
    in_units = {view: Similarity(estimate.scale).camera(camera) for view, camera in kept.items()}
    estimate = replace(estimate, cameras={**estimate.cameras, **in_units})
    others = [view for view in estimate.cameras if view not in kept]
    if not (kept and others):
        return estimate
    return adjust(estimate, Matching(estimate, evidence.fitted), known, others).estimate
