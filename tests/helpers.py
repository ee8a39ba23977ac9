import contextlib
import csv
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import yaml

from mvdet.commands import hydra_app
from mvdet.commands.arguments import parse
from mvdet.commands.entry import main
from mvdet.detections import Boxes
from mvdet.formats.images import read_image
from mvdet.formats.positions import read_positions
from mvdet.geometry.grid import Grid
from mvdet.scene.file import SceneReader

GRID = Grid((0, 6), (0, 5))
ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "mvdet"]


def mvdet(*arguments, code=0):
    """Run a command in this process, and return what it wrote to stderr."""
    errors = io.StringIO()
    with contextlib.redirect_stderr(errors):
        status = main([str(argument) for argument in arguments])
    assert status == code, errors.getvalue()
    return errors.getvalue()


def refused(*arguments):
    """The one line with which a command refuses."""
    lines = [line for line in mvdet(*arguments, code=2).splitlines() if line.startswith("error:")]
    assert len(lines) == 1
    return lines[0]


def in_subprocess(*arguments, start=COMMAND):
    done = subprocess.run([*start, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def defaults(command, *arguments):
    """The settings that Hydra composes."""
    return hydra_app.compose(command, parse(command, arguments))


def read_site(path):
    return SceneReader(path).site()


def metrics(out):
    return json.loads((Path(out) / "metrics.json").read_text())


def rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def detect(checkpoint, scene, *arguments):
    out = Path(tempfile.mkdtemp(dir="."))
    mvdet(
        "detect",
        f"checkpoint={checkpoint}",
        f"data.path={scene}",
        f"out={out}",
        "report=false",
        *arguments,
    )
    return read_positions(out / "detections.csv")


def exact_boxes(world, frame, shown=0.4):
    """What a perfect 2D detector would find."""
    pictures = [world.render(view, frame) for view in range(len(world.rig))]
    clipped = world.rig.clip(np.stack([picture.boxes for picture in pictures], axis=1))
    return [Boxes.certain(clipped[p.shown > shown, view]) for view, p in enumerate(pictures)]


def write_box_files(world, folder, frames):
    folder.mkdir()
    found = {frame: exact_boxes(world, frame) for frame in frames}
    for view, name in enumerate(world.rig.names):
        lines = [
            f"{frame + 1},-1,{left},{top},{right - left},{bottom - top},0.99,-1,-1,-1\n"
            for frame in frames
            for left, top, right, bottom in found[frame][view].xyxy
        ]
        (folder / f"{name}.txt").write_text("".join(lines))
    return folder


class Site:
    """A scene file on disk, of which tests make edited copies."""

    def __init__(self, path):
        self.path, self.folder = path, path.parent

    def content(self):
        content = yaml.safe_load(self.path.read_text())
        content["labels"] = str(self.folder / content["labels"])
        for camera in content["cameras"]:
            camera["frames"] = str(self.folder / camera["frames"])
        return content

    def images(self, frame):
        return [
            read_image(Path(c["frames"]) / f"{frame:06d}.jpg") for c in self.content()["cameras"]
        ]


def save_scene(content, name="scene.yaml"):
    Path(name).write_text(yaml.safe_dump(content, allow_unicode=True), encoding="utf-8")
    return Path(name).resolve()


def terrace_scene(data):
    root = data / "terrace"
    cameras = [
        {
            "name": f"C{n + 1}",
            "calibration": str(root / f"calibrations/terrace-tsai-c{n}.xml"),
            "frames": str(root / f"Image_subsets/C{n + 1}"),
        }
        for n in range(4)
    ]
    return {
        "units": "mm",
        "area": {"x": [-0.5, 7.0], "y": [-1.5, 9.5]},
        "fps": 25,
        "cameras": cameras,
    }
