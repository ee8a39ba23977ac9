"""What each command prints of its function's result."""

import logging
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mvdet.formats.tables import format_rows
from mvdet.runs.ledger import Ledger, entries

log = logging.getLogger(__name__)


def print_result(name: str, result: Any, settings: Any) -> int:
    """Returns the exit code."""
    if name == "check":
        return _print_check(result, settings.people)
    if name == "calibrate" and settings.points:
        _print_fit(result)
    elif name == "calibrate":
        _print_rig(result)
    elif name == "detect":
        print(f"{result.detections} detections in {result.frames} frames")
    elif name == "study":
        print(format_rows([result[0], *(row.values() for row in result)]), end="")
    elif name != "export":
        if name == "demo" and result.metrics:
            print("On rendered frames, of people whom the model has not seen:")
        _print_metrics(result.metrics)
    return 0


def print_written(out: Path, name: str) -> None:
    """The further processes of a distributed training find no finished run, and print nothing."""
    ledger = Ledger.read_all(out).get(name)
    if ledger and not ledger.cut_off:
        print("Wrote:", *(f"  {path}" for path in entries(out, ledger.writes)), sep="\n")


def print_how_to_serve(demo: Path) -> None:
    if (demo / "report.html").exists():
        files = {"data.path": "scene/scene.yaml", "checkpoint": "model.ckpt", "out": "served"}
        words = shlex.join(f"{key}={demo / name}" for key, name in files.items())
        # After `make demo`, the command is not on the PATH.
        program = "mvdet" if shutil.which("mvdet") else shlex.join([sys.executable, "-m", "mvdet"])
        print("To watch it live in a browser:", f"  {program} serve {words}", sep="\n")


def _print_metrics(metrics: Mapping[str, float]) -> None:
    for key, value in metrics.items():
        print(f"  {key:24} {value:.3f}" if isinstance(value, float) else f"  {key:24} {value}")


def _print_fit(fit: Any) -> None:
    if fit.error is not None:
        for point in fit.points:
            print(
                f"  line {point['line']:3}: {point['error_px']:6.2f} px, {point['error_m']:.3f} m"
            )
    error = "unknown" if fit.error is None else f"{fit.error:.2f} px"
    k1 = f"; k1 {fit.camera.lens.k1:.3f}" if hasattr(fit.camera.lens, "k1") else ""
    print(f"error {error}; focal length {fit.camera.K[0, 0]:.0f} px{k1}")
    x, y, z = fit.camera.centre
    print(f"the camera is {abs(z):.2f} m up, at x={x:.2f}, y={y:.2f}")


def _print_rig(scene: Any) -> None:
    for camera in scene.rig:
        x, y, z = camera.centre
        doubt = scene.uncertainty.get(camera.name)
        error = "untested" if doubt is None else f"good to about {doubt:.2f} m on the floor"
        lens = f"focal length {camera.K[0, 0]:.0f} px"
        print(f"{camera.name}: {z:.2f} m up at x={x:.2f}, y={y:.2f}, {lens}; {error}")
    if scene.caveat:
        print(scene.caveat, "For true metres, give a camera its `height`, or floor `points`.")


def _print_check(result: Any, on_people: bool) -> int:
    for camera in result.cameras:
        place = "{name}: {height:.2f} m up at x={x:.2f}, y={y:.2f}, ".format(**camera)
        view = "{tilt_down:.0f} degrees down, sees {sees:.0f}% of the area; ".format(**camera)
        print(place + view + _disagreement(camera.get("disagreement")))
    for fault in result.faults:
        log.error("%s", fault)
    for doubt in result.unverified:
        log.warning("could not tell %s", doubt)
    if result.ok and on_people:
        print("No fault found. Look at the pictures: the figures should match real people.")
    elif result.ok:
        print("The rig is possible, but was not checked against people. Look at the pictures.")
    return int(not result.ok)


def _disagreement(found: Mapping[str, float] | None) -> str:
    if found is None:
        return "not compared with the others"
    unit = "seconds" if "seconds_late" in found else "frames"
    turn = f"{found['degrees']:.1f} degrees ({found['metres']:.2f} m)"
    return f"off by {turn} and {found[f'{unit}_late']:g} {unit}"
