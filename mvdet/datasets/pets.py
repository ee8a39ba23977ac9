"""PETS 2009. Its labels are boxes in view 1, whose feet give the positions."""

from collections.abc import Sequence
from pathlib import Path

from mvdet.datasets.common import build_rig, chosen_views, dataset_folder, open_sources
from mvdet.detections import BoxLabels, Detections, Labels
from mvdet.errors import InputError, require_choice
from mvdet.footage.recording import Recording
from mvdet.formats.boxes import read_boxes
from mvdet.formats.calibration import read_calibration
from mvdet.geometry.grid import Grid
from mvdet.geometry.polygons import box_feet
from mvdet.scene import Scene, Site

GRID = Grid((-21.0, 9.0), (-17.0, 13.0), cell=30 / 140)
"""140 x 140 cells, as in DeepMCD, over all the floor on which view 1 has labels."""
NAMES = tuple(f"View_{number:03d}" for number in range(1, 9))
_SEQUENCES = {
    "S2L1": "S2/L1/Time_12-34",
    "S2L2": "S2/L2/Time_14-55",
    "S2L3": "S2/L3/Time_14-41",
    "S1L1-1": "S1/L1/Time_13-57",
    "S1L1-2": "S1/L1/Time_13-59",
    "S1L2-1": "S1/L2/Time_14-06",
    "S1L2-2": "S1/L2/Time_14-31",
    "CityCenter": "S0/City_Center/Time_12-34",
}
_ORIGIN = "the University of Reading's PETS 2009 pages (labels: http://www.milanton.de/data/)"


def read(
    path: str,
    sequence: str,
    views: Sequence[object] | None = None,
    boxes: str | None = None,
) -> Scene:
    """`views` defaults to those of DeepMCD's 1, 5, 6 and 8 that are present."""
    require_choice("data.sequence", sequence, _SEQUENCES)
    root = dataset_folder(path, "PETS 2009", _ORIGIN, "*/View_001.xml")
    frames = {name: _frames(root, sequence, name) for name in NAMES}
    if views is None:
        views = [1] + [number for number in (5, 6, 8) if frames[NAMES[number - 1]].exists()]
        views += [2] if len(views) == 1 and frames["View_002"].exists() else []
    names = [NAMES[view] for view in chosen_views(views, NAMES)]
    calibrated = next(root.glob("*/View_001.xml")).parent
    calibrations = {
        name: read_calibration(calibrated / f"{name}.xml") for name in {*names, NAMES[0]}
    }
    sources, absent = open_sources({name: frames[name] for name in names})
    for source in sources.values():
        source.times = None  # Copies as videos claim other rates than the true 7 frames a second.
    # Copies of views 5 to 8 as videos are often stretched from 720 to 768 pixels.
    rig = build_rig({name: calibrations[name] for name in names}, sources, 0.001, GRID, True)
    first = calibrations[NAMES[0]].camera(NAMES[0], 0.001)

    def first_view() -> BoxLabels:
        name = f"PETS2009-{sequence}.xml"
        file = Path(boxes).expanduser() if boxes else next(root.glob(f"*/{name}"), root / name)
        if not file.exists():
            raise InputError(f"{file}: no such file. Get it from {_ORIGIN}, or set data.boxes")
        return read_boxes(file, truth=True)

    def read_labels() -> Labels:
        labels = {}
        for frame, found in first_view().items():
            feet = box_feet(found.xyxy)
            labels[frame] = Detections.certain(first.to_floor(feet)[0], found.ids)
        return labels

    return Scene(
        f"PETS 2009 {sequence}",
        Site(rig, GRID),
        absent or Recording(sources, fps=7),
        read_labels,
        lambda: {NAMES[0]: first_view()} if NAMES[0] in names else {},
    )


def _frames(root: Path, sequence: str, view: str) -> Path:
    official = Path(_SEQUENCES[sequence], view)
    places = [root / "Crowd_PETS09" / official, root / official]
    places += [root / "videos" / f"{view}.mp4"] if sequence == "S2L1" else []
    return next(filter(Path.exists, places), places[0])
