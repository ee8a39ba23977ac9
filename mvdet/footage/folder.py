"""Images, named by their frame number or by their time."""

import copy
import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Self

import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError, about
from mvdet.footage import date_at
from mvdet.formats.images import SUFFIXES, read_image
from mvdet.formats.names import NamedTime, frame_number, natural_order, of_kind, time_in_name
from mvdet.geometry.camera import Size, size_of

_TRIED_FOR_A_SIZE = 100
"""Files, of which the first that can be read gives the size."""


def image_names(folder: Path) -> list[str]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    return of_kind(sorted(os.listdir(folder)), SUFFIXES)


def _by_number(names: Sequence[str]) -> dict[int, str]:
    found: dict[int, str] = {}
    for name in names:
        number = frame_number(os.path.basename(name))
        if number in found:
            raise InputError(
                f"{found[number]} and {name} are both frame {number}, "
                "since a frame's number is the last integer in its name"
            )
        if number is not None:
            found[number] = name
    if not found:
        raise InputError("no images with a frame number or a time in their name")
    return dict(sorted(found.items()))


def numbered_images(folder: Path) -> dict[int, str]:
    """File names by frame number, in rising order."""
    names = image_names(folder)
    with about(folder):
        return _by_number(names)


def _by_time(names: Sequence[str]) -> dict[str, NamedTime] | None:
    """In order; None if the names hold frame numbers, perhaps after the time of the recording."""
    with_digits = [name for name in names if any(map(str.isdigit, os.path.basename(name)))]
    if not with_digits or time_in_name(with_digits[len(with_digits) // 2]) is None:
        return None
    named = {name: found for name in with_digits if (found := time_in_name(name))}
    if len({found.time.tzinfo is None for found in named.values()}) > 1:
        raise InputError("some images' names state a time zone, and some do not")
    order = sorted(named, key=lambda name: (named[name].time, natural_order(name)))
    suffixes = [int(named[name].suffix or -1) for name in order]
    counts_frames = min(suffixes) >= 0 and (np.diff(suffixes) > 0).all()
    if counts_frames or (len(named) > 1 and named[order[0]].time == named[order[-1]].time):
        return None
    if len(named) < len(with_digits):
        odd = next(name for name in with_digits if name not in named)
        raise InputError(f"{order[0]} is named by its time, but {odd} is not; move it elsewhere")
    return {name: named[name] for name in order}


def _seconds(named: Sequence[NamedTime]) -> Array:
    """From the time in the first name."""
    seconds = np.array([(found.time - named[0].time).total_seconds() for found in named])
    _, firsts, counts = np.unique(seconds, return_index=True, return_counts=True)
    suffixes = [found.suffix for found in named]
    if {len(suffix) for suffix in suffixes} in ({3}, {6}, {9}):
        steps = np.diff([int(suffix) for suffix in suffixes])[np.diff(seconds) == 0]
        if not len(steps) or np.median(steps) > 1:  # A counter would rise by ones.
            return seconds + [float(f"0.{suffix}") for suffix in suffixes]
    # Pictures of one second share it evenly. The first second was joined late, the last left early.
    shares = counts.copy()
    shares[[0, -1]] = np.maximum(counts[[0, -1]], np.median(counts))
    places = np.arange(len(seconds)) - np.repeat(firsts, counts)
    places[: counts[0]] += shares[0] - counts[0]
    return np.asarray(seconds + places / np.repeat(shares, counts))


class ImageFolder:
    times: Array | None = None
    start: datetime | None = None
    _halvings = 0

    def __init__(self, path: Path, names: Sequence[str] | None = None) -> None:
        """`names` are some of the images in or below `path`, in place of all that are in it."""
        self.path = path
        names = image_names(path) if names is None else names
        with about(path):
            if timed := _by_time(names):
                self._names = list(timed)
                named = list(timed.values())
                seconds = _seconds(named)
                self.start = date_at(named[0].time, seconds[0])
                self.times = seconds - seconds[0]
                self.numbers = np.arange(len(timed))
            else:
                numbered = _by_number(names)
                self._names = list(numbered.values())
                self.numbers = np.array(list(numbered))
        self.files = [path / self._names[0], path]
        self.size = self._first_size()

    def _first_size(self) -> Size:
        faults = []
        for index in range(min(len(self._names), _TRIED_FOR_A_SIZE)):
            try:
                return size_of(self.read(index))
            except InputError as error:
                faults.append(error)  # It is reported again when its turn comes.
        raise faults[0]

    def reduced(self, halvings: int) -> Self:
        """Its JPEGs come out smaller than `size`."""
        changed = copy.copy(self)
        changed._halvings = halvings
        return changed

    def read(self, index: int) -> Array:
        return read_image(self.path / self._names[index], self._halvings)
