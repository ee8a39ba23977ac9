"""Calibration files of every supported format, told apart by their suffix and keys."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mvdet.errors import InputError
from mvdet.formats.calibration.anipose import read_anipose
from mvdet.formats.calibration.colmap import read_colmap
from mvdet.formats.calibration.kalibr import from_kalibr
from mvdet.formats.calibration.keys import from_keys, from_matrix
from mvdet.formats.calibration.nvidia import from_nvidia
from mvdet.formats.calibration.record import Calibration
from mvdet.formats.calibration.rigs import from_easymocap, from_panoptic, from_stereo, is_stereo
from mvdet.formats.calibration.storage import read_opencv_storage
from mvdet.formats.calibration.tsai import read_tsai
from mvdet.formats.files import read_json, read_text, reading
from mvdet.formats.tables import read_numbers
from mvdet.formats.yaml_text import read_yaml_documents

__all__ = ["Calibration", "read_calibration"]

_COLMAP_FILES = ("cameras.txt", "images.txt", "cameras.bin", "images.bin")


def read_calibration(path: Path, camera: str = "") -> Calibration:
    """`camera` picks one from a file that holds several."""
    with reading(path, "a calibration that mvdet can read", EOFError):
        suffix = path.suffix.lower()
        if path.is_dir() or path.name in _COLMAP_FILES:
            return read_colmap(path if path.is_dir() else path.parent, camera)
        if suffix == ".toml":
            return read_anipose(path, camera)
        if suffix == ".npy":
            return from_matrix(np.load(path))
        if suffix in (".txt", ".csv", ".p"):
            return from_matrix(read_numbers(path, 3).values)
        if suffix == ".json":
            return _from_content(read_json(path), camera, free_form=True)
        if suffix not in (".xml", ".yaml", ".yml"):
            raise InputError(
                "a calibration is an .xml, .yaml, .json, .toml, .txt, .csv or .npy file"
            )
        text = read_text(path)
        if "<opencv_storage" in text or "!!binary" in text:
            return _from_content(read_opencv_storage(text), camera, free_form=False)
        if suffix == ".xml":
            return read_tsai(path)
        # A ROS topic's echo repeats one message.
        content = next(iter(read_yaml_documents(path)), None)
        return _from_content(content, camera, free_form="!!opencv" not in text)


def _from_content(content: Any, camera: str, free_form: bool) -> Calibration:
    if isinstance(content, list):
        return from_matrix(content)
    if not isinstance(content, dict):
        raise InputError("it holds no calibration")
    if "sensors" in content:
        return from_nvidia(content, camera)
    if "cam0" in content:
        return from_kalibr(content, camera)
    if isinstance(content.get("cameras"), list):
        return from_panoptic(content, camera)
    if isinstance(content.get("names"), list):
        return from_easymocap(content, camera)
    if is_stereo(content):
        return from_stereo(content, camera)
    found = from_keys(content)
    if found.K is None and found.R is None and found.lens is None and found.t is None:
        keys = ", ".join(map(str, list(content)[:8]))
        raise InputError(
            f"none of its keys ({keys}) is K, dist, R, t or P, or a usual name for one"
        )
    return replace(found, free_form=False) if found.free_form and not free_form else found
