"""MVDet's `frame x y` files, in which x and y count cells from the corner of the area."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mvdet.detections import Array, Detections, Frame, Labels
from mvdet.errors import InputError
from mvdet.formats.files import atomic
from mvdet.formats.tables import group_rows, read_numbers

CELL = 0.025
"""Metres, in WILDTRACK and MultiviewX."""


def is_grid_file(path: Path) -> bool:
    """Three columns of whole numbers with no header. Metres would have fractions."""
    if path.suffix.lower() != ".txt":
        return False
    try:
        table, titles = read_numbers(path, 3)
    except InputError:
        return False
    return not titles and table.shape[1] == 3 and not (table % 1).any()


def read_grid_file(path: Path, origin: Array, cell: float) -> Labels:
    table = read_numbers(path, 3).values
    people = Detections.certain(origin + cell * table[:, 1:])
    return {frame: people[rows] for frame, rows in group_rows(table[:, 0])}


def write_grid_file(path: Path, frames: Iterable[Frame], origin: Array, cell: float) -> None:
    with atomic(path) as temporary, temporary.open("w", encoding="ascii") as file:
        for frame in frames:
            cells = np.rint((frame.people.xy - origin) / cell).astype(int)
            file.writelines(f"{frame.number} {x} {y}\n" for x, y in cells.tolist())
