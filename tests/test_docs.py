"""The examples in the docs, run as written."""

import json
import re
import shlex
import shutil
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
import yaml
from helpers import ROOT, defaults, in_subprocess, metrics, mvdet, rows, save_scene, write_box_files

import mvdet as library
from mvdet import Detector
from mvdet.commands.catalogue import COMMANDS
from mvdet.commands.reference import markdown
from mvdet.formats.video_writer import video_writer
from mvdet.geometry.camera import lift
from mvdet.scene.schema import SceneFile

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    """Each line's words after `mvdet`."""
    lines = "".join(blocks(page, "bash")).splitlines()
    lines = (re.sub(r"^python (\w+)\.py", r"mvdet \1", line) for line in lines)
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("mvdet ")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_have_real_settings_and_links_lead_somewhere(page):
    for words in commands(page):
        if "-m" not in words:
            assert "out" in defaults(*words)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        assert not anchor or anchor in anchors(linked)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


SHORT = {"trainer.epochs": 1, "trainer.steps_per_epoch": 2, "trainer.validation_frames": 2}
FROM_A_CHECKPOINT = SHORT | {"trainer.lr": 1e-6, "model.person_height": 44}
BOXES = {"detector.files": "boxes"}


def write_points(path, camera, shift=0):
    floor = np.array([[x, y] for x in (2, 3, 4) for y in (1.5, 2.5, 3.5)])
    pixels = camera.project(lift(floor))[0] - [0, shift]
    np.savetxt(path, np.hstack([pixels, floor]), header="u v x y", comments="")


@pytest.fixture
def quick(world, site, checkpoint):
    """A user's scene.yaml, and what each command needs beside the docs' words, to be quick."""
    save_scene(site.content())
    write_box_files(world, Path("boxes"), range(100))
    return {
        "calibrate": BOXES,
        "check": BOXES,
        "adapt": BOXES | FROM_A_CHECKPOINT | {"init": checkpoint, "frames": 30},
        "train": FROM_A_CHECKPOINT,
        "detect": {"stop": 4},
    }


def test_the_commands_for_a_site_of_ones_own(quick, world, site, capsys):
    north = world.rig[0].resized((1920, 1440))
    write_points("points.csv", north)
    with video_writer(Path("north.mp4")) as write:
        write(cv2.resize(site.images(0)[0], north.size), 0)
    Path("gt.txt").write_text("0 40 40\n0 200 40\n")
    Path("test.txt").write_text("0 41 40\n0 200 42\n")
    pages = [
        ROOT / "README.md",
        *(ROOT / f"docs/{n}.md" for n in ("cameras", "calibration", "formats")),
    ]
    for name, *words in (words for page in pages for words in commands(page)):
        given = dict(word.split("=", 1) for word in words)
        needs_more = name == "serve" or "data" in given  # .ci/run serves the demo.
        if needs_more or Path(given.get("out", "new")).exists():
            continue
        more = {} if "points" in given else quick.get(name, {})
        if "shards" in given:
            more = more | {"hydra.launcher.n_jobs": 1}
        mvdet(name, *words, *(f"{key}={value}" for key, value in more.items()))
        assert "Wrote:" in capsys.readouterr().out
    assert len(rows("week/detections.csv")) == len(rows("found/detections.csv")) > 3 * 4
    assert metrics(next(Path("outputs").glob("evaluate-*")))["moda"] == 100


def test_the_readme_in_python(quick, monkeypatch, capsys):
    for name in ("calibrate", "adapt"):
        monkeypatch.setitem(vars(library), name, partial(getattr(library, name), **quick[name]))
    (code,) = blocks(ROOT / "README.md", "python")
    exec(code, {})
    assert capsys.readouterr().out.count("{}") == 100


def test_the_scene_file_example_is_valid():
    Path("scene.yaml").write_text(blocks(ROOT / "docs/cameras.md", "yaml")[0])
    assert [camera.name for camera in SceneFile.read(Path("scene.yaml")).cameras] == [
        "north",
        "south",
    ]


def test_the_settings_reference_is_up_to_date():
    assert (ROOT / "docs/settings.md").read_text(encoding="utf-8") == markdown() + "\n"


def test_every_source_file_that_the_docs_name_exists():
    text = (ROOT / "docs/papers.md").read_text(encoding="utf-8")
    for path in re.findall(r"`(\w+/[\w/]+(?:\.py|/))`", text):
        assert (ROOT / "mvdet" / path).exists()
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    for package, steps in re.findall(r"\| `(\w+)` \|(.*)", text):
        for name in re.findall(r"`(\w+(?:\.py|/))`", steps):
            assert (ROOT / "mvdet" / package / name).exists()


API = ROOT / "docs/api.md"
*EXAMPLES, ONNX_EXAMPLE = blocks(API, "python")


@pytest.fixture
def demo(site, checkpoint):
    """Stands in for the files of `mvdet demo out=demo`."""
    Path("demo/scene").mkdir(parents=True)
    Path("demo/model.ckpt").symlink_to(checkpoint)
    for camera in site.content()["cameras"]:
        Path("demo/scene", camera["name"]).symlink_to(camera["frames"])
    shop = {"shop": [[0, 0], [3, 0], [3, 5], [0, 5]]}
    save_scene(site.content() | {"zones": shop}, "demo/scene/scene.yaml")


def test_each_public_function_has_a_short_example():
    assert max(len(code.splitlines()) for code in EXAMPLES) <= 10
    classes = "Pipeline", "Scene", "Detector"
    for name in (*COMMANDS, "load_dataset", *classes):
        assert any(re.search(rf"mvdet\.{name}[(.]", code) for code in EXAMPLES), name


def _subject(code):
    return re.findall(r"mvdet\.(\w+)[(.]", code)[-1]


@pytest.mark.parametrize("code", EXAMPLES, ids=_subject)
@pytest.mark.usefixtures("demo")
def test_python_examples(code, world, monkeypatch, capsys):
    name = _subject(code)
    if name == "calibrate" and "points=" not in code:
        boxes = {"detector.files": write_box_files(world, Path("boxes"), range(100))}
        monkeypatch.setitem(vars(library), name, partial(library.calibrate, **boxes))
    elif name == "calibrate":
        write_points("north.csv", world.rig[0].resized((1920, 1440)), shift=180)
    if name in ("adapt", "train", "demo"):  # The real function, with a short schedule.
        short = SHORT
        if name == "adapt":
            write_box_files(world, Path("boxes"), range(100))
            short = FROM_A_CHECKPOINT | BOXES
        monkeypatch.setitem(vars(library), name, partial(getattr(library, name), **short))
    before = set(Path().iterdir())
    exec(code, {})
    assert capsys.readouterr().out.strip()
    written = {path.name for path in set(Path().iterdir()) - before}
    assert written == set(re.findall(r'(?:out=|save\()"(.*?)"', code))


@pytest.mark.usefixtures("demo")
def test_the_python_and_onnx_examples_find_the_same_people(site, checkpoint):
    with_torch = {}
    with_onnx = {}
    mvdet(*blocks(API, "bash")[0].split()[1:])
    exec(EXAMPLES[-1], with_torch)
    exec(ONNX_EXAMPLE, with_onnx)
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
