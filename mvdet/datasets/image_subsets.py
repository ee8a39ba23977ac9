"""The folder layout that WILDTRACK and MultiviewX share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mvdet.datasets.common import build_rig, chosen_views, dataset_folder, open_sources
from mvdet.detections import Array, Labels
from mvdet.errors import InputError
from mvdet.footage.recording import Recording
from mvdet.formats.calibration import Calibration, read_calibration
from mvdet.formats.mvdet_grid import CELL
from mvdet.formats.names import frame_number
from mvdet.formats.position_json import read_position_folder
from mvdet.geometry.grid import Grid
from mvdet.scene import Scene, Site, boxes_by_camera, from_frame

_LABELS = "annotations_positions"


@dataclass(frozen=True)
class ImageSubsets:
    name: str
    origin: str
    cameras: tuple[str, ...]
    intrinsics: str
    metres: float
    grid: Grid
    first_test_frame: int
    fps: float

    def locate(self, ids: Array) -> Array:
        row, column = np.divmod(ids, round(self.grid.extent[0] / CELL))
        return self.grid.origin + CELL * np.column_stack([column, row])

    def calibration(self, root: Path, view: int) -> Calibration:
        folder = root / "calibrations"
        camera = self.cameras[view]
        intrinsics = read_calibration(folder / self.intrinsics / f"intr_{camera}.xml")
        pose = read_calibration(folder / "extrinsic" / f"extr_{camera}.xml")
        return Calibration(size=(1920, 1080)) | intrinsics | pose


def read_image_subsets(facts: ImageSubsets, path: str, views: Sequence[object] | None) -> Scene:
    root = dataset_folder(path, facts.name, facts.origin, "Image_subsets", _LABELS)
    names = [f"C{view + 1}" for view in range(len(facts.cameras))]
    chosen = chosen_views(views, names)
    sources, absent = open_sources({names[v]: root / "Image_subsets" / names[v] for v in chosen})
    calibrations = {names[view]: facts.calibration(root, view) for view in chosen}
    rig = build_rig(calibrations, sources, facts.metres, facts.grid)
    footage = absent or Recording(sources, fps=facts.fps)
    if isinstance(footage, Recording):
        numbers = footage.numbers
    else:
        numbers = np.array(
            [0, *(frame_number(path.name) or 0 for path in root.glob(f"{_LABELS}/*"))]
        )

    def read_labels() -> Labels:
        labels = read_position_folder(root / _LABELS, facts.locate, chosen)
        if list(labels) == (numbers + 1).tolist():
            raise InputError(
                f"{root}: the labels are numbered from {min(labels)} and the images from "
                f"{numbers[0]}; rename them to agree"
            )
        boxed = {frame: people for frame, people in labels.items() if people.boxes is not None}
        # As in MVDet, people whom none of the cameras sees do not count.
        return {n: p[np.isfinite(np.asarray(p.boxes)).any(axis=(1, 2))] for n, p in boxed.items()}

    # A sample that ends before the published split has no test part, and is scored whole.
    split = numbers.max() >= facts.first_test_frame
    return Scene(
        facts.name,
        Site(rig, facts.grid),
        footage,
        read_labels,
        lambda: boxes_by_camera(rig, read_labels()),
        test_frames=from_frame(facts.first_test_frame) if split else None,
    )
