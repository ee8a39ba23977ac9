"""A folder of numbered images."""

import os
from pathlib import Path

import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.formats.images import SUFFIXES, read_image
from mvdet.formats.names import frame_number
from mvdet.geometry.camera import Size, size_of


def numbered_images(folder: Path) -> dict[int, str]:
    """File names by frame number, in rising order."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    names: dict[int, str] = {}
    for name in sorted(os.listdir(folder)):
        if name.startswith(".") or os.path.splitext(name)[1].lower() not in SUFFIXES:
            continue
        number = frame_number(name)
        if number in names:
            raise InputError(
                f"{folder}: {names[number]} and {name} are both frame {number}, "
                "since a frame's number is the last integer in its name"
            )
        if number is not None:
            names[number] = name
    if not names:
        raise InputError(f"{folder}: no images with a frame number in their name")
    return dict(sorted(names.items()))


class ImageFolder:
    times: Array | None = None

    def __init__(self, path: Path) -> None:
        names = numbered_images(path)
        self.path = path
        self.numbers = np.array(list(names))
        self._names = list(names.values())
        self.size = self._first_size()

    def _first_size(self) -> Size:
        faults = []
        for index in range(min(len(self._names), 100)):
            try:
                return size_of(self.read(index))
            except InputError as error:
                faults.append(error)  # It is reported again when its turn comes.
        raise faults[0]

    def read(self, index: int) -> Array:
        return read_image(self.path / self._names[index])
