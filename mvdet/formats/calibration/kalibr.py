"""Kalibr's camera chain. The world is the first camera's frame, in metres."""

from typing import Any

import numpy as np

from mvdet.errors import InputError
from mvdet.formats.calibration.keys import refuse_unread_lens
from mvdet.formats.calibration.record import (
    Calibration,
    image_size,
    intrinsics,
    lens,
    numbers,
    pick,
)

_LENS_KEYS = ("distortion_coeffs", "distortion_model")


def from_kalibr(chain: dict[str, Any], camera: str) -> Calibration:
    names = [f"cam{index}" for index in range(len(chain)) if f"cam{index}" in chain]
    index = pick([([n], i) for i, n in enumerate(names)], camera)
    pose = np.eye(4)
    for name in names[1 : index + 1]:
        pose = numbers(chain[name]["T_cn_cnm1"], "T_cn_cnm1", 4, 4) @ pose
    entry = chain[names[index]]
    refuse_unread_lens({k: v for k, v in entry.items() if k not in _LENS_KEYS})
    if entry.get("camera_model", "pinhole") != "pinhole":
        raise InputError(
            f"the camera model '{entry['camera_model']}' is not supported; use pinhole"
        )
    return Calibration(
        K=intrinsics(*numbers(entry["intrinsics"], "intrinsics", 4)),
        lens=lens(entry["distortion_coeffs"], entry["distortion_model"]),
        R=pose[:3, :3],
        t=pose[:3, 3],
        size=image_size(entry["resolution"]),
        needs="floor",
    )
