import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import detect, in_subprocess, metrics, mvdet, refused, rows, save_scene

from mvdet import Detector, InputError
from mvdet.formats.positions import read_positions


def test_the_model_learns_a_rig_with_a_ceiling_camera_and_one_on_its_side(trained):
    assert metrics(trained)["moda"] >= 85
    assert metrics(trained)["frames"] == 20


def test_detect_evaluate_and_the_python_call_agree(site, checkpoint, trained):
    mvdet(
        "evaluate",
        f"checkpoint={checkpoint}",
        f"data.path={site.path}",
        "out=scored",
        "report=false",
    )
    mvdet(
        "detect",
        f"checkpoint={checkpoint}",
        f"data.path={site.path}",
        "out=found",
        "start=80",
        "occupancy=true",
    )
    assert Path("found/detections.csv").read_text() == Path("scored/detections.csv").read_text()
    assert Path("found/detections.csv").read_text().startswith("frame,x,y,score,time\n")
    assert metrics("scored")["moda"] == metrics(trained)["moda"]
    people, occupancy = Detector.load(checkpoint, site.path)(site.images(90))
    np.testing.assert_allclose(
        people.xy, read_positions(Path("found/detections.csv"))[90].xy, atol=1e-3
    )
    np.testing.assert_allclose(occupancy, np.load("found/occupancy/000090.npy"), atol=1e-3)
    assert (
        list(occupancy.shape)
        == json.loads(Path("found/occupancy/grid.json").read_text())["shape"]
        == [40, 48]
    )
    assert (
        len([row for row in rows("found/boxes.csv") if row["frame"] == "90"])
        == np.isfinite(people.boxes[..., 0]).sum()
    )


def test_the_python_call_takes_cameras_that_are_down_and_other_sizes(site, checkpoint):
    content = site.content()
    for camera in content["cameras"]:
        del camera["frames"]
    detector, images = Detector.load(checkpoint, save_scene(content)), site.images(90)
    everyone = detector(images).detections
    assert len(detector([None, *images[1:]]).detections) == len(everyone) == 4
    nobody, occupancy = detector([None] * 4)
    assert (len(nobody), occupancy.max()) == (0, 0)
    larger = detector([image.repeat(2, 0).repeat(2, 1) for image in images]).detections
    np.testing.assert_allclose(
        np.sort(larger.boxes, axis=0), 2 * np.sort(everyone.boxes, axis=0), atol=2
    )
    for bad, cause in [
        (images[:3], "4 pictures"),
        ([images[0] / 255, *images[1:]], "uint8"),
        ([images[0][:99], *images[1:]], "shape"),
    ]:
        with pytest.raises(InputError, match=cause):
            detector(bad)


def test_ignored_polygons_hide_what_is_in_them(site, checkpoint):
    content = site.content()
    for camera in content["cameras"]:
        camera["ignore"] = [[[0, 0], [320, 0], [320, 240], [0, 240]]]
    assert detect(checkpoint, save_scene(content), "start=95") == {}


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_bad_checkpoints_are_refused_and_run_no_code(site, checkpoint):
    content = torch.load(checkpoint)
    torch.save(content | {"x": Trap()}, "code.ckpt")
    torch.save(content | {"mvdet_format": 99}, "newer.ckpt")
    torch.save(content | {"weights": {}}, "hollow.ckpt")
    torch.save({"a": 1}, "other.ckpt")
    Path("cut.ckpt").write_bytes(checkpoint.read_bytes()[:9999])
    Path("pickle.ckpt").write_bytes(pickle.dumps(Trap(), 2))
    for name in ("code", "newer", "hollow", "other", "cut", "pickle", "absent"):
        assert f"{name}.ckpt" in refused(
            "detect", f"checkpoint={name}.ckpt", f"data.path={site.path}"
        )
    assert not Path("sprung").exists()


def test_a_checkpoint_loads_with_no_network(site, checkpoint, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", "empty")
    arguments = f"checkpoint={checkpoint}", f"data.path={site.path}", "start=99", "report=false"
    assert "4 detections in 1 frames" in in_subprocess("detect", *arguments)


def test_ten_times_the_footage_takes_no_more_memory(site, checkpoint):
    peaks = []
    for stop in (10, 10, 100):
        tracemalloc.start()
        mvdet(
            "detect",
            f"checkpoint={checkpoint}",
            f"data.path={site.path}",
            f"stop={stop}",
            "track=true",
            "report=false",
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 5e6  # Keeping the pictures would take 83 MB more.
