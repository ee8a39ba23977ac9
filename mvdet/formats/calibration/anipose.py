"""The TOML of Anipose and Pose2Sim, with a table for each camera."""

import tomllib
from pathlib import Path

from mvdet.errors import InputError
from mvdet.formats.calibration.keys import from_keys
from mvdet.formats.calibration.record import Calibration, pick
from mvdet.formats.files import read_text


def read_anipose(path: Path, camera: str) -> Calibration:
    tables = tomllib.loads(read_text(path))
    cameras = {key: t for key, t in tables.items() if isinstance(t, dict) and "matrix" in t}
    if not cameras:
        raise InputError("none of its tables has a `matrix`, as those of Anipose and Pose2Sim do")
    key = pick([([str(t.get("name", key)), key], key) for key, t in cameras.items()], camera)
    # Anipose's world is its first camera's. Pose2Sim's lies on the floor.
    return from_keys(cameras[key]) | Calibration(needs="floor" if key.startswith("cam_") else None)
