"""What a checkpoint remembers: its scale, its site and its frames."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import metrics, mvdet, read_site, refused, rows, save_scene

from mvdet import Detector, InputError
from mvdet.datasets import terrace
from mvdet.datasets.rendered import make_world, ring_rig
from mvdet.datasets.rendered.files import write_scene
from mvdet.formats.calibration.keys import to_keys
from mvdet.geometry.grid import Grid
from mvdet.geometry.rig import Rig
from mvdet.geometry.same_site import match_cameras
from mvdet.training.deepmcd import studies

QUICK = "trainer.epochs=1", "trainer.steps_per_epoch=1", "trainer.lr=1e-6", "model.person_height=44"
RING = ring_rig(Grid((0, 10), (0, 8)), 4, (640, 360))


@pytest.mark.parametrize("area", [None, {"x": [-12, 18], "y": [-12, 18]}])
def test_the_scale_does_not_follow_the_area(area, site, checkpoint, trained):
    scene = save_scene(site.content() | {"area": area})
    mvdet("evaluate", f"checkpoint={checkpoint}", f"data.path={scene}", "report=false", "out=out")
    assert metrics("out")["recall"] >= metrics(trained)["recall"] - 3
    own, other = (Detector.load(checkpoint, path).geometry.canvas for path in (site.path, scene))
    np.testing.assert_allclose(other.focals, own.focals)


def in_other_axes(rig, turn, scale=1):
    return [replace(c, R=c.R @ turn.T, centre=scale * turn @ c.centre + [70, -9, 0]) for c in rig]


@pytest.mark.parametrize(
    "cameras",
    [
        in_other_axes(RING, np.array([[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]])),
        in_other_axes(RING, np.diag([1, -1, 1]), scale=1.15),
        in_other_axes(RING[1:3], np.diag([-1, -1, 1])),
        in_other_axes(RING[2:3], np.diag([-1, -1, 1])),
        [replace(c.turned([3, -4, 2]), centre=c.centre + 0.2) for c in RING],
    ],
)
def test_the_same_cameras_are_known_again(cameras):
    renamed = Rig(replace(camera, name=f"new {camera.name}") for camera in cameras[::-1])
    assert match_cameras(renamed.signature(), RING.signature()) == [c.name for c in cameras[::-1]]


@pytest.mark.parametrize(
    ("sides", "count"), [((6, 5), 4), ((10, 8), 6), ((20, 5), 4), ((16, 13), 4)]
)
def test_other_rigs_are_other_sites(sides, count):
    other = ring_rig(Grid((0, sides[0]), (0, sides[1])), count, (640, 360))
    assert match_cameras(other.signature(), RING.signature()) is None


def test_terrace_is_not_the_crossing(data):
    known = terrace.read(data / "terrace").rig.signature()
    crossing = read_site(data / "crossing/scene.yaml").rig
    assert match_cameras(crossing.signature(), known) is None
    assert match_cameras(RING.signature(), known) is None


def test_another_site_is_refused_unless_asked_for(world, site, checkpoint):
    content = site.content()
    for entry, camera in zip(content["cameras"], world.rig, strict=True):
        entry["calibration"] = to_keys(replace(camera, centre=camera.centre * [1, 1, 1.6]))
    arguments = f"checkpoint={checkpoint}", f"data.path={save_scene(content)}"
    for command in ("detect", "export"):
        assert "other_site=true" in refused(command, *arguments)
    with pytest.raises(InputError, match="another site"):
        Detector.load(checkpoint, "scene.yaml")
    mvdet("detect", *arguments, "start=99", "report=false", "other_site=true")
    assert "another site" in mvdet("evaluate", *arguments, "start=99", "report=false")


def scored(checkpoint, scene, *arguments):
    given = f"checkpoint={checkpoint}", f"data.path={scene}", "report=false", *arguments
    mvdet("evaluate", *given, "out=scored", "overwrite=true")
    return [int(row["frame"]) for row in rows("scored/frames.csv")]


def test_frames_that_were_trained_on_are_not_scored_unasked(site, checkpoint):
    scene = save_scene(site.content() | {"test_from": None})
    assert scored(checkpoint, scene, "stop=82") == [80, 81]
    assert scored(checkpoint, scene, "start=78", "stop=81", "score_seen=true") == [78, 79, 80]


def test_another_days_footage_with_the_same_numbers_is_scored(world, checkpoint):
    other = make_world(world.rig, world.grid, frames=16, people=4, clutter=1, seed=3)
    other.tracks = dict(enumerate(list(other.tracks.values())[::-1]))
    assert scored(checkpoint, write_scene(other, Path("other"))) == list(range(16))


def test_what_init_has_seen_is_remembered(site, checkpoint):
    scene = save_scene(site.content() | {"test_from": 70})
    mvdet(
        "train", "experiment=scene", f"data.path={scene}", f"init={checkpoint}", *QUICK, "out=out"
    )
    assert metrics("out")["frames"] == 20
    assert scored("out/model.ckpt", scene, "stop=81") == [80]


def test_folds_hold_out_only_new_frames(site, checkpoint, monkeypatch):
    tested = []
    monkeypatch.setattr(
        studies,
        "score_frames",
        lambda model, scene, *_: tested.append(studies.scored_frames(scene)) or {"moda": 1.0},
    )
    arguments = f"checkpoint={checkpoint}", f"data.path={site.path}", "model=fast", *QUICK[:3]
    mvdet("study", "study=folds", "folds=2", *arguments)
    assert tested == [list(range(*ends)) for ends in ((80, 100), (80, 90), (90, 100))]


def test_format_1_opens_and_knows_its_frames(site, checkpoint):
    content = {k: v for k, v in torch.load(checkpoint).items() if k not in ("seen", "scale")}
    torch.save(content | {"mvdet_format": 1, "frames": [0, 79]}, "old.ckpt")
    old, new = (
        Detector.load(path, site.path)(site.images(90)) for path in ("old.ckpt", checkpoint)
    )
    np.testing.assert_array_equal(old.occupancy, new.occupancy)
    assert scored("old.ckpt", save_scene(site.content() | {"test_from": None}), "stop=81") == [80]
