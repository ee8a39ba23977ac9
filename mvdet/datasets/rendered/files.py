"""A rendered scene written out as a user would bring it: image folders and a scene file."""

import os
from pathlib import Path
from typing import Any

import cv2
import yaml

from mvdet.datasets.rendered.world import World
from mvdet.formats.calibration.keys import to_keys
from mvdet.formats.images import write_image
from mvdet.formats.positions import write_labels
from mvdet.runtime.threads import map_ahead


def write_scene(world: World, folder: Path, **extra: Any) -> Path:
    """Returns the scene file. `extra` are further keys for it."""

    def write_view(view: int) -> None:
        for frame in world.tracks:
            path = folder / world.rig[view].name / f"{frame:06d}.jpg"
            write_image(path, world.render(view, frame).image, cv2.IMWRITE_JPEG_QUALITY, 90)

    list(map_ahead(write_view, range(len(world.rig)), workers=os.cpu_count() or 1))
    write_labels(folder / "labels.csv", world.labels())
    content = {
        "area": {"x": list(world.grid.x), "y": list(world.grid.y)},
        "fps": world.fps,
        "labels": "labels.csv",
        "cameras": [
            {"name": camera.name, "frames": camera.name, "calibration": to_keys(camera)}
            for camera in world.rig
        ],
    }
    text = yaml.safe_dump(content | extra, sort_keys=False, default_flow_style=None)
    (folder / "scene.yaml").write_text(text, encoding="utf-8")
    return folder / "scene.yaml"
