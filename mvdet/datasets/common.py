"""What the readers of published data sets share."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mvdet.errors import InputError, MissingDataset, MissingFootage, about
from mvdet.footage import Source
from mvdet.footage.absent import NoFootage
from mvdet.footage.sources import open_source
from mvdet.formats.calibration import Calibration
from mvdet.geometry.grid import Grid
from mvdet.geometry.rig import Rig

__all__ = [
    "build_rig",
    "chosen_views",
    "dataset_folder",
    "not_found",
    "open_source",
    "open_sources",
]


def dataset_folder(path: str, name: str, origin: str, *markers: str) -> Path:
    """`path`, or the one folder in it that the archive unpacked to. It holds one of `markers`."""
    root = Path(path).expanduser()
    for folder in (root, *sorted(root.glob("*/"))):
        if any(any(folder.glob(marker)) for marker in markers):
            return folder
    raise not_found(root, name, origin, *markers)


def not_found(root: Path, name: str, origin: str, *markers: str) -> MissingDataset:
    return MissingDataset(
        f"{name} was not found: {root} has no {' or '.join(markers)}. Get it from {origin} and "
        "unpack it there, as data/README.md shows"
    )


def open_sources(paths: dict[str, Path]) -> tuple[dict[str, Source], NoFootage | None]:
    """Labels can be scored without the pictures, so their absence is kept for later."""
    try:
        return {name: open_source(path) for name, path in paths.items()}, None
    except MissingFootage as fault:
        return {}, NoFootage(str(fault))


def chosen_views(views: Sequence[object] | None, names: Sequence[str]) -> list[int]:
    """Indices of the cameras in `views`, each given by its name or the number in its name."""
    if views is None:
        return list(range(len(names)))
    known = {name.lower(): index for index, name in enumerate(names)}
    for index, name in enumerate(names):
        if digits := "".join(filter(str.isdecimal, name)):
            known.setdefault(str(int(digits)), index)
    if not isinstance(views, list | tuple) or any(str(view).lower() not in known for view in views):
        raise InputError(f"data.views={views} must be a list of these: {', '.join(names)}")
    return [known[str(view).lower()] for view in views]


def build_rig(
    calibrations: dict[str, Calibration],
    sources: dict[str, Source],
    metres: float,
    area: Grid | None,
    stretched: bool = False,
) -> Rig:
    cameras = []
    for name, calibration in calibrations.items():
        with about(f"camera '{name}'"):
            if calibration.R is not None and np.linalg.det(calibration.R) < 0:
                raise InputError("R is not a rotation, but a mirror (determinant -1)")
            frames = sources[name].size if name in sources else None
            cameras.append(calibration.camera(name, metres, frames, stretched))
    return Rig.upright(cameras, area)
