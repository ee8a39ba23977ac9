import json
import logging
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import mvdet as run
from helpers import refused, save_scene
from walking import FLOOR, floor_error, floor_points, on_disk

import mvdet
from benchmarks import rigs
from mvdet.calibration.carrying import carried, floor_motion
from mvdet.formats.calibration.keys import to_keys
from mvdet.geometry.camera import lift
from mvdet.geometry.similarity import Similarity

FILES = {"files": "boxes"}


@pytest.fixture(scope="module")
def walkers():
    return replace(rigs.ring(3, seed=41, seconds=50), fps=5)


@pytest.fixture(scope="module")
def _written(walkers, tmp_path_factory):
    before = Path.cwd()
    os.chdir(folder := tmp_path_factory.mktemp("walkers"))
    content = on_disk(walkers)
    os.chdir(before)
    return folder, json.dumps(content)


@pytest.fixture
def content(_written):
    folder, text = _written
    for entry in folder.iterdir():
        Path(entry.name).symlink_to(entry)
    return json.loads(text)


def calibrated(content, *arguments, code=0):
    path = save_scene(content)
    return run("calibrate", f"data.path={path}", "detector.files=boxes", *arguments, code=code)


def give_calibrations(content, rig):
    for entry, camera in zip(content["cameras"], rig, strict=False):
        entry["calibration"] = to_keys(camera)


def test_names_and_footage_give_a_whole_scene_that_keeps_the_users_keys(walkers, content, capsys):
    mirror = [[[0, 0], [30, 0], [30, 30]]]
    content["cameras"][0] |= {"ignore": mirror}
    content |= {"start_time": "2026-03-01T09:00:00+01:00", "test_from": 240}
    content["zones"] = {"till": [[1, 1], [3, 1], [3, 3]], "moon": [[900, 0], [901, 0], [901, 1]]}
    assert "The axes are new" in calibrated(content, "out=out")
    assert "may be 20% off" in capsys.readouterr().out
    assert {"floor.png", "coverage.png", "C3.jpg"} <= {path.name for path in Path("out").rglob("*")}

    text = Path(shutil.copy("out/scene.yaml", "moved.yaml")).read_text()
    assert "may be 20% off" in text and "'moon': [[900.0, 0.0]" in text
    scene = mvdet.Scene.load("moved.yaml")
    assert walkers.error(scene.rig) < 0.15
    assert all(0 < metres < 0.3 for metres in scene.uncertainty.values())
    assert scene.site.grid.origin.tolist() == [0, 0]
    assert all(8 < side < 14 for side in scene.site.grid.extent)  # They walk in 10 by 10 m.
    assert np.array_equal(scene.rig[0].ignore, mirror) and list(scene.zones) == ["till"]
    assert scene.footage.start.hour == 9 and scene.test_frames.start == 240
    assert scene.footage.offsets == [0, 0, 0]

    arguments = "data.path=moved.yaml", "detector.files=boxes", "out=more"
    assert "may be 20% off" in run("detect", "method=fusion", "stop=5", *arguments)
    run("check", *arguments)
    for name in ("report.html", "check.json"):
        assert "may be 20% off" in Path("more", name).read_text()


def test_a_height_gives_true_metres_even_to_a_scene_that_had_none(
    walkers, content, caplog, monkeypatch
):
    caplog.set_level(logging.INFO, "mvdet")
    monkeypatch.setattr(logging.getLogger("mvdet"), "propagate", True)
    mvdet.calibrate(content, detector=FILES, out="rough")
    content = yaml.safe_load(Path("rough/scene.yaml").read_text())
    content["cameras"][1]["height"] = 1.15 * walkers.rig[1].centre[2]
    content["zones"] = {"till": [[4, 4], [7, 4], [7, 6]]}
    drawn = mvdet.Scene.load(content).rig[0].project(lift(np.array(content["zones"]["till"])))[0]
    before = set(Path().iterdir())
    scene = mvdet.calibrate(mvdet.Scene.load(content), detector=FILES)
    assert set(Path().iterdir()) == before and scene.caveat is None
    found = scene.rig[0].to_floor(walkers.rig[0].project(lift(FLOOR))[0])[0]
    doubt = int(re.search(r"The scale is good to about (\d+)%", caplog.text)[1]) / 100
    assert Similarity.between(FLOOR, found).scale == pytest.approx(1.15, rel=1.5 * doubt)
    assert doubt < 0.1
    assert np.abs(scene.rig[0].to_floor(drawn)[0] - scene.zones["till"]).max() < 0.15


@pytest.mark.parametrize("mirrors", [False, True])
def test_floor_points_give_the_axes(mirrors, walkers, content):
    world = Similarity(0.6 + 0.8j, 5e5 + 4e6j, mirrors)
    content["cameras"][0]["points"] = floor_points(walkers.rig[0], [[-2, -2], [2, -2]], world)
    rows = floor_points(walkers.rig[1], [[2, 2], [-2, 2]], world)
    Path("points.csv").write_text("U;V;X;Y\n" + "\n".join(";".join(map(str, r)) for r in rows))
    content["cameras"][1]["points"] = "points.csv"
    scene = mvdet.calibrate(content, detector=FILES)
    assert scene.caveat is None
    assert (
        max(floor_error(*pair, world) for pair in zip(walkers.rig, scene.rig, strict=True)) < 0.15
    )


def test_mending_keeps_the_world_and_the_sound_cameras(walkers, content):
    world = Similarity(1j, 5e5 + 4e6j, mirrors=True)  # As far off as UTM, and with Z down.
    rig = [world.camera(camera) for camera in walkers.rig]
    flip = np.array([1, 1, -1])
    written = [replace(c, R=c.R * flip, centre=c.centre * flip) for c in rig]
    give_calibrations(content, [written[0].turned([3, 4, 0]), *written[1:]])
    content["cameras"][2]["offset"] = 3
    content["zones"] = {"till": world(np.array([[0, 0], [2, 0], [2, 2.0]])).tolist()}
    assert "'C1': mended by" in calibrated(content, "out=out")
    scene = mvdet.Scene.load("out/scene.yaml")
    assert floor_error(walkers.rig[0], scene.rig[0], world) < 0.15
    for true, kept in zip(rig[1:], scene.rig[1:], strict=True):
        assert np.allclose(kept.R, true.R) and np.allclose(kept.centre, true.centre, 0, 1e-6)
    assert scene.footage.offsets == [0, 0, 0]
    assert np.array_equal(scene.zones["till"], content["zones"]["till"])


@pytest.mark.parametrize(("given", "has_lens"), [(1, False), (2, False), (2, True)])
def test_new_cameras_join_calibrated_ones(given, has_lens, walkers, content):
    give_calibrations(content, walkers.rig[:given])
    lens = {key: to_keys(walkers.rig[2])[key] for key in ("K", "dist", "size")}
    content["cameras"][2] |= {"calibration": lens} if has_lens else {}
    message = refused("check", f"data.path={save_scene(content)}")
    assert f"camera 'C{given + 1}' has no" in message and "mvdet calibrate" in message
    scene = mvdet.calibrate(content, detector=FILES)
    assert floor_error(walkers.rig[2], scene.rig[2]) < 0.15 and scene.caveat is None
    assert np.allclose(scene.rig[0].K, walkers.rig[0].K)


def test_a_drifting_clock_is_named_by_check_and_mended(walkers, content):
    give_calibrations(content, walkers.rig)
    content["cameras"][1] |= {"fps": 5.08, "offset": 0.2}
    (fault,) = mvdet.check(content, detector=FILES).faults
    assert "'C2' drifts" in fault and "turned" not in fault
    footage = mvdet.calibrate(content, detector=FILES).footage
    assert np.abs(footage.clocks[1] - footage.clocks[0]).max() < 0.05


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"height": 320}, "by the `height` of camera 'C1', people would be"),
        ({"points": [[9, 9, 0, 0], [19, 9, 0.1, 0]]}, "two that are 1 m or more apart"),
        ({"points": [[9, 9000, 0, 0]]}, "camera 'C1': one of its `points` is outside"),
        ({"points": "missing.csv"}, "missing.csv"),
    ],
)
def test_a_wrong_length_is_refused(keys, cause, content):
    content["cameras"][0] |= keys
    assert cause in calibrated(content, "out=out", code=2)
    assert not Path("out/scene.yaml").exists()


def test_lengths_that_contradict_each_other_are_refused(walkers, content):
    points = floor_points(walkers.rig[0], [[-2, -2], [2, -2], [2, 2], [-2, 2], [0, 0]])
    content["cameras"][0]["points"] = points
    content["cameras"][1]["height"] = 1.5 * float(walkers.rig[1].centre[2])
    assert "camera 'C2' has `height:" in calibrated(content, code=2)
    del content["cameras"][1]["height"]
    points[4][2] += 3
    assert "camera 'C1': its floor point at pixel" in calibrated(content, code=2)


def test_too_few_people_is_a_failure_that_writes_nothing(content):
    message = calibrated(content, "out=out", "stop=6", code=1)
    assert "shows too few people" in message and "Record two minutes" in message
    assert not Path("out/scene.yaml").exists()


def test_the_two_ways_to_calibrate_do_not_mix(content):
    assert "points= is for one camera" in calibrated(content, "points=p.csv", code=2)
    assert "data.path= is needed" in refused("calibrate")
    assert "it takes two cameras" in calibrated({"cameras": content["cameras"][:1]}, code=2)


def test_a_data_set_is_mended_on_its_training_frames_and_keeps_its_labels(data):
    terrace = mvdet.load_dataset("terrace", data / "terrace")
    Path("boxes").mkdir()
    for name, frames in terrace.boxes.items():
        rows = [
            f"{frame + 1},-1,{left},{top},{right - left},{bottom - top},1\n"
            for frame, boxes in frames.items()
            for left, top, right, bottom in boxes.xyxy * (1 if frame < 2525 else 0.5)
        ]
        Path("boxes", f"{name}.txt").write_text("".join(rows))
    scene = mvdet.calibrate(terrace, detector=FILES, out="out")
    assert scene.labels.keys() == terrace.labels.keys() and scene.site.grid == terrace.site.grid
    written = mvdet.Scene.load("out/scene.yaml")
    for true, found in zip(terrace.rig, written.rig, strict=True):
        assert np.linalg.norm(true.centre - found.centre) < 0.3
    assert np.array_equal(written.footage.numbers, terrace.footage.numbers)


def test_shapes_are_carried_into_a_mirrored_world_with_their_directions(walkers):
    world = Similarity(1.2j, 3 + 4j, mirrors=True)
    motion = floor_motion(walkers.rig, [world.camera(c) for c in walkers.rig], world(FLOOR))
    door = {"ends": [[0, 0], [0, 1]], "left": "in"}
    keys = carried({"area": {"x": [0, 1], "y": [0, 1]}, "lines": {"door": door}}, motion)
    assert keys == {"lines": {"door": {"ends": [[4.2, 4], [3, 4]], "left": "in"}}}
