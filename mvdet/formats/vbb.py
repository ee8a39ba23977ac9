"""Caltech's .vbb annotations, which are MATLAB files."""

import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.formats.files import reading


class Objects(NamedTuple):
    """One frame's objects. Boxes are left, top, width, height, counted from 1."""

    labels: Array
    boxes: Array
    visible: Array
    """The visible share of each; infinite where it is not occluded."""


def read_vbb(path: Path, step: int) -> dict[int, Objects]:
    """Frames step - 1, 2 step - 1 and so on, counted from 0, as Caltech's toolbox samples them."""
    with reading(path, "a whole .vbb file", MatReadError, zlib.error, NotImplementedError):
        with path.open("rb") as file:
            try:
                content = loadmat(file)["A"][0, 0]
            except OSError:
                raise InputError("cut short") from None
        names = np.array([str(name[0]) if name.size else "" for name in content["objLbl"].ravel()])
        lists = content["objLists"].ravel()
        frames = {}
        for frame in range(step - 1, len(lists), step):
            objects = lists[frame].ravel()
            full, shown = (
                np.array([item[key].ravel() for item in objects], float).reshape(-1, 4)
                for key in ("pos", "posv")
            )
            share = shown[:, 2:].prod(axis=1) / np.maximum(full[:, 2:].prod(axis=1), 1e-12)
            labels = names[[int(item["id"].item()) - 1 for item in objects]]
            frames[frame] = Objects(labels, full, np.where(shown.any(axis=1), share, np.inf))
    return frames
