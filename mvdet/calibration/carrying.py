"""Keeping shapes on the same floor, when a calibrated rig is found anew in other axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mvdet.detections import Array
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.similarity import Similarity

_TOLERANCE = 0.3
"""Metres. Places on which the two rigs differ by more have less say."""


def floor_motion(old: Sequence[Camera], new: Sequence[Camera], places: Array) -> Similarity:
    """From the old rig's floor to the new one's, by the pixels of some `places` of the new."""
    before = []
    after = []
    for was, now in zip(old, new, strict=True):
        pixels, shown = now.project(lift(places))
        xy, on_floor = was.to_floor(pixels[shown])
        before.append(xy[on_floor])
        after.append(places[shown][on_floor])
    mirrors = bool(np.linalg.det(old[0].R @ new[0].R) < 0)
    return Similarity.between(np.vstack(before), np.vstack(after), mirrors, _TOLERANCE)


def carried(content: dict[str, Any], motion: Similarity) -> dict[str, Any]:
    """A scene's keys. An area that is a rectangle would be none any more, and is left out."""

    def moved(corners: Any) -> list[list[float]]:
        return (motion(np.array(corners)).round(2) + 0).tolist()

    keys = dict(content)
    if isinstance(keys.get("area"), list):
        keys["area"] = moved(keys["area"])
    else:
        keys.pop("area", None)
    if "zones" in keys:
        keys["zones"] = {name: moved(zone) for name, zone in keys["zones"].items()}
    if "lines" in keys:
        order = -1 if motion.mirrors else 1  # A mirror swaps a line's left and right.
        lines = keys["lines"].items()
        keys["lines"] = {
            name: line | {"ends": moved(line["ends"])[::order]} for name, line in lines
        }
    return keys
