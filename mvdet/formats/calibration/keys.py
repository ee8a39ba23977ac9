"""Calibrations written as keys and values: inline, OpenCV's YAML and XML, and ROS camera_info."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import astuple, replace
from typing import Any

import numpy as np
from scipy.linalg import rq

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.formats.calibration.record import (
    Calibration,
    image_size,
    intrinsics,
    lens,
    numbers,
    rotation,
)
from mvdet.formats.cells import as_float
from mvdet.geometry.camera import Camera, Size
from mvdet.geometry.lens import FisheyeLens, Lens, TsaiLens

_OPENCV_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_FISHEYE_TERMS = ("k1", "k2", "k3", "k4")
# Authors name OpenCV's keys freely. These are compared in lower case, with only letters and digits.
_SPELLINGS = {
    "K": r"k|(camera|intrinsics?)(matrix|mat)|intrinsics?|matrix|mtx",
    "dist": r"d|dist(ortions?)?(coef+s?|coefficients|param(eter)?s|vector|matrix)?",
    "model": r"(camera|distortion|lens)?model|(distortion|lens)type",
    "fisheye": r"(is|use)?fisheye(model)?",
    "R": r"r|rvec|rot|rotation(matrix|vector)?",
    "t": r"t|tvec|translation(vector)?",
    "Rt": r"rt|extrinsics?(matrix)?",
    "P": r"p|(camera)?projectionmatrix|projectionmatrix3x4w2p",
    "centred P": r"projectionmatrix3x4",
    "size": r"(image|img|frame|camera)?(size|resolution)|dim",
    "width": r"w|(image|img|frame|camera)?width",
    "height": r"h|(image|img|frame|camera)?height",
    "fx": r"(camera1?)?fl?x",
    "fy": r"(camera1?)?fl?y",
    **{name: rf"(camera1?)?{name}" for name in ("cx", "cy", *_OPENCV_TERMS)},
}
_ABOUT_THE_LENS = re.compile(
    r"dist(?!ance|rict|ribut)|lens|fisheye|coef|kappa|radial|tangential|omni|skew"
    r"|^(kc|xi|[kps]\d|tau[xy])$|^camera\d?(type|[kp]\d)$"
)
_ABOUT_THE_FIT = re.compile(r"std|err|sigma|uncertain|covarian|flags?$")
HOMOGRAPHY_ALONE = (
    "a 3x3 matrix alone, such as a floor homography, cannot place people's heads. Use it to list "
    "six or more pixels with their floor positions, and run `mvdet calibrate points=FILE`"
)
_FISHEYE_MODELS = ("fisheye", "equidistant", "opencvfisheye", "kannalabrandt", "kannalabrandt8")


def _plain(text: object) -> str:
    return re.sub(r"[\W_]", "", str(text).lower())


def _meaning(key: object) -> str | None:
    return next(
        (n for n, pattern in _SPELLINGS.items() if re.fullmatch(pattern, _plain(key))), None
    )


def _paths(content: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Every key at any depth: its dotted path, and its own name."""
    for key, value in content.items():
        if value is not None:
            yield str(key), str(key)
        if isinstance(value, Mapping):
            yield from ((f"{key}.{path}", name) for path, name in _paths(value))


def refuse_unread_lens(unread: Mapping[str, Any]) -> None:
    """To skip such a key would put an ideal lens in the place of the real one."""
    for path, name in _paths(unread):
        about_lens = _ABOUT_THE_LENS.search(_plain(name)) or _meaning(name) == "dist"
        if about_lens and not _ABOUT_THE_FIT.search(_plain(path)):
            raise InputError(
                f"'{path}' seems to describe the lens, in a form that mvdet does not read. Give "
                "OpenCV's terms as `dist`, with `model: fisheye` if it is one, and remove that key"
            )


class _Stated:
    """A file's values by their meaning. One meaning may have several keys, which must agree."""

    def __init__(self, content: Mapping[str, Any]) -> None:
        self.values: dict[str | None, dict[str, Any]] = {}
        for key, value in content.items():
            if value is not None:
                self.values.setdefault(_meaning(key), {})[key] = value
        refuse_unread_lens(self.values.pop(None, {}))

    def __contains__(self, meaning: str) -> bool:
        return meaning in self.values

    def words(self, meaning: str) -> list[str]:
        return [_plain(value) for value in self.values.get(meaning, {}).values()]

    def array(self, meaning: str, *shape: int) -> Array:
        read = rotation if meaning == "R" else numbers
        (name, first), *others = (
            (key, read(value, key, *shape)) for key, value in self.values[meaning].items()
        )
        for key, other in others:
            if other.shape != first.shape or not np.allclose(other, first, atol=1e-3):
                raise InputError(f"'{name}' and '{key}' disagree; remove one of them")
        return first

    def number(self, meaning: str) -> float:
        return float(self.array(meaning, 1)[0]) if meaning in self else 0.0


def from_keys(content: Mapping[str, Any]) -> Calibration:
    stated = _Stated(content)
    K = _intrinsics(stated)
    has_homography = any(re.search(r"^h$|homograph", _plain(key)) for key in content)
    if has_homography and not any(name in stated for name in ("K", "fx", "P", "t", "width")):
        raise InputError(HOMOGRAPHY_ALONE)
    own = Calibration(K=K, lens=_lens(stated), size=_size(stated))
    _refuse_ros_windows(content)
    if K is None and "P" in stated:
        own = from_matrix(stated.array("P")) | own
    elif K is None and "centred P" in stated:
        own = replace(from_matrix(stated.array("centred P")), centred=True) | own
    # In ROS's messages, R and P are for rectified images, and hold no pose.
    rectifies = K is not None and "P" in stated and "t" not in stated
    return own if rectifies else own | _pose(stated)


def _intrinsics(stated: _Stated) -> Array | None:
    if "K" in stated:
        return stated.array("K", 3, 3)
    if all(name in stated for name in ("fx", "fy", "cx", "cy")):
        return intrinsics(*map(stated.number, ("fx", "fy", "cx", "cy")))
    return None


def _lens(stated: _Stated) -> Lens | None:
    models = {"fisheye" if m in _FISHEYE_MODELS else m for m in stated.words("model")} - {"pinhole"}
    flags = [str(flag).lower() for flag in stated.values.get("fisheye", {}).values()]
    if any(flag in ("true", "yes", "on") or as_float(flag) > 0 for flag in flags):
        models.add("fisheye")
    if len(models) > 1:
        raise InputError(f"it names two lens models, {' and '.join(sorted(models))}; remove one")
    model = models.pop() if models else "opencv"
    names = _FISHEYE_TERMS if model == "fisheye" else _OPENCV_TERMS
    singly = {name for name in _OPENCV_TERMS if stated.number(name)}
    if "dist" in stated and singly:
        raise InputError(f"it gives the distortion twice, as a list and as {min(singly)}")
    if singly - set(names):
        raise InputError(f"a fisheye lens has no term {min(singly - set(names))}")
    if "dist" in stated:
        return lens(stated.array("dist"), model)
    if singly or model != "opencv":
        return lens([stated.number(name) for name in names], model)
    return None


def _size(stated: _Stated) -> Size | None:
    if "width" in stated and "height" in stated:
        return image_size([stated.number("width"), stated.number("height")])
    return image_size(stated.array("size", 2)) if "size" in stated else None


def _pose(stated: _Stated) -> Calibration:
    if "Rt" in stated and "R" not in stated:
        matrix = stated.array("Rt")
        pose = numbers(matrix[:12] if len(matrix) == 16 else matrix, "the extrinsic matrix", 3, 4)
        return Calibration(R=pose[:, :3], t=pose[:, 3], free_form=True)
    return Calibration(
        R=stated.array("R") if "R" in stated else None,
        t=stated.array("t", 3) if "t" in stated else None,
        free_form=True if "R" in stated else None,
    )


def _refuse_ros_windows(content: Mapping[str, Any]) -> None:
    window = content.get("roi")
    offsets = [window.get(f"{axis}_offset") for axis in "xy"] if isinstance(window, Mapping) else []
    if any(as_float(str(offset)) > 0 for offset in offsets):
        raise InputError(
            "its `roi` cuts the picture. Move K's centre by the offsets, and remove it"
        )


def to_keys(camera: Camera) -> dict[str, Any]:
    """For a camera in a right-handed world, in metres."""
    keys = {
        "K": camera.K.tolist(),
        "dist": list(astuple(camera.lens)),
        "model": {FisheyeLens: "fisheye", TsaiLens: "tsai"}.get(type(camera.lens), "opencv"),
        "R": camera.R.tolist(),
        "t": (-camera.R @ camera.centre).tolist(),
    }
    return keys | {"size": list(camera.size)}


def from_matrix(values: Any) -> Calibration:
    """Split a 3x4 projection matrix, known up to a scale of either sign."""
    if numbers(values, "the projection matrix").size == 9:
        raise InputError(HOMOGRAPHY_ALONE)
    P = numbers(values, "the projection matrix", 3, 4)
    if np.linalg.matrix_rank(P[:, :3]) < 3:
        raise InputError("the projection matrix is singular")
    P = P * np.sign(np.linalg.det(P[:, :3]))
    K, R = rq(P[:, :3])
    signs = np.sign(np.diag(K))
    K = K * signs
    R = R * signs[:, None]
    return Calibration(K=K / K[2, 2], R=R, t=np.linalg.solve(K, P[:, 3]), free_form=False)
