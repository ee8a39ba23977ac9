"""The process of a job that the page starts. Its order comes as JSON on stdin."""

import io
import json
import os
import sys
from pathlib import Path
from typing import Any

import mvdet
from mvdet.errors import InputError
from mvdet.formats.files import write_json
from mvdet.formats.tables import write_table
from mvdet.runtime.console import run_as_program
from mvdet.scene import Scene
from mvdet.service.drawing import Drawing

_OF_THE_SCENE = {"units", "pose", "axes", "floor_axes", "scale", "floor", "scale_from", "area"}
_OF_A_CAMERA = {"units", "pose", "axes", "calibration", "uncertainty", "offset", "fps"}
"""The keys that `calibrate` decides."""
_NICENESS = 10
"""So that the detection keeps its share of the processor."""


class _Terminal(io.TextIOWrapper):
    """Progress bars are drawn only on one."""

    def isatty(self) -> bool:
        return True


def _changes(old: dict[str, Any], new: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    return {key: new.get(key) for key in sorted(keys) if old.get(key) != new.get(key)}


def _whole_rig(scene: Scene, settings: dict[str, Any]) -> dict[str, Any]:
    assert scene.reader
    old = scene.reader.content.model_dump(mode="json", exclude_defaults=True)
    scene.footage.close()
    found = mvdet.calibrate(scene.name, **settings).reader.content
    new = found.model_dump(mode="json", exclude_defaults=True)
    pairs = zip(old["cameras"], new["cameras"], strict=True)
    return {
        "keys": _changes(old, new, _OF_THE_SCENE | {"zones", "lines", "alerts"}),
        "cameras": [_changes(before, after, _OF_A_CAMERA) for before, after in pairs],
    }


def _one_camera(scene: Scene, folder: Path) -> dict[str, Any]:
    assert scene.reader
    (camera,) = scene.site.cameras
    points = Drawing.of(scene.reader).cameras[camera.name].points
    if not points:
        raise InputError("a single camera is calibrated from its points; match six or more")
    write_table(folder / "points", [dict(zip("uvxy", row, strict=True)) for row in points])
    try:
        fit = mvdet.calibrate(points=folder / "points", size=camera.size)
    except InputError as error:
        raise InputError(str(error).replace(str(folder / "points"), "the points")) from None
    keys = dict.fromkeys(_OF_THE_SCENE - {"area"}) | {"pose": "world_to_camera"}
    own = dict.fromkeys(_OF_A_CAMERA - {"offset", "fps"}) | {"calibration": fit.calibration}
    return {"keys": keys, "cameras": [own]}


def _work(name: str, scene: str, settings: dict[str, Any], result: str) -> int:
    """`calibrate` writes its changes to the scene as JSON, and `adapt` its model."""
    path = Path(result)
    if name == "adapt":
        model = mvdet.adapt(scene, **settings)
        model.save(path)
        agreement = "{agreement_moda:.0f} of 100, on {agreement_people} people"
        print("\nThe model agrees with its teacher:", agreement.format(**model.metrics))
        return 0
    opened = Scene.load(scene)
    is_lone = len(opened.site.cameras) == 1
    write_json(path, _one_camera(opened, path.parent) if is_lone else _whole_rig(opened, settings))
    return 0


if __name__ == "__main__":
    sys.stdout = sys.stderr = _Terminal(sys.stderr.buffer, "utf-8", "replace", write_through=True)
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    sys.exit(run_as_program(lambda: _work(**json.load(sys.stdin))))
