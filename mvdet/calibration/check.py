"""`check`: draw a rig's calibration on its pictures, and compare its cameras on the people."""

from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from mvdet.calibration.agreement import Agreement, Burst, compare_cameras
from mvdet.calibration.findings import Findings, judge
from mvdet.calibration.settings import CheckSettings
from mvdet.datasets.loading import SceneLike, open_scene, take_scene
from mvdet.errors import InputError, RigError
from mvdet.footage import Shot
from mvdet.footage.recording import Recording
from mvdet.formats.files import write_json
from mvdet.formats.images import write_image
from mvdet.formats.names import file_names
from mvdet.fusion.detectors.source import BoxSource
from mvdet.geometry.camera import Camera
from mvdet.geometry.coverage import views_per_cell
from mvdet.geometry.cylinders import Cylinders
from mvdet.runs.output import Output
from mvdet.scene import Scene

_BURST = 12
"""Frames: enough to try a camera 2 s early and late, and still overlap for as long."""
_SPACING = 0.5
"""Seconds between them, in which a walker moves by more than a body's width."""
_COVERAGE_CELLS = 40_000
"""Enough for a picture, however large the area is."""
_WRITES = ("views", "floor.png", "coverage.png", "check.json")


@dataclass(frozen=True)
class CheckResult:
    """As in check.json."""

    faults: list[str]
    unverified: list[str] = field(default_factory=list)
    """Each follows the words "could not tell"."""
    area: dict[str, tuple[float, float]] = field(default_factory=dict)
    cameras: list[dict[str, Any]] = field(default_factory=list)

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
    shot = next(scene.footage.shots(scene.footage.select(settings.start, settings.stop)), None)
    if shot is None:
        raise InputError(f"{scene.name} has no frames from start={settings.start}")
    unit = "seconds" if scene.footage.fps else "frames"
    agreements: list[Agreement | None] = [None] * len(scene.rig)
    findings = Findings([], [])
    if settings.people:
        bursts = _bursts(scene, settings)
        agreements = compare_cameras(scene.rig, bursts)
        findings = judge(scene.site, bursts, agreements, unit)
    out = output.open(scene)
    if output.is_wanted:
        _draw(scene, shot, out)
    shares = Cylinders.project(scene.rig, scene.site.places()).visible.mean(axis=0)
    cameras = [_describe(*row, unit) for row in zip(scene.rig, shares, agreements, strict=True)]
    grid = scene.site.grid
    return CheckResult(findings.faults, findings.unverified, {"x": grid.x, "y": grid.y}, cameras)


def _bursts(scene: Scene, settings: CheckSettings) -> list[Burst]:
    footage = scene.footage
    source = BoxSource(settings.detector, scene, settings.device, settings.precision)
    gap = _SPACING * (footage.fps or 0)  # In frame numbers.
    if isinstance(footage, Recording):
        numbers = footage.select(settings.start, settings.stop, settings.step)
        interval = np.median(np.diff(numbers)) if len(numbers) > 1 else 1
        numbers = numbers[:: max(1, round(gap / interval))]
        parts = np.array_split(numbers, np.clip(len(numbers) // _BURST, 1, settings.bursts))
        middles = [part[max(0, len(part) - _BURST) // 2 :][:_BURST] for part in parts]
        stretches = [footage.shots(middle) for middle in middles]
    else:
        # Collected first, since the detector is slower than the streams.
        shots = footage.shots(footage.select(step=max(1, round(gap))))
        stretches = [iter(list(islice(shots, _BURST))) for _ in range(settings.bursts)]
    return [
        [(shot.number if shot.time is None else shot.time, source(shot)) for shot in stretch]
        for stretch in tqdm(stretches, "Comparing cameras", leave=False, disable=None)
    ]


def _draw(scene: Scene, shot: Shot, out: Path) -> None:
    from mvdet.plots.calibration import draw_calibration, draw_floor_views
    from mvdet.plots.charts import coverage_chart

    for camera, name, image in zip(
        scene.rig, file_names(scene.rig.names), shot.images, strict=True
    ):
        write_image(out / "views" / f"{name}.jpg", draw_calibration(camera, scene.site, image))
    write_image(out / "floor.png", draw_floor_views(scene.site, shot.images))
    grid = scene.site.grid.coarse(_COVERAGE_CELLS)
    coverage_chart(scene, grid, views_per_cell(scene.rig, grid)).savefig(out / "coverage.png")


def _describe(
    camera: Camera, share: float, agreement: Agreement | None, unit: str
) -> dict[str, Any]:
    x, y, height = camera.centre.round(3).tolist()
    tilt = float(np.degrees(np.arcsin(-camera.R[2, 2])))
    entry = {"name": camera.name, "x": x, "y": y, "height": height}
    entry |= {"tilt_down": round(tilt, 1), "sees": round(100 * float(share), 1)}
    if agreement:
        entry["disagreement"] = {
            "degrees": round(agreement.degrees, 2),
            "metres": round(agreement.metres, 2),
            f"{unit}_late": round(agreement.late, 2),
            "people_matched": round(100 * agreement.matched, 1),
            "people": agreement.people,
        }
    return entry
