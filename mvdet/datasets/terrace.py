"""EPFL Terrace: the labelled frames that the 3DROM authors publish, or EPFL's own files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mvdet.datasets.common import build_rig, chosen_views, dataset_folder, open_sources
from mvdet.detections import Array, Labels
from mvdet.footage.recording import Recording
from mvdet.formats.calibration import read_calibration
from mvdet.formats.epfl_grid import read_grid_truth
from mvdet.formats.position_json import read_position_folder
from mvdet.geometry.grid import Grid
from mvdet.scene import Scene, Site, boxes_by_camera, from_frame

GRID = Grid((-0.5, 7.0), (-1.5, 9.5), cell=0.25)
NAMES = ("C1", "C2", "C3", "C4")
FIRST_TEST_FRAME = 2525
_EXTRACTED = ("Image_subsets", "annotations_positions")
_ORIGIN = (
    "https://github.com/xjtlu-cvlab/3DROM (code/Terrace) or "
    "https://www.epfl.ch/labs/cvlab/data/data-pom-index-php/"
)


def read(path: str, views: Sequence[object] | None = None) -> Scene:
    root = dataset_folder(path, "Terrace", _ORIGIN, *_EXTRACTED, "terrace1-c?.*", "gt_terrace1.txt")
    chosen = chosen_views(views, NAMES)
    extracted = any((root / name).is_dir() for name in _EXTRACTED)

    def frames(view: int) -> Path:
        if extracted:
            return root / "Image_subsets" / NAMES[view]
        return _find(root, f"terrace1-c{view}.avi")

    sources, absent = open_sources({NAMES[view]: frames(view) for view in chosen})
    calibrations = {
        NAMES[view]: read_calibration(_find(root, f"terrace-tsai-c{view}.xml")) for view in chosen
    }
    rig = build_rig(calibrations, sources, 0.001, GRID)

    def read_labels() -> Labels:
        if not extracted:
            return read_grid_truth(_find(root, "gt_terrace1.txt"), GRID)
        labels = read_position_folder(root / "annotations_positions", _locate, chosen)
        # Only EPFL's own frames, the multiples of 25, carry true identities.
        return {
            frame: replace(people, ids=None) if frame % 25 else people
            for frame, people in labels.items()
            if frame < FIRST_TEST_FRAME or frame % 25 in (0, 10)
        }

    return Scene(
        "Terrace",
        Site(rig, GRID),
        absent or Recording(sources, fps=25),
        read_labels,
        lambda: boxes_by_camera(rig, read_labels()),
        test_frames=from_frame(FIRST_TEST_FRAME),
    )


def _locate(cells: Array) -> Array:
    return GRID.centres[cells]


def _find(root: Path, name: str) -> Path:
    return next((path for path in root.glob(f"*/{name}")), root / name)
