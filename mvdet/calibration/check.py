"""`check`: draw a rig's calibration on its pictures, and compare its cameras on the people."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from mvdet.calibration.findings import Findings, judge, unit_of
from mvdet.calibration.people.records import Known
from mvdet.calibration.pictures import PICTURES, draw_rig
from mvdet.calibration.settings import CheckSettings
from mvdet.calibration.survey import Survey, survey
from mvdet.calibration.watching import watching
from mvdet.datasets.loading import SceneLike, open_scene, take_scene
from mvdet.errors import InputError, RigError
from mvdet.formats.files import write_json
from mvdet.geometry.camera import Camera
from mvdet.geometry.cylinders import Cylinders
from mvdet.runs.output import Output
from mvdet.scene import Scene

_BURST = 12
"""Frames with people in them. Two make a moment."""
_SEARCHED = 2
"""Times as many may be looked at to find those."""
_BURST_SECONDS = 10
"""For which streams are waited on."""
_WRITES = (*PICTURES, "check.json")


@dataclass(frozen=True)
class CheckResult:
    """As in check.json."""

    faults: list[str]
    unverified: list[str] = field(default_factory=list)
    """Each follows the words "could not tell"."""
    area: dict[str, tuple[float, float]] = field(default_factory=dict)
    cameras: list[dict[str, Any]] = field(default_factory=list)
    caveat: str | None = None

    @property
    def ok(self) -> bool:
        return not (self.faults or self.unverified)


def check(scene: SceneLike = None, **settings: Any) -> CheckResult:
    """Verify a rig. Its pictures are drawn under `out`."""
    given = take_scene(scene, settings)
    chosen = CheckSettings.compose(settings)
    with Output("check", chosen.plain(), _WRITES) as output:
        try:
            scene = open_scene(chosen.data, given)
        except RigError as error:
            result = CheckResult([str(error)])
        else:
            result = _check(scene, chosen, output)
        write_json(output.open() / "check.json", {"ok": result.ok, **asdict(result)})
        output.finish()
    return result


def _check(scene: Scene, settings: CheckSettings, output: Output) -> CheckResult:
    shot = next(scene.footage.shots(settings.frames_of(scene)), None)
    if shot is None:
        raise InputError(f"{scene.name}: none of the frames can be read")
    found = _survey(scene, settings) if settings.people else None
    findings = judge(scene.site, found) if found else Findings([], [])
    out = output.open(scene)
    if output.is_wanted:
        draw_rig(scene, shot, out)
    shares = Cylinders.project(scene.rig, scene.site.places()).visible.mean(axis=0)
    cameras = [
        _describe(camera, shares[view]) | (_disagreement(found, view) if found else {})
        for view, camera in enumerate(scene.rig)
    ]
    area = {"x": scene.site.grid.x, "y": scene.site.grid.y}
    return CheckResult(findings.faults, findings.unverified, area, cameras, scene.caveat)


def _survey(scene: Scene, settings: CheckSettings) -> Survey:
    frames = _BURST * settings.bursts
    known = [Known(camera, camera) for camera in scene.rig]
    with watching(scene, settings, _SEARCHED * frames, _BURST_SECONDS * settings.bursts) as watch:
        return survey(known, watch.sampler, most_moments=frames // 2)


def _describe(camera: Camera, share: float) -> dict[str, Any]:
    x, y, height = camera.centre.round(3).tolist()
    tilt = float(np.degrees(np.arcsin(-camera.R[2, 2])))
    entry = {"name": camera.name, "x": x, "y": y, "height": height}
    return entry | {"tilt_down": round(tilt, 1), "sees": round(100 * float(share), 1)}


def _disagreement(found: Survey, view: int) -> dict[str, Any]:
    placed = found.placed.get(view)
    if placed is None:
        return {}
    as_it_is = found.as_given[view]
    figures = {
        "degrees": round(placed.degrees, 2),
        "metres": round(placed.metres, 2),
        f"{unit_of(found)}_late": round(-placed.clock.offset, 2) + 0,
        "seconds_late_per_hour": round(-3600 * placed.clock.drift, 1) + 0,
        "people_matched": round(100 * as_it_is.share, 1),
        "people": as_it_is.people,
    }
    return {"disagreement": figures}
