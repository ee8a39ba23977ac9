"""The examples in the docs, run as written."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from helpers import ROOT, in_subprocess, metrics, mvdet

from mvdet import Detector
from mvdet.commands.config import load
from mvdet.datasets.scene_schema import SceneFile

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_have_real_settings_and_links_lead_somewhere(page):
    for line in "".join(blocks(page, "bash")).splitlines():
        words = shlex.split(re.sub(r"^python (\w+)\.py", r"mvdet \1", line), comments=True)
        if words[0] == "mvdet" and "-m" not in words:
            assert "out" in load(words[1], words[2:])
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()


def test_the_scene_file_example_is_valid():
    Path("scene.yaml").write_text(blocks(ROOT / "docs/cameras.md", "yaml")[0])
    assert [camera.name for camera in SceneFile.read(Path("scene.yaml")).cameras] == [
        "north",
        "south",
    ]


def test_the_python_and_onnx_examples_find_the_same_people(site, checkpoint):
    Path("demo").mkdir()
    Path("demo/model.ckpt").symlink_to(checkpoint)
    Path("demo/scene").symlink_to(site.folder)
    page, with_torch, with_onnx = ROOT / "docs/api.md", {}, {}
    mvdet(*blocks(page, "bash")[0].split()[1:])
    for code, names in zip(blocks(page, "python"), (with_torch, with_onnx), strict=True):
        exec(code, names)
    assert len(with_torch["people"]) == 4
    detector = Detector.load(checkpoint, site.path, device="cpu", precision="fp32")
    for frame in range(80, 100):
        images = site.images(frame)
        ours, theirs = detector(images).detections.xy, with_onnx["find_people"](images)
        np.testing.assert_allclose(np.sort(theirs, axis=0), np.sort(ours, axis=0), atol=2e-3)
    assert str(ROOT).encode() not in Path("exported/model.onnx").read_bytes()


def test_a_backbone_and_a_data_set_each_take_one_file_and_one_config(site):
    for name in ("mvdet", "conf"):
        shutil.copytree(ROOT / name, name)
    page = ROOT / "docs/architecture.md"
    for code in blocks(page, "python") + blocks(page, "yaml"):
        Path(code.split()[1]).write_text(code)
    shutil.copytree(site.folder, "data/hall")
    for camera in yaml.safe_load(site.path.read_text())["cameras"]:
        Path(f"data/hall/{camera['name']}.json").write_text(json.dumps(camera["calibration"]))
    quick = (
        "weights=random",
        "model.crop.size=40",
        "model.hidden=[16]",
        "trainer.epochs=1",
        "test_frames=1",
    )
    few = "trainer.validation_frames=1", "sampling.negatives_per_frame=4", "stage=multiview"
    in_subprocess(
        "train",
        "model=squeezenet",
        "data=hall",
        *quick,
        *few,
        "out=out",
        start=[sys.executable, "-m", "mvdet"],
    )
    assert metrics("out")["examples_positive"] == 80
    assert torch.load("out/model.ckpt")["spec"]["backbone"] == "squeezenet"
