"""EPFL-RLC: three cameras, a grid of 55 x 45 cells, and sparse examples."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from mvdet.datasets.common import build_rig, chosen_views, dataset_folder, open_sources
from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.footage.recording import Recording
from mvdet.formats.calibration import read_calibration
from mvdet.formats.files import read_json, reading
from mvdet.formats.names import frame_number
from mvdet.formats.positions import read_positions
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.grid import Grid
from mvdet.geometry.rig import Rig
from mvdet.scene import Scene, Site, from_frame
from mvdet.scene.examples import Examples, Kind

NAMES = ("cam0", "cam1", "cam2")
FILES = {
    Kind.POSITIVE: "positive.json",
    Kind.EASY: "negative.json",
    Kind.MIXED: "autoHardNeg1.json",
    Kind.SHIFTED: "autoHardNeg2.json",
}
FRAME_SIZE = (480, 270)
ROWS = 55
COLUMNS = 45
"""A position's number runs along Y first."""
_ROUGH_GRID = (-4.563, -8.617, 0.194)
"""Metres: the grid's corner and its cell, from which the fit starts."""
_ORIGIN = "https://www.epfl.ch/labs/cvlab/data/data-rlc/"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def make_grid(x: float, y: float, cell: float) -> Grid:
    return Grid((x, x + COLUMNS * cell), (y, y + ROWS * cell), cell)


def cell_of(position: Array) -> Array:
    """Our row-by-row index of the data set's position numbers."""
    return position % ROWS * COLUMNS + position // ROWS


def _per_view(entries: list[Any], key: str, default: Any = None) -> list[list[Any]]:
    views = [sorted(entry["views"], key=lambda view: view["viewNum"]) for entry in entries]
    return [
        [view[key] if default is None else view.get(key, default) for view in row] for row in views
    ]


def _boxes(entries: list[Any]) -> Array:
    boxes = np.stack([np.reshape(_per_view(entries, key), (-1, 3)) for key in _CORNERS], -1)
    # "Out of view" is written as -1, and at times as a sliver.
    real = (boxes[..., 2:] - boxes[..., :2] > 3).all(axis=-1, keepdims=True)
    return np.where(real, boxes, np.nan)


def fit_grid(rig: Rig, cells: Array, boxes: Array) -> Grid:
    """The grid's origin and cell size are not published, so fit them to the cells' rectangles."""
    whole = (boxes[..., :2] > 0).all(-1) & (boxes[..., 2:] < np.subtract(FRAME_SIZE, 1)).all(-1)
    given = Cylinders.from_boxes(boxes)

    def misfit(values: Array) -> Array:
        ours = Cylinders.from_boxes(rig.boxes(make_grid(*values[:3]).centres[cells], values[3]))
        gaps = np.concatenate([ours.foot - given.foot, ours.head - given.head], axis=-1)
        return (gaps * ours.visible[..., None])[whole].ravel()

    if whole.sum() < 3:
        raise InputError("too few of its rectangles are whole")
    return make_grid(*least_squares(misfit, [*_ROUGH_GRID, 1.8], loss="soft_l1").x[:3].tolist())


def read(
    path: str,
    test_share: float,
    views: Sequence[object] | None = None,
    labels: str | None = None,
) -> Scene:
    """`labels` is a CSV of whole frames, `labels.csv` in the folder by default."""
    root = dataset_folder(path, "EPFL-RLC", _ORIGIN, "mv_examples")
    chosen = chosen_views(views, NAMES)
    calibrations = {
        n: read_calibration(root / "calibration" / f"calibration_{n}.xml") for n in NAMES
    }
    names = [NAMES[view] for view in chosen]
    sources, absent = open_sources({name: root / "frames" / name for name in names})
    footage = absent or Recording(sources, fps=60)
    full_rig = Rig(c.resized(FRAME_SIZE) for c in build_rig(calibrations, {}, 0.001, None))
    file = root / "mv_examples" / "positions_55x45.json"
    with reading(file, "EPFL-RLC's positions"):
        entries = read_json(file)
        cells = cell_of(np.array([entry["numPosition"] for entry in entries]))
        boxes = _boxes(entries)
        grid = fit_grid(full_rig, cells, boxes)
        cell_boxes = full_rig.boxes(grid.centres)
        cell_boxes[cells] = boxes
    rig = build_rig({name: calibrations[name] for name in names}, sources, 0.001, grid)
    scale = np.tile([np.divide(camera.size, FRAME_SIZE) for camera in rig], 2)

    parts = []
    for kind, name in FILES.items():
        with reading(root / "mv_examples" / name, "EPFL-RLC's examples"):
            entries = read_json(root / "mv_examples" / name)
            files = _per_view(entries, "imageFile", "0")
            frames = np.array([[frame_number(name) for name in row] for row in files], int).reshape(
                -1, 3
            )
            shows = np.reshape(_per_view(entries, "pedestrian", kind != Kind.EASY), (-1, 3)) > 0
            per_view = frames[:, chosen], _boxes(entries)[:, chosen] * scale, shows[:, chosen]
            parts.append((*per_view, np.full(len(entries), kind)))
    frames, boxes, shows, kinds = map(np.concatenate, zip(*parts, strict=True))
    examples = Examples(footage.read, frames, boxes, kinds, shows)
    examples = examples[examples.visible.any(axis=1)]
    if not examples.positive.any() or not 0 < test_share < 1:
        raise InputError(f"{root}: needs positive examples, and data.test_share between 0 and 1")
    first_test = np.quantile(examples.frames[examples.positive].max(axis=1), 1 - test_share)
    csv = Path(labels).expanduser() if labels else root / "labels.csv"
    return Scene(
        "EPFL-RLC",
        Site(rig, grid, cell_boxes=cell_boxes[:, chosen] * scale),
        footage,
        (lambda: read_positions(csv)) if labels or csv.exists() else None,
        examples=examples,
        test_frames=from_frame(int(first_test)),
    )
