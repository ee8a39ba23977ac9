"""What the people in the footage say about a rig: its faults, and what they leave open."""

from typing import NamedTuple

import numpy as np

from mvdet.calibration.people.placing import LEAST_EVIDENCE
from mvdet.calibration.people.solver import Placed
from mvdet.calibration.refusals import MANY_BOXES, SHARED_FLOOR
from mvdet.calibration.survey import Survey
from mvdet.fusion.equations import box_equations
from mvdet.fusion.sightings import best_states, quadratic_forms
from mvdet.geometry.cylinders import Cylinders
from mvdet.scene import Site

_MOST_DEGREES = 1.25
"""The turn from which a camera is faulty: 0.2 m at 10 m, which is past a box's own error."""
_MOST_LAG = 0.15
"""Seconds, in which a walker moves as far."""
_MEND = "`mvdet calibrate` on this scene mends that"


class Findings(NamedTuple):
    faults: list[str]
    unverified: list[str]
    """Each follows the words "could not tell"."""


def unit_of(found: Survey) -> str:
    return "seconds" if found.has_rate else "frames"


def judge(site: Site, found: Survey) -> Findings:
    findings = Findings(_disagreements(found), [])
    boxes = np.array([found.boxes(view) for view in range(len(site.rig))])
    visible = Cylinders.project(site.rig, site.places()).visible
    for view, name in enumerate(site.rig.names):
        if view in found.placed:
            continue
        shares_floor = (visible[visible[:, view]].sum(axis=1) > 1).mean() >= SHARED_FLOOR
        others_are_busy = np.delete(boxes, view).sum() >= MANY_BOXES
        if shares_floor and others_are_busy and boxes[view] >= MANY_BOXES:
            findings.faults.append(
                f"camera '{name}' shows {boxes[view]} people, but none could be compared with the "
                "others'. Check the calibrations' size, units and pose, and whose frames are whose"
            )
        elif shares_floor:
            findings.unverified.append(
                f"whether camera '{name}' is right: there are too few people to compare on. "
                "Choose busier footage with start=, or raise bursts="
            )
        else:
            findings.unverified.append(
                f"whether camera '{name}' is right: no other camera shares its floor. Look at its "
                "picture in views/"
            )
    inside = sum(_inside(site, found, view) for view in range(len(site.rig)))
    if boxes.sum() >= LEAST_EVIDENCE and inside < boxes.sum() / 2:
        findings.faults.append(
            f"{1 - inside / boxes.sum():.0%} of the people stand outside the area. Check `area`, "
            "`units` and the poses; or, if they are passers-by, cover them with `ignore`"
        )
    return findings


def _inside(site: Site, found: Survey, view: int) -> int:
    """The camera's boxes whose people stand in the area."""
    camera = site.rig[view]
    seen = found.sample.seen[view]
    rows, values, _, valid, *_ = box_equations(camera, seen.xyxy, camera.centre[:2], seen.is_hidden)
    places = best_states(quadratic_forms(rows, values))[0][valid, :2] + camera.centre[:2]
    return int(site.contains(places).sum())


def _disagreements(found: Survey) -> list[str]:
    faults = [
        f"camera '{found.name(view)}' {' and '.join(causes)}. {_MEND}"
        for view, placed in found.placed.items()
        if (causes := _causes(placed, found))
    ]
    if faults and len(found.known) == 2:
        return [f"{faults[0]}. With two cameras, the fault may as well be the other one's"]
    return faults


def _causes(placed: Placed, found: Survey) -> list[str]:
    causes = []
    clock = placed.clock
    if placed.degrees > _MOST_DEGREES:
        causes.append(
            f"seems turned by {placed.degrees:.1f} degrees ({placed.metres:.2f} m at the people)"
        )
    if abs(clock.drift) * found.half_span > _MOST_LAG:
        first, last = (
            round(-clock.offset - clock.drift * t, 1) + 0
            for t in (-found.half_span, found.half_span)
        )
        causes.append(f"drifts against the others, from {first} to {last} seconds late")
    elif abs(clock.offset) > _MOST_LAG:
        way, change = ("later", "lower") if clock.offset < 0 else ("earlier", "raise")
        causes.append(
            f"shows things {abs(clock.offset):.1f} {unit_of(found)} {way} than the others "
            f"({change} its `offset` by that much)"
        )
    return causes
