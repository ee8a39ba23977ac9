"""Files with OpenCV's keys for several cameras: Panoptic, EasyMocap and OpenCV's stereo sample."""

import re
from typing import Any

import numpy as np

from mvdet.formats.calibration.keys import from_keys, refuse_unread_lens
from mvdet.formats.calibration.record import Calibration, pick

_STEREO_KEY = re.compile(r"([MKD]|cameraMatrix|distCoeffs)([12])")
_STEREO_POSE = ("R", "T")
_STEREO_RECTIFICATION = ("R1", "R2", "P1", "P2", "Q", "E", "F")


def from_panoptic(content: dict[str, Any], camera: str) -> Calibration:
    """`cameras` lists them, each with its `name`."""
    refuse_unread_lens({key: value for key, value in content.items() if key != "cameras"})
    return from_keys(pick([([str(entry["name"])], entry) for entry in content["cameras"]], camera))


def from_easymocap(content: dict[str, Any], camera: str) -> Calibration:
    """intri.yml or extri.yml: `names` lists the cameras, and each key ends in one of them."""
    names = [str(name) for name in content["names"]]
    suffix = "_" + pick([([name], name) for name in names], camera)
    return from_keys({k.removesuffix(suffix): v for k, v in content.items() if k.endswith(suffix)})


def is_stereo(content: dict[str, Any]) -> bool:
    pairs = ({"M1", "M2"}, {"K1", "K2", "D1"}, {"cameraMatrix1"}, {"R1", "R2", "P1", "P2"})
    return any(keys <= set(content) for keys in pairs)


def from_stereo(content: dict[str, Any], camera: str) -> Calibration:
    """Cameras 1 and 2. R and T take the first one's coordinates to the second's."""
    number = pick([(["1", "left"], "1"), (["2", "right"], "2")], camera)
    keys = {}
    for key, value in content.items():
        if named := _STEREO_KEY.fullmatch(key):
            if named[2] == number:
                keys["K" if named[1] == "M" else named[1]] = value
        elif key not in (*_STEREO_POSE, *_STEREO_RECTIFICATION):
            keys[key] = value
    own = from_keys(keys)
    if "T" not in content:
        return own
    pose = from_keys({key: content[key] for key in _STEREO_POSE})
    first = Calibration(R=np.eye(3), t=np.zeros(3))
    return own | (pose if number == "2" else first) | Calibration(needs="floor")
