"""What the people in the footage say about a rig: its faults, and what they leave open."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mvdet.calibration.agreement import FEWEST_PEOPLE, MOST_DEGREES, Agreement, Burst
from mvdet.fusion.sightings import Sightings
from mvdet.geometry.cylinders import Cylinders
from mvdet.scene import Site

_MANY_BOXES = 3 * FEWEST_PEOPLE
"""With so many boxes in a camera, some would have been compared if the rig were sound."""
_SHARED_FLOOR = 0.2
"""The share of a camera's floor that others must see, for it to be expected to meet them."""


class Findings(NamedTuple):
    faults: list[str]
    unverified: list[str]
    """Each follows the words "could not tell"."""


def judge(
    site: Site, bursts: Sequence[Burst], agreements: Sequence[Agreement | None], unit: str
) -> Findings:
    """`unit` is that of the bursts' times."""
    moments = [found for burst in bursts for _, found in burst]
    boxes = np.sum([[len(view or ()) for view in found] for found in moments], axis=0)
    findings = Findings(_disagreements(site, agreements, unit), [])
    visible = Cylinders.project(site.rig, site.places()).visible
    for view, name in enumerate(site.rig.names):
        if agreements[view] is not None:
            continue
        shares_floor = (visible[visible[:, view]].sum(axis=1) > 1).mean() >= _SHARED_FLOOR
        others_are_busy = np.delete(boxes, view).sum() >= _MANY_BOXES
        if shares_floor and others_are_busy and boxes[view] >= _MANY_BOXES:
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
    places = np.concatenate([Sightings.of(site.rig, found).alone() for found in moments])
    inside = int(site.contains(places).sum())
    if boxes.sum() >= FEWEST_PEOPLE and inside < boxes.sum() / 2:
        findings.faults.append(
            f"{1 - inside / boxes.sum():.0%} of the people stand outside the area. Check `area`, "
            "`units` and the poses; or, if they are passers-by, cover them with `ignore`"
        )
    return findings


def _disagreements(site: Site, agreements: Sequence[Agreement | None], unit: str) -> list[str]:
    faults = [
        f"camera '{name}' {_cause(found, unit)}"
        for name, found in zip(site.rig.names, agreements, strict=True)
        if found and found.faulty
    ]
    if faults and len(site.rig) == 2:
        return [f"{faults[0]}. With two cameras, the fault may as well be the other one's"]
    return faults


def _cause(found: Agreement, unit: str) -> str:
    if found.late:
        way, change = ("later", "Lower") if found.late > 0 else ("earlier", "Raise")
        return (
            f"shows things {abs(found.late):.1f} {unit} {way} than the others. "
            f"{change} its `offset` by that much"
        )
    if found.degrees > MOST_DEGREES:
        return (
            f"seems turned by {found.degrees:.1f} degrees ({found.metres:.2f} m at the people). "
            "Calibrate it again"
        )
    return (
        f"agrees with the others on only {found.matched:.0%} of the people. "
        "Check its calibration and its clock"
    )
