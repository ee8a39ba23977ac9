"""Anipose's calibration.toml. Its unit is that of the calibration board."""

import tomllib
from pathlib import Path

from mvdet.formats.calibration.keys import from_keys
from mvdet.formats.calibration.record import Calibration, pick
from mvdet.formats.files import read_text


def read_anipose(path: Path, camera: str) -> Calibration:
    tables = tomllib.loads(read_text(path))
    cameras = [([str(t["name"]), key], t) for key, t in tables.items() if key.startswith("cam_")]
    entry = pick(cameras, camera)
    keys = entry | {"K": entry["matrix"], "dist": entry["distortions"]}
    return from_keys(keys) | Calibration(needs="floor")
