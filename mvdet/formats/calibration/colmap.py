"""COLMAP's model: `cameras` and `images` in one folder, as text or binary."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from scipy.spatial.transform import Rotation

from mvdet.errors import InputError
from mvdet.formats.calibration.record import (
    Calibration,
    image_size,
    intrinsics,
    lens,
    numbers,
    pick,
)
from mvdet.formats.files import read_text, reading

_MODELS = (
    *(("SIMPLE_PINHOLE", 3), ("PINHOLE", 4), ("SIMPLE_RADIAL", 4), ("RADIAL", 5), ("OPENCV", 8)),
    *(("OPENCV_FISHEYE", 8), ("FULL_OPENCV", 12), ("FOV", 5), ("SIMPLE_RADIAL_FISHEYE", 4)),
    *(("RADIAL_FISHEYE", 5), ("THIN_PRISM_FISHEYE", 12)),
)
"""Each one's name and number of parameters, in the order of the binary files' numbers."""
_ONE_FOCAL = (
    "SIMPLE_PINHOLE",
    "SIMPLE_RADIAL",
    "RADIAL",
    "SIMPLE_RADIAL_FISHEYE",
    "RADIAL_FISHEYE",
)
_TWO_FOCALS = ("PINHOLE", "OPENCV", "FULL_OPENCV", "OPENCV_FISHEYE")
_POINT_BYTES = 24


def _lines(path: Path) -> list[str]:
    with reading(path, "a COLMAP text file"):
        return [line for line in read_text(path).splitlines() if not line.startswith("#")]


def _text_rows(folder: Path) -> tuple[list[list[Any]], list[list[Any]]]:
    """Cameras as id, model, width, height, parameters; images as id, pose, camera's id, name."""
    # Each image has two lines; the second, its 2D points, may be empty.
    images = "\n".join(_lines(folder / "images.txt")).strip().splitlines()[::2]
    cameras = [row for row in map(str.split, _lines(folder / "cameras.txt")) if row]
    return cameras, [line.strip().split(maxsplit=9) for line in images]


@contextmanager
def _binary(path: Path) -> Iterator[mmap.mmap]:
    with (
        reading(path, "a whole COLMAP file", struct.error, OverflowError),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        yield content


def _take(content: mmap.mmap, layout: str) -> tuple[Any, ...]:
    return struct.unpack(f"<{layout}", content.read(struct.calcsize(f"<{layout}")))


def _binary_rows(folder: Path) -> tuple[list[list[Any]], list[list[Any]]]:
    """The same rows as the text files have."""
    cameras = []
    images = []
    with _binary(folder / "cameras.bin") as content:
        for _ in range(*_take(content, "Q")):
            identity, model, *size = _take(content, "IIQQ")
            name, parameters = _MODELS[model]
            cameras.append([identity, name, *size, *_take(content, f"{parameters}d")])
    with _binary(folder / "images.bin") as content:
        for _ in range(*_take(content, "Q")):
            start = _take(content, "I7dI")
            text, points = _take(content, f"{content.find(bytes(1)) - content.tell()}sxQ")
            content.seek(content.tell() + points * _POINT_BYTES)
            images.append([*start, text.decode()])
    return cameras, images


def read_colmap(folder: Path, camera: str) -> Calibration:
    is_binary = (folder / "images.bin").exists() and not (folder / "images.txt").exists()
    cameras, images = _binary_rows(folder) if is_binary else _text_rows(folder)
    paths = [PurePosixPath(row[9]) for row in images]
    names = [[str(path), path.stem, str(path.parent)] for path in paths]
    image = pick(list(zip(names, images, strict=True)), camera)
    model, width, height, *rest = {row[0]: row[1:] for row in cameras}[image[8]]
    if model not in _ONE_FOCAL + _TWO_FOCALS:
        raise InputError(f"the camera model {model} is not supported")
    fx, fy, cx, cy, *terms = numbers(rest[:1] + rest if model in _ONE_FOCAL else rest, model)
    w, x, y, z = numbers(image[1:5], "the quaternion")
    return Calibration(
        K=intrinsics(fx, fy, cx - 0.5, cy - 0.5),  # COLMAP's pixel centres are at halves.
        lens=lens([*terms, 0, 0, 0, 0], "fisheye" if "FISHEYE" in model else "opencv"),
        R=Rotation.from_quat([x, y, z, w]).as_matrix(),
        t=numbers(image[5:8], "the translation"),
        size=image_size([width, height]),
        needs="floor and scale",
    )
