"""Calibration files of every supported format, told apart by their suffix and keys."""

from pathlib import Path

import numpy as np

from mvdet.errors import InputError
from mvdet.formats.calibration.anipose import read_anipose
from mvdet.formats.calibration.colmap import read_colmap
from mvdet.formats.calibration.kalibr import from_kalibr
from mvdet.formats.calibration.keys import from_keys, from_matrix, read_opencv_storage
from mvdet.formats.calibration.nvidia import from_nvidia
from mvdet.formats.calibration.record import Calibration
from mvdet.formats.calibration.tsai import read_tsai
from mvdet.formats.files import read_json, read_text, reading
from mvdet.formats.tables import read_numbers
from mvdet.formats.yaml_text import read_yaml

__all__ = ["Calibration", "read_calibration"]


def read_calibration(path: Path, camera: str = "") -> Calibration:
    """`camera` picks one from a file that holds several."""
    with reading(path, "a calibration that mvdet can read", EOFError):
        suffix = path.suffix.lower()
        if path.is_dir() or path.name in ("cameras.txt", "images.txt"):
            return read_colmap(path if path.is_dir() else path.parent, camera)
        if suffix == ".toml":
            return read_anipose(path, camera)
        if suffix == ".npy":
            return from_matrix(np.load(path))
        if suffix in (".txt", ".csv", ".p"):
            return from_matrix(read_numbers(path, 4).values)
        if suffix == ".xml":
            if "<opencv_storage" not in read_text(path):
                return read_tsai(path)
            content = read_opencv_storage(path)
        elif suffix == ".json":
            content = read_json(path)
        elif suffix in (".yaml", ".yml"):
            content = (
                read_opencv_storage(path) if "!!binary" in read_text(path) else read_yaml(path)
            )
        else:
            raise InputError(
                "a calibration is an .xml, .yaml, .json, .toml, .txt, .csv or .npy file"
            )
        if isinstance(content, list):
            return from_matrix(content)
        if not isinstance(content, dict):
            raise InputError("it holds no calibration")
        if "sensors" in content:
            return from_nvidia(content, camera)
        return from_kalibr(content, camera) if "cam0" in content else from_keys(content)
