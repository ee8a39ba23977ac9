"""COLMAP's text model: cameras.txt and images.txt in one folder."""

from pathlib import Path, PurePosixPath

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

_ONE_FOCAL = (
    "SIMPLE_PINHOLE",
    "SIMPLE_RADIAL",
    "RADIAL",
    "SIMPLE_RADIAL_FISHEYE",
    "RADIAL_FISHEYE",
)
_TWO_FOCALS = ("PINHOLE", "OPENCV", "FULL_OPENCV", "OPENCV_FISHEYE")


def _lines(path: Path) -> list[str]:
    with reading(path, "a COLMAP text file"):
        return [line for line in read_text(path).splitlines() if not line.startswith("#")]


def read_colmap(folder: Path, camera: str) -> Calibration:
    images = []
    # Each image has two lines; the second, its 2D points, may be empty.
    for line in "\n".join(_lines(folder / "images.txt")).strip().splitlines()[::2]:
        row = line.strip().split(maxsplit=9)
        name = PurePosixPath(row[9])
        images.append(([row[9], name.stem, str(name.parent)], row))
    image = pick(images, camera)
    cameras = {row[0]: row[1:] for row in map(str.split, _lines(folder / "cameras.txt")) if row}
    model, width, height, *rest = cameras[image[8]]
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
