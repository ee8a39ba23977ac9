"""EPFL's ground truth: a row per frame, a column per person, a cell index in each."""

from pathlib import Path

import numpy as np

from mvdet.detections import Detections, Labels
from mvdet.errors import InputError
from mvdet.formats.files import read_text, reading
from mvdet.geometry.grid import Grid

_NOT_ANNOTATED = -1


def read_grid_truth(path: Path, grid: Grid) -> Labels:
    with reading(path, "an EPFL ground-truth file"):
        _, header, *rows = read_text(path).strip().splitlines()
        _, people, columns, lines, step, first, last = map(int, header.split())
        if (lines, columns) != grid.shape:
            raise InputError(f"its grid is {columns} x {lines}, which is another sequence's")
        cells = np.loadtxt(rows, int, ndmin=2).reshape(-1, people)
        return {
            frame: Detections.certain(grid.centres[row[row >= 0]], np.flatnonzero(row >= 0))
            for frame, row in zip(range(first, last + 1, step), cells[first::step], strict=False)
            if _NOT_ANNOTATED not in row
        }
