"""mvdet check"""

import logging
from itertools import islice
from typing import Any

import numpy as np
from pydantic import PositiveInt
from tqdm import tqdm

from mvdet.commands.config import Config, open_scene, options
from mvdet.commands.finding import MethodOptions
from mvdet.commands.output import Output, file_names
from mvdet.errors import InputError, RigError
from mvdet.footage.recording import Recording
from mvdet.formats.files import write_json
from mvdet.formats.images import write_image
from mvdet.geometry.coverage import views_per_cell
from mvdet.geometry.cylinders import Cylinders
from mvdet.plots.calibration import draw_calibration, draw_floor_views
from mvdet.plots.charts import coverage_chart
from mvdet.scene import Scene
from mvdet.semantic.agreement import Agreement, Burst, compare_cameras
from mvdet.semantic.boxes import box_source
from mvdet.semantic.findings import Findings, judge

log = logging.getLogger(__name__)

_BURST, _SPACING = 12, 0.5


class CheckOptions(MethodOptions):
    people: bool
    bursts: PositiveInt


def run(config: Config) -> int:
    settings = options(CheckOptions, config)
    with Output("check", config, ("views", "floor.png", "coverage.png", "check.json")) as output:
        try:
            scene = open_scene(config["data"])
        except RigError as error:
            findings, report = Findings([str(error)], []), dict[str, Any]()
        else:
            findings, report = _check(scene, settings, output)
        is_ok = not (findings.faults or findings.unverified)
        write_json(output.open() / "check.json", {"ok": is_ok, **findings._asdict(), **report})
        for fault in findings.faults:
            log.error("%s", fault)
        for doubt in findings.unverified:
            log.warning("could not tell %s", doubt)
        if is_ok and settings.people:
            print("No fault found. Look at the pictures: the figures should match real people.")
        elif is_ok:
            print("The rig is possible, but was not checked against people. Look at the pictures.")
        output.finish()
    return int(not is_ok)


def _check(scene: Scene, settings: CheckOptions, output: Output) -> tuple[Findings, dict[str, Any]]:
    shot = next(scene.footage.shots(scene.footage.select(settings.start, settings.stop)), None)
    if shot is None:
        raise InputError(f"{scene.name} has no frames from start={settings.start}")
    agreements: list[Agreement | None] = [None] * len(scene.rig)
    findings = Findings([], [])
    if settings.people:
        bursts = _bursts(scene, settings)
        agreements = compare_cameras(scene.rig, bursts)
        findings = judge(scene.site, bursts, agreements, _unit(scene))
    out, grid = output.open(scene), scene.site.grid
    for camera, name, image in zip(
        scene.rig, file_names(scene.rig.names), shot.images, strict=True
    ):
        write_image(out / "views" / f"{name}.jpg", draw_calibration(camera, scene.site, image))
    write_image(out / "floor.png", draw_floor_views(scene.site, shot.images))
    coarse = grid.coarse(40_000)
    coverage_chart(scene, coarse, views_per_cell(scene.rig, coarse)).savefig(out / "coverage.png")
    return findings, {"area": {"x": grid.x, "y": grid.y}, "cameras": _describe(scene, agreements)}


def _bursts(scene: Scene, settings: CheckOptions) -> list[Burst]:
    footage = scene.footage
    source = box_source(settings.detector, scene, settings.device, settings.precision)
    gap = _SPACING * (footage.fps or 0)
    if isinstance(footage, Recording):
        numbers = footage.select(settings.start, settings.stop, settings.step)
        interval = np.median(np.diff(numbers[:1000])) if len(numbers) > 1 else 1
        numbers = numbers[:: max(1, round(gap / interval))]
        parts = np.array_split(numbers, np.clip(len(numbers) // _BURST, 1, settings.bursts))
        stretches = [
            footage.shots(part[max(0, len(part) - _BURST) // 2 :][:_BURST]) for part in parts
        ]
    else:
        # Collected first, since the detector is slower than the streams.
        shots = footage.shots(footage.select(step=max(1, round(gap))))
        stretches = [iter(list(islice(shots, _BURST))) for _ in range(settings.bursts)]
    return [
        [(shot.number if shot.time is None else shot.time, source(shot)) for shot in stretch]
        for stretch in tqdm(stretches, "Comparing cameras", leave=False, disable=None)
    ]


def _unit(scene: Scene) -> str:
    return "seconds" if scene.footage.fps else "frames"


def _describe(scene: Scene, agreements: list[Agreement | None]) -> list[dict[str, Any]]:
    seen = Cylinders.project(scene.rig, scene.site.places()).visible.mean(axis=0)
    cameras = []
    for camera, share, agreement in zip(scene.rig, seen, agreements, strict=True):
        x, y, height = camera.centre.round(3).tolist()
        tilt = float(np.degrees(np.arcsin(-camera.R[2, 2])))
        entry = {
            "name": camera.name,
            "x": x,
            "y": y,
            "height": height,
            "tilt_down": round(tilt, 1),
            "sees": round(100 * share, 1),
        }
        text = f"{camera.name}: {height:.2f} m up at x={x:.2f}, y={y:.2f}, "
        text += f"{tilt:.0f} degrees down, sees {share:.0%} of the area; "
        if agreement:
            entry["disagreement"] = {
                "degrees": round(agreement.degrees, 2),
                "metres": round(agreement.metres, 2),
                f"{_unit(scene)}_late": round(agreement.late, 2),
                "people_matched": round(100 * agreement.matched, 1),
                "people": agreement.people,
            }
            text += f"off by {agreement.degrees:.1f} degrees ({agreement.metres:.2f} m) "
            text += f"and {agreement.late:g} {_unit(scene)}"
        print(text if agreement else text + "not compared with the others")
        cameras.append(entry)
    return cameras
