"""The folder layout that WILDTRACK and MultiviewX share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mvdet.datasets.common import build_rig, chosen_views, dataset_folder, open_source
from mvdet.detections import Array, Labels
from mvdet.errors import InputError
from mvdet.footage.recording import Recording
from mvdet.formats.calibration import Calibration, read_calibration
from mvdet.formats.position_json import read_position_folder
from mvdet.geometry.grid import Grid
from mvdet.scene import Scene, Site, boxes_by_camera, from_frame

_STEP = 0.025
"""Metres between the positions that the labels count in."""


@dataclass(frozen=True)
class Layout:
    name: str
    origin: str
    cameras: tuple[str, ...]
    intrinsics: str
    metres: float
    grid: Grid
    first_test_frame: int
    fps: float

    def locate(self, ids: Array) -> Array:
        row, column = np.divmod(ids, round(self.grid.extent[0] / _STEP))
        return self.grid.origin + _STEP * np.column_stack([column, row])

    def calibration(self, root: Path, view: int) -> Calibration:
        folder, camera = root / "calibrations", self.cameras[view]
        intrinsics = read_calibration(folder / self.intrinsics / f"intr_{camera}.xml")
        pose = read_calibration(folder / "extrinsic" / f"extr_{camera}.xml")
        return Calibration(size=(1920, 1080)) | intrinsics | pose


def read_image_subsets(layout: Layout, path: str, views: Sequence[object] | None) -> Scene:
    root = dataset_folder(path, layout.name, layout.origin, "Image_subsets")
    names = [f"C{view + 1}" for view in range(len(layout.cameras))]
    chosen = chosen_views(views, names)
    sources = {names[view]: open_source(root / "Image_subsets" / names[view]) for view in chosen}
    calibrations = {names[view]: layout.calibration(root, view) for view in chosen}
    rig = build_rig(calibrations, sources, layout.metres, layout.grid)
    footage = Recording(sources, fps=layout.fps)

    def read_labels() -> Labels:
        labels = read_position_folder(root / "annotations_positions", layout.locate, chosen)
        if list(labels) == (footage.numbers + 1).tolist():
            raise InputError(
                f"{root}: the labels are numbered from {min(labels)} and the images from "
                f"{footage.numbers[0]}; rename them to agree"
            )
        boxed = {frame: people for frame, people in labels.items() if people.boxes is not None}
        # As in MVDet, people whom none of the cameras sees do not count.
        return {n: p[np.isfinite(np.asarray(p.boxes)).any(axis=(1, 2))] for n, p in boxed.items()}

    # A sample that ends before the published split has no test part, and is scored whole.
    split = footage.numbers[-1] >= layout.first_test_frame
    return Scene(
        layout.name,
        Site(rig, layout.grid),
        footage,
        read_labels,
        lambda: boxes_by_camera(rig, read_labels()),
        test_frames=from_frame(layout.first_test_frame) if split else None,
    )
