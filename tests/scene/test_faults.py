"""Mistakes in a scene file are loud, and name the camera and the cause."""

from pathlib import Path

import numpy as np
import pytest
from helpers import detect, mvdet, refused, save_scene

from mvdet.datasets import scene_file


def scale(cameras, factor):
    for camera in cameras:
        camera["calibration"]["t"] = [factor * value for value in camera["calibration"]["t"]]


def calibration(scene, **keys):
    scene["cameras"][1]["calibration"].update(
        {key: np.array(v).tolist() for key, v in keys.items()}
    )


def invert(scene):
    R, t = (np.array(scene["cameras"][1]["calibration"][key]) for key in "Rt")
    calibration(scene, R=R.T, t=-R.T @ t)


def look_away(scene):
    R, t = (np.array(scene["cameras"][1]["calibration"][key]) for key in "Rt")
    half_turn = np.diag([-1, 1, -1])
    calibration(scene, R=half_turn @ R, t=half_turn @ t)


def empty_folder(scene):
    Path("empty").mkdir()
    scene["cameras"][1]["frames"] = "empty"


FAULTS = [
    (lambda s: scale(s["cameras"], 1000), ["'C1'", "units: mm"]),
    (lambda s: s.update(units="mm"), ["'C1'", "units: m`"]),
    (lambda s: scale(s["cameras"][1:2], 100), ["'C2'", "another unit"]),
    (lambda s: s.update(area={"x": [100, 105], "y": [200, 205]}), ["no camera sees the area"]),
    (lambda s: s.update(area={"x": [0, 6000], "y": [0, 5000]}), ["limit is 4,000,000", "metres"]),
    (lambda s: s.update(area={"x": [6, 0], "y": [0, 5]}), ["low to high"]),
    (invert, ["'C2'", "inverted"]),
    (look_away, ["'C2' sees none of the area", "inverted"]),
    (lambda s: s["cameras"][1].update(name="C1"), ["two cameras are named 'C1'"]),
    (lambda s: calibration(s, R=np.ones((3, 3))), ["'C2'", "not a rotation"]),
    (lambda s: calibration(s, R=np.diag([1, 1, -1])), ["'C2'", "not a rotation"]),
    (lambda s: calibration(s, t=[0, "nan", 1]), ["'C2'", "finite"]),
    (lambda s: calibration(s, t=[0, np.nan, 1]), ["'C2'", "calibration.t"]),
    (lambda s: calibration(s, K=[1, 2]), ["'C2'", "K must be 3 x 3"]),
    (lambda s: calibration(s, size=[400, 240]), ["'C2'", "stretched: true"]),
    (lambda s: s["cameras"][1]["calibration"].pop("R"), ["'C2'", "no pose"]),
    (lambda s: s["cameras"][1].update(ofset=1), ["'C2'", "'ofset'", "'offset'"]),
    (lambda s: s.update(unit="mm"), ["'unit'", "'units'"]),
    (lambda s: s["cameras"][1].update(frames="nowhere"), ["'C2'", "nowhere: no such"]),
    (lambda s: s["cameras"][1].update(calibration="lost.xml"), ["'C2'", "lost.xml"]),
    (lambda s: s["cameras"][1].update(offset=9000), ["'C2' has no frame at the same time"]),
    (lambda s: s.update(zones={"a": [[0, 0], [2000, 0], [0, 3000]]}), ["zone 'a'", "in metres"]),
    (lambda s: s.update(zones={"a": [[20, 20], [40, 20], [30, 40]]}), ["zone 'a'", "in metres"]),
    (lambda s: s.update(lines={"a": [[100, 20], [100, 200]]}), ["line 'a'", "not in pixels"]),
    (lambda s: s["cameras"][1].update(ignore=[[[0, 0], [1, 0], [1, 1]]]), ["'C2'", "fractions"]),
    (empty_folder, ["'C2'", "no images"]),
]


@pytest.mark.parametrize(("spoil", "words"), FAULTS)
def test_refused(spoil, words, site):
    content = site.content()
    spoil(content)
    message = refused("detect", f"data.path={save_scene(content)}")
    assert all(word in message for word in ["scene.yaml", *words]), message
    assert not Path("outputs").exists()


@pytest.mark.parametrize("command", [["train", "experiment=scene"], ["adapt"]])
def test_training_runs_the_same_checks(command, site):
    assert "units: m`" in refused(
        *command, f"data.path={save_scene(site.content() | {'units': 'mm'})}"
    )


def test_a_huge_grid_is_refused_before_training(site):
    content = site.content() | {"area": {"x": [0, 1000], "y": [0, 1000]}}
    assert "limit" in refused(
        "train", "experiment=scene", f"data.path={save_scene(content)}", "model.cell=0.01"
    )


def test_scene_files_as_editors_save_them(site, checkpoint):
    text = save_scene(site.content()).read_text()
    text = "# My rig\n\n" + text.replace("cameras:", "Cameras:").replace("name: C1", "NAME: 01")
    Path("edited.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert scene_file.read("edited.yaml").rig.names == ["01", "C2", "C3", "C4"]
    assert (
        detect(checkpoint, "edited.yaml", "start=99")[99].xy.tolist()
        == detect(checkpoint, site.path, "start=99")[99].xy.tolist()
    )


def test_a_repeated_key_is_refused(site):
    Path("scene.yaml").write_text(site.path.read_text() + "fps: 3\n")
    assert "'fps' is given twice" in refused("detect", "data.path=scene.yaml")


def test_a_stretched_video_needs_one_line(data, checkpoint):
    root = data / "pets2009"
    cameras = [
        {
            "name": name,
            "calibration": f"{root}/calibration/{name}.xml",
            "frames": f"{root}/videos/{name}.mp4",
        }
        for name in ("View_001", "View_006")
    ]
    arguments = (
        "detect",
        f"checkpoint={checkpoint}",
        "data.path=scene.yaml",
        "stop=2",
        "report=false",
    )
    save_scene({"units": "mm", "cameras": cameras})
    assert all(
        word in refused(*arguments)
        for word in ("View_006", "768x576", "720x576", "stretched: true")
    )
    cameras[1]["stretched"] = True
    save_scene({"units": "mm", "cameras": cameras})
    assert "mvdet adapt" in mvdet(*arguments, "other_site=true")
