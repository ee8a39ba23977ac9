"""The per-frame JSON labels of WILDTRACK, MultiviewX and Terrace."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from mvdet.detections import Array, Detections, Labels
from mvdet.errors import InputError
from mvdet.formats.files import read_json, reading


def read_position_folder(
    folder: Path, locate: Callable[[Array], Array], views: Sequence[int]
) -> Labels:
    """`locate` turns position ids into metres. Boxes are kept for `views`, in that order."""
    paths = [path for path in folder.glob("*.json") if path.stem.isdigit()]
    if not paths:
        raise InputError(f"{folder}: no label files named <frame>.json")
    labels = {}
    for path in sorted(paths, key=lambda path: int(path.stem)):
        with reading(path, "a list of labelled people"):
            people = read_json(path)
            boxes = np.full((len(people), len(views), 4), np.nan)
            for row, person in enumerate(people):
                for view in person["views"]:
                    if view["viewNum"] in views and view["xmax"] > view["xmin"]:
                        corners = [view[key] for key in ("xmin", "ymin", "xmax", "ymax")]
                        boxes[row, views.index(view["viewNum"])] = corners
            xy = locate(np.array([person["positionID"] for person in people], int))
            ids = np.array([person["personID"] for person in people], int)
            labels[int(path.stem)] = Detections(xy, np.ones(len(xy)), ids, boxes=boxes)
    return labels
