"""Tsai's XML, as in PETS 2009, Terrace and EPFL-RLC."""

from pathlib import Path
from xml.etree import ElementTree

from scipy.spatial.transform import Rotation

from mvdet.errors import InputError
from mvdet.formats.calibration.record import Calibration, image_size, intrinsics, numbers
from mvdet.geometry.lens import TsaiLens


def read_tsai(path: Path) -> Calibration:
    stated = {key: text for node in ElementTree.parse(path).getroot() for key, text in node.items()}

    def get(*keys: str) -> list[float]:
        return [float(numbers(stated[key], key, 1)[0]) for key in keys]

    focal, kappa, cx, cy, sx, dpx, dpy = get("focal", "kappa1", "cx", "cy", "sx", "dpx", "dpy")
    if min(dpx, dpy) <= 0:
        raise InputError("dpx and dpy must be positive")
    return Calibration(
        K=intrinsics(sx * focal / dpx, focal / dpy, cx, cy),
        lens=TsaiLens(kappa * focal**2),
        R=Rotation.from_euler("xyz", get("rx", "ry", "rz")).as_matrix(),
        t=numbers(get("tx", "ty", "tz"), "t"),
        size=image_size(get("width", "height")),
    )
