"""Calibrations written as keys and values: inline, OpenCV's YAML and XML, and ROS camera_info."""

from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.linalg import rq

from mvdet.errors import InputError
from mvdet.formats.calibration.record import Calibration, image_size, lens, numbers, rotation
from mvdet.formats.files import read_text
from mvdet.geometry.camera import Camera
from mvdet.geometry.lens import FisheyeLens, TsaiLens

# Authors name OpenCV's keys freely. These are compared in lower case, without underscores.
_SPELLINGS = {
    "K": ("k", "cameramatrix", "intrinsicmatrix", "intrinsic", "intrinsics", "mtx"),
    "dist": ("dist", "d", "distortioncoefficients", "distcoeffs", "distcoeff", "distortion"),
    "model": ("model", "distortionmodel"),
    "fisheye": ("fisheye", "fisheyemodel"),
    "R": ("r", "rvec", "rotation", "rotationmatrix", "rotationvector"),
    "t": ("t", "tvec", "translation", "translationvector"),
    "P": ("p", "projectionmatrix"),
    "size": ("size", "imagesize", "resolution"),
    "width": ("width", "imagewidth"),
    "height": ("height", "imageheight"),
}
_KEYS = {spelling: key for key, spellings in _SPELLINGS.items() for spelling in spellings}


def from_keys(content: Mapping[str, Any]) -> Calibration:
    given = {
        _KEYS.get(key.lower().replace("_", "")): value
        for key, value in content.items()
        if value is not None
    }
    size = [given["width"], given["height"]] if "width" in given else given.get("size")
    fisheye = str(given.get("fisheye")).lower() in ("1", "1.0", "true")
    model = "fisheye" if fisheye else str(given.get("model", "opencv")).lower()
    has_lens = "dist" in given or model != "opencv"
    # Beside K, as in a ROS file, P is for rectified images and holds no pose.
    base = from_matrix(given["P"]) if "P" in given and "K" not in given else Calibration()
    return base | Calibration(
        K=numbers(given["K"], "K", 3, 3) if "K" in given else None,
        lens=lens(given.get("dist", [0] * 4), model) if has_lens else None,
        R=rotation(given["R"]) if "R" in given else None,
        t=numbers(given["t"], "t", 3) if "t" in given else None,
        size=None if size is None else image_size(size),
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
    P = numbers(values, "the projection matrix", 3, 4)
    if np.linalg.matrix_rank(P[:, :3]) < 3:
        raise InputError("the projection matrix is singular")
    P = P * np.sign(np.linalg.det(P[:, :3]))
    K, R = rq(P[:, :3])
    signs = np.sign(np.diag(K))
    K, R = K * signs, R * signs[:, None]
    return Calibration(K=K / K[2, 2], R=R, t=np.linalg.solve(K, P[:, 3]))


def read_opencv_storage(path: Path) -> dict[str, Any]:
    """OpenCV's own parser, since its matrices may be stored in base64."""
    try:
        storage = cv2.FileStorage(read_text(path), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        return {key: _value(storage.getNode(key)) for key in storage.root().keys()}  # noqa: SIM118
    except (cv2.error, SystemError):
        raise InputError("OpenCV cannot parse it") from None


def _value(node: cv2.FileNode) -> Any:
    if node.isSeq():
        return [_value(node.at(index)) for index in range(node.size())]
    if node.isMap():
        return None if node.getNode("data").empty() else node.mat()
    return node.string() if node.isString() else node.real()
