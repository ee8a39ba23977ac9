"""`Pipeline`, against the command that is built on it."""

import copy
import json
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import in_subprocess, mvdet, rows, save_scene, write_box_files

from mvdet import Crossing, InputError, Pipeline, Scene, Stay, detect
from mvdet.evaluation.clear import match_points
from mvdet.formats.images import read_image, write_image
from mvdet.pipeline.recorder import Recorder
from mvdet.pipeline.settings import DetectSettings

_SCRIPT = """
import json, sys
import mvdet

scene = mvdet.Scene.load("scene.yaml")
for frame in mvdet.Pipeline(scene, checkpoint="model.ckpt", track=True):
    people = zip(frame.people.ids.tolist(), frame.people.xy.tolist())
    print(json.dumps([frame.number, frame.time, list(people), frame.counts["till"], frame.events]))
assert not {"hydra", "omegaconf"} & set(sys.modules)
"""


@pytest.fixture
def content(site):
    shapes = {"zones": {"till": [[0, 0], [3, 0], [3, 5], [0, 5]]}}
    return site.content() | shapes | {"lines": {"door": [[3, 0], [3, 5]]}}


def test_python_gives_what_the_command_gives_with_no_hydra_and_no_files(content, checkpoint):
    save_scene(content)
    Path("model.ckpt").symlink_to(checkpoint)
    printed = in_subprocess("-c", _SCRIPT, start=[sys.executable])
    frames = [json.loads(line) for line in printed.splitlines()]
    assert {path.name for path in Path().iterdir()} == {"scene.yaml", "model.ckpt"}

    mvdet("detect", "checkpoint=model.ckpt", "data.path=scene.yaml", "track=true", "out=out")
    ours = [[number, time, who, *xy] for number, time, people, *_ in frames for who, xy in people]
    table = rows("out/detections.csv")
    theirs = [[float(row[key]) for key in ("frame", "time", "id", "x", "y")] for row in table]
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
    assert [frame[3] for frame in frames] == [int(row["people"]) for row in rows("out/counts.csv")]
    events = [event[:2] for frame in frames for event in frame[4]]
    for name, key in (("dwell", "zone"), ("crossings", "line")):
        written = [[row[key], int(row["id"])] for row in rows(f"out/{name}.csv")]
        assert written and written == [event for event in events if event[0] == written[0][0]]


def test_own_pictures_give_what_the_footage_gives(content, site, checkpoint):
    settings = {"checkpoint": checkpoint, "track": True, "precision": "fp32"}
    recorded = list(Pipeline(Scene.load(content), start=80, **settings))
    for camera in content["cameras"]:
        del camera["frames"]
    pipeline = Pipeline(Scene.load(content), **settings)
    frames = [pipeline(site.images(frame.number), frame.time) for frame in recorded]
    for ours, theirs in zip(frames, recorded, strict=True):
        np.testing.assert_allclose(ours.people.xy, theirs.people.xy, atol=1e-3)
        assert (ours.people.ids.tolist(), ours.counts) == (
            theirs.people.ids.tolist(),
            theirs.counts,
        )
    stays = [event for frame in frames for event in frame.events] + pipeline.close()
    expected = [event for frame in recorded for event in frame.events]
    assert [e for e in stays if isinstance(e, Stay)] == [e for e in expected if isinstance(e, Stay)]
    with pytest.raises(InputError, match="frames"):
        list(pipeline)
    with pytest.raises(InputError, match="must not fall"):
        pipeline(site.images(0), 0)
    for time in (np.nan, "09:00"):
        with pytest.raises(InputError, match="number of seconds"):
            pipeline(site.images(0), time)


def test_fusion_needs_no_checkpoint_and_a_second_pass_starts_afresh(content, world):
    files = write_box_files(world, Path("boxes"), range(10))
    scene = Scene.load(content)
    pipeline = Pipeline(scene, method="fusion", detector={"files": files}, track=True, stop=10)
    first, second = ([frame.people.ids.tolist() for frame in pipeline] for _ in range(2))
    assert first == second and len(first) == 10 and len(first[0]) == 4
    with pytest.raises(InputError, match="either checkpoint"):
        Pipeline(scene)


def test_the_zones_files_grow_during_a_run(content, checkpoint):
    settings = {"checkpoint": checkpoint, "track": True}
    pipeline = Pipeline(Scene.load(content), **settings)
    recorder = Recorder(pipeline, DetectSettings.compose(settings), Path())
    events = []
    for count, frame in enumerate(recorder.run(pipeline.select()), 1):
        events += frame.events
        assert len(rows("counts.csv")) == count
        assert len(rows("dwell.csv")) == sum(isinstance(event, Stay) for event in events)
        assert len(rows("crossings.csv")) == sum(isinstance(event, Crossing) for event in events)
    assert {type(event) for event in events} == {Stay, Crossing}


def test_detect_with_no_folder_gives_only_the_totals(content, checkpoint):
    totals = detect(content, checkpoint=checkpoint, start=95)
    assert (totals.frames, totals.peak) == (5, 4)
    assert not list(Path().iterdir())


def test_large_jpegs_are_decoded_smaller_and_all_else_is_as_at_full_size(site, checkpoint):
    content = site.content()
    for camera in content["cameras"]:
        folder = Path(camera["name"]).absolute()
        for number in range(90, 96):
            image = read_image(Path(camera["frames"], f"{number:06d}.jpg"))
            write_image(folder / f"{number}.jpg", cv2.resize(image, (1280, 960)))
        camera["frames"] = str(folder)
    scene = Scene.load(content)
    quick, full = (
        Pipeline(scene, checkpoint=checkpoint, track=True, precision=precision)
        for precision in ("auto", "fp32")
    )
    assert quick.footage.read(0, 90).shape[0] <= 240 and full.footage.read(0, 90).shape[0] == 960
    for ours, theirs in zip(quick, full, strict=True):
        np.testing.assert_array_equal(ours.images, theirs.images)
        assert isinstance(copy.deepcopy(ours).images, list)
        mine, other, _ = match_points(ours.people.xy, theirs.people.xy, 0.1)
        assert len(mine) >= 3
        assert np.nanmedian(np.abs(ours.people.boxes[mine] - theirs.people.boxes[other])) < 5
    colours = [
        p.tracker.tracks.colours[np.argsort(p.tracker.tracks.state[:, 0, 0])] for p in (quick, full)
    ]
    assert np.abs(colours[0] - colours[1]).mean() < 0.1 * np.abs(colours[1]).mean()
