"""The area of interest: the floor on which people can walk (equations 2 and 3)."""

import zipfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.footage import Shot
from mvdet.formats.files import atomic, reading
from mvdet.formats.tables import read_table, refuse_rows
from mvdet.geometry.camera import lift, size_of
from mvdet.geometry.grid import FloorMask, Grid
from mvdet.geometry.polygons import in_polygon
from mvdet.geometry.rig import Rig
from mvdet.refinement.segmenters import Segmenter, class_indices


def automatic_floor(
    rig: Rig, grid: Grid, shots: Iterable[Shot], segmenter: Segmenter, ground: Sequence[str]
) -> FloorMask:
    """The cells whose most frequent label over time, in some view, is a ground class."""
    wanted = class_indices(segmenter.classes, ground)
    projected = [camera.project(lift(grid.centres)) for camera in rig]
    votes: list[dict[int, Array | int]] = [defaultdict(int) for _ in rig]
    for shot in shots:
        for view, image in enumerate(shot.images):
            if image is not None:
                pixels, seen = projected[view]
                pixels = (pixels[seen] + 0.5) * size_of(image) / rig[view].size
                u, v = np.minimum(pixels.astype(int), np.subtract(size_of(image), 1)).T
                labels = segmenter(view, shot.own_number(view), image)[v, u]
                for label in np.unique(labels).tolist():
                    votes[view][label] += (labels == label).astype(np.int32)
    mask = np.zeros(grid.cells, bool)
    for (_, seen), counts in zip(projected, votes, strict=True):
        if counts:
            modes = np.array(list(counts))[np.argmax(np.array(list(counts.values())), axis=0)]
            mask[seen] |= np.isin(modes, wanted)
    if not mask.any():
        raise InputError(
            f"no floor was segmented as {', '.join(ground)}; set refine.ground or refine.area"
        )
    return FloorMask(grid, mask.reshape(grid.shape))


def write_floor(path: Path, area: FloorMask) -> None:
    with atomic(path) as temporary:
        np.savez_compressed(
            temporary, mask=area.mask, x=area.grid.x, y=area.grid.y, cell=area.grid.cell
        )


def read_floor(path: Path, grid: Grid) -> FloorMask:
    """A saved `area.npz`, or a CSV of a polygon's corners in metres, under the header x,y."""
    if path.suffix.lower() == ".npz":
        with reading(path, "a saved area", zipfile.BadZipFile, EOFError), np.load(path) as saved:
            own = Grid(tuple(saved["x"].tolist()), tuple(saved["y"].tolist()), float(saved["cell"]))
            area = FloorMask(own, saved["mask"].astype(bool).reshape(own.shape))
    else:
        table = read_table(path, ("x", "y"))
        refuse_rows(path, table, np.isnan(table["x"] + table["y"]), "x or y is missing")
        inside = in_polygon(grid.centres, np.column_stack([table["x"], table["y"]]))
        area = FloorMask(grid, inside.reshape(grid.shape))
    if not area.contains(grid.centres).any():
        raise InputError(f"{path}: it covers none of the scene's area; it must be in metres")
    return area
