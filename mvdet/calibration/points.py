"""One camera, from pixels whose places on the floor are known."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from mvdet.calibration.settings import CalibrateSettings
from mvdet.detections import Array
from mvdet.errors import InputError, about
from mvdet.footage.sources import open_source
from mvdet.formats.calibration import Calibration, read_calibration
from mvdet.formats.calibration.keys import to_keys
from mvdet.formats.calibration.record import intrinsics
from mvdet.formats.images import SUFFIXES, read_image
from mvdet.formats.tables import read_table, refuse_rows, write_table
from mvdet.geometry.camera import Camera, Size, lift, size_of
from mvdet.geometry.pose import is_checkable, solve_pose
from mvdet.runs.output import Output

log = logging.getLogger(__name__)

_MOST_ERROR = 0.01
"""The root mean square error, as a share of the picture's diagonal, that still is a fit."""


@dataclass(frozen=True)
class PointFit:
    camera: Camera
    points: list[dict[str, Any]]
    """Each with its `line` in the file, `u`, `v`, `x`, `y`, `error_px` and `error_m`."""
    error: float | None
    """The root mean square, in pixels. None if the points are too few to show an error."""

    @property
    def calibration(self) -> dict[str, Any]:
        """As a camera in a scene takes it."""
        return to_keys(self.camera)


def fit_points(path: Path, settings: CalibrateSettings) -> PointFit:
    """Find the pose that fits them, and the lens too unless `intrinsics` gives it."""
    with Output("calibrate", settings.plain(), ("points_error.csv", "calibration.yaml")) as output:
        fit = _fit(path, _unposed(settings), not settings.intrinsics)
        heading = "# OpenCV's conventions, world to camera, in metres.\n"
        if fit.error is None:
            doubt = f"{len(fit.points)} points leave nothing to check the fit with"
            heading += f"# Unchecked: {doubt}.\n"
            log.warning("%s: it may be metres off between them. Give six or more points", doubt)
        out = output.open()
        write_table(out / "points_error.csv", fit.points)
        text = yaml.safe_dump(fit.calibration, sort_keys=False, default_flow_style=None)
        (out / "calibration.yaml").write_text(heading + text)
        output.finish()
    return fit


def _picture_size(settings: CalibrateSettings) -> Size | None:
    if not settings.frames:
        return settings.size
    path = Path(settings.frames).expanduser()
    return size_of(read_image(path)) if path.suffix.lower() in SUFFIXES else open_source(path).size


def _unposed(settings: CalibrateSettings) -> Camera:
    size = _picture_size(settings)
    if settings.intrinsics:
        known = read_calibration(Path(settings.intrinsics).expanduser(), settings.camera or "")
    elif size:
        width, height = size
        known = Calibration(intrinsics(max(size), max(size), (width - 1) / 2, (height - 1) / 2))
    else:
        raise InputError("give frames=, size=[width,height] or intrinsics=")
    with about(settings.intrinsics):
        return replace(known, R=np.eye(3), t=np.zeros(3)).camera("camera", frames=size)


def read_points(path: Path, camera: Camera) -> dict[str, Array]:
    """The columns u, v, x, y and line."""
    table = read_table(path, ("u", "v", "x", "y"))
    rows = np.column_stack([table[column] for column in "uvxy"])
    refuse_rows(path, table, np.isnan(rows).any(axis=1), "a cell is empty")
    outside = ~camera.contains(rows[:, :2], margin=1)
    refuse_rows(path, table, outside, f"the pixel is outside a picture of {camera.size}")
    return table


def _fit(path: Path, lens: Camera, free_lens: bool) -> PointFit:
    table = read_points(path, lens)
    pixels = np.column_stack([table["u"], table["v"]])
    floor = np.column_stack([table["x"], table["y"]])
    with about(path):
        camera = solve_pose(lens, pixels, floor, free_lens)
        errors = np.linalg.norm(camera.project(lift(floor))[0] - pixels, axis=1)
        error = float(np.sqrt((errors**2).mean()))
        if error > _MOST_ERROR * np.hypot(*lens.size):
            raise InputError(
                f"no camera fits these points: the error is {error:.0f} px, and the worst is on "
                f"line {table['line'][errors.argmax()]}. Check for swapped or mistyped points"
            )
    table["error_px"] = errors
    table["error_m"] = np.linalg.norm(camera.to_floor(pixels)[0] - floor, axis=1)
    points = [{key: column[n].item() for key, column in table.items()} for n in range(len(pixels))]
    return PointFit(camera, points, error if is_checkable(len(points), free_lens) else None)
