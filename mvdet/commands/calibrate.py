"""mvdet calibrate"""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from pydantic import PositiveInt

from mvdet.commands.config import Config, options
from mvdet.commands.output import Output
from mvdet.datasets.common import open_source
from mvdet.errors import InputError, about
from mvdet.formats.calibration import Calibration, read_calibration
from mvdet.formats.calibration.keys import to_keys
from mvdet.formats.calibration.record import intrinsics
from mvdet.formats.images import SUFFIXES, read_image
from mvdet.formats.tables import read_table, refuse_rows, write_table
from mvdet.geometry.camera import Camera, lift, size_of
from mvdet.geometry.lens import OpenCVLens
from mvdet.geometry.pose import is_checkable, solve_pose
from mvdet.settings import Settings

log = logging.getLogger(__name__)

_MOST_ERROR = 0.01
"""The root mean square error, as a share of the picture's diagonal, that still is a fit."""


class CalibrateOptions(Settings):
    points: str
    intrinsics: str | None
    camera: str | None
    frames: str | None
    size: tuple[PositiveInt, PositiveInt] | None


def _unposed(settings: CalibrateOptions) -> Camera:
    size = settings.size
    if settings.frames:
        path = Path(settings.frames).expanduser()
        size = (
            size_of(read_image(path)) if path.suffix.lower() in SUFFIXES else open_source(path).size
        )
    if settings.intrinsics:
        known = read_calibration(Path(settings.intrinsics).expanduser(), settings.camera or "")
    elif size:
        known = Calibration(intrinsics(max(size), max(size), (size[0] - 1) / 2, (size[1] - 1) / 2))
    else:
        raise InputError("give frames=, size=[width,height] or intrinsics=")
    with about(settings.intrinsics):
        return replace(known, R=np.eye(3), t=np.zeros(3)).camera("camera", frames=size)


def run(config: Config) -> None:
    settings = options(CalibrateOptions, config)
    with Output("calibrate", config, ("points_error.csv", "calibration.yaml")) as output:
        _calibrate(settings, output)


def _calibrate(settings: CalibrateOptions, output: Output) -> None:
    path, lens = Path(settings.points).expanduser(), _unposed(settings)
    table = read_table(path, ("u", "v", "x", "y"))
    pixels, floor = (np.column_stack([table[a], table[b]]) for a, b in ("uv", "xy"))
    refuse_rows(path, table, np.isnan(pixels + floor).any(axis=1), "a cell is empty")
    refuse_rows(
        path, table, ~lens.contains(pixels, 1), f"the pixel is outside a picture of {lens.size}"
    )
    with about(path):
        camera = solve_pose(lens, pixels, floor, free_focal=not settings.intrinsics)
        errors = np.linalg.norm(camera.project(lift(floor))[0] - pixels, axis=1)
        rms = float(np.sqrt((errors**2).mean()))
        if rms > _MOST_ERROR * np.hypot(*lens.size):
            raise InputError(
                f"no camera fits these points: the error is {rms:.0f} px, and the worst is on "
                f"line {table['line'][errors.argmax()]:.0f}. Check for swapped or mistyped points"
            )
    misses = np.linalg.norm(camera.to_floor(pixels)[0] - floor, axis=1)
    checkable = is_checkable(len(pixels), free_lens=not settings.intrinsics)
    rows: list[dict[str, object]] = []
    for index, line in enumerate(table["line"].tolist()):
        if checkable:
            print(f"  line {line:3}: {errors[index]:6.2f} px, {misses[index]:.3f} m")
        point = {key: table[key][index] for key in "uvxy"}
        rows.append({"line": line, **point, "error_px": errors[index], "error_m": misses[index]})
    x, y, z = camera.centre
    verdict = f"error {rms:.2f} px" if checkable else "error unknown"
    k1 = f"; k1 {camera.lens.k1:.3f}" if isinstance(camera.lens, OpenCVLens) else ""
    print(f"{verdict}; focal length {camera.K[0, 0]:.0f} px{k1}")
    print(f"the camera is {abs(z):.2f} m up, at x={x:.2f}, y={y:.2f}")
    heading = "# OpenCV's conventions, world to camera, in metres.\n"
    if not checkable:
        doubt = f"{len(pixels)} points leave nothing to check the fit with"
        heading += f"# Unchecked: {doubt}.\n"
        log.warning("%s: it may be metres off between them. Give six or more points", doubt)
    out = output.open()
    write_table(out / "points_error.csv", rows)
    text = yaml.safe_dump(to_keys(camera), sort_keys=False, default_flow_style=None)
    (out / "calibration.yaml").write_text(heading + text)
    output.finish()
