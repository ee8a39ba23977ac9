import json
from pathlib import Path

import numpy as np
import pytest
from helpers import exact_boxes, metrics, mvdet, rows, save_scene, write_box_files

from mvdet import Detector, Pipeline, Scene
from mvdet.detections import Boxes, Detections
from mvdet.formats.calibration.keys import to_keys
from mvdet.formats.positions import read_positions
from mvdet.geometry.polygons import box_iou
from mvdet.models.trained import TrainedModel
from mvdet.training.data.box_labels import with_boxes

WIDER = 0.2


@pytest.fixture(scope="module")
def boxes(world, tmp_path_factory):
    return write_box_files(world, tmp_path_factory.mktemp("adapt") / "boxes", range(80))


def adapt(scene, boxes, checkpoint, *more):
    quick = "model.person_height=44", "trainer.epochs=1", f"init={checkpoint}"
    return mvdet("adapt", f"data.path={scene}", f"detector.files={boxes}", *quick, *more, "out=out")


def test_adapt_learns_people_and_their_boxes_and_never_opens_the_labels(
    world, site, boxes, checkpoint
):
    Path("labels.csv").write_text("not to be read")
    scene = save_scene(site.content() | {"labels": "labels.csv"})
    Path("wide").mkdir()
    for path in boxes.iterdir():  # Boxes that a cylinder is plainly not.
        table = np.loadtxt(path, delimiter=",")
        table[:, [2, 4]] += table[:, [4]] * [-WIDER, 2 * WIDER]
        np.savetxt(Path("wide", path.name), table, delimiter=",")
    adapt(scene, "wide", checkpoint, "frames=30", "mend=false", "trainer.steps_per_epoch=150")
    labels = read_positions(Path("out/model_labels.csv"))
    assert len(labels) == 30 and max(labels) < 80
    assert {row["source"] for row in rows("out/model_labels.csv")} == {"model-labelled"}
    assert metrics("out")["agreement_moda"] > 75 and metrics("out")["agreement_frames"] == 3
    assert metrics("out")["agreement_people"] == 12

    detector = Detector.load("out/model.ckpt", scene)
    overlaps = {"learnt": [], "cylinder": []}
    for frame in range(80, 100, 2):
        people = detector(site.images(frame)).detections
        assert ((people.heights > 1.4) & (people.heights < 2.1)).all()
        for name, found in (("learnt", people.boxes), ("cylinder", world.rig.boxes(people.xy))):
            for view, truth in enumerate(exact_boxes(world, frame)):
                wide = truth.xyxy + WIDER * np.diff(truth.xyxy[:, ::2]) * [-1, 0, 1, 0]
                iou = np.nan_to_num(box_iou(wide, found[:, view]))
                overlaps[name] += list(iou.max(axis=1, initial=0))
    assert np.mean(overlaps["learnt"]) > np.mean(overlaps["cylinder"]) + 0.04

    first, *others = site.images(90)
    people = detector([None, *others]).detections
    np.testing.assert_allclose(people.boxes[:, 0], world.rig.boxes(people.xy)[:, 0])
    assert not people.detected[:, 0].any() and people.detected[:, 1:].any(axis=1).all()
    halved = detector([image[::2, ::2].copy() for image in (first, *others)]).detections
    assert np.nanmax(halved.boxes) <= 160
    mvdet("detect", "checkpoint=out/model.ckpt", f"data.path={scene}", "start=98", "out=found")
    assert all(1.4 < float(row["height"]) < 2.1 for row in rows("found/detections.csv"))


def test_the_checkpoint_brings_its_mending_to_the_unchanged_scene(world, site, boxes, checkpoint):
    content = site.content()
    content["cameras"][1]["calibration"] = to_keys(world.rig[1].turned([0, 4, 0]))
    content["cameras"][2]["offset"] = 1.0
    path = save_scene(content)
    barely = "trainer.steps_per_epoch=2", "trainer.lr=1e-5"
    assert "camera 'C2': mended by" in adapt(path, boxes, checkpoint, *barely)
    assert json.loads(Path("out/teacher.json").read_text())["mending"]["clocks"].keys() == {"C3"}

    model = TrainedModel.load(Path("out/model.ckpt"))
    used = Pipeline(Scene.load(path), checkpoint=model).scene
    assert np.degrees(np.arccos(used.rig[1].R[2] @ world.rig[1].R[2])) < 1.5
    assert next(used.footage.shots([50])).own_numbers == [50] * 4
    assert np.array_equal(Detector.load("out/model.ckpt", path).rig[1].R, used.rig[1].R)

    corrected = Scene.load(site.path)
    assert np.array_equal(model.mended(corrected).rig[1].R, corrected.rig[1].R)
    assert model.mended(corrected).footage is corrected.footage
    another_day = Scene.load(path)
    model.seen[-1].thumbnails.update({n: 255 - t for n, t in model.seen[-1].thumbnails.items()})
    model.seen[:-1] = []
    assert model.mended(another_day).footage is another_day.footage


def test_boxes_go_to_their_people_and_give_their_heights(world):
    rig, xy = world.rig, np.array([[2.0, 2], [4, 3], [3, 1]])
    true = rig.boxes(xy, np.array([1.55, 1.9, 1.75]))
    boxes = {
        name: {7: Boxes.certain(true[[1, 0], view])} for view, name in enumerate(rig.names[:2])
    }
    people = with_boxes({7: Detections.certain(xy)}, boxes, rig)[7]
    np.testing.assert_array_equal(people.boxes[:2, :2], true[:2, :2])
    assert np.isnan(people.boxes[2]).all() and np.isnan(people.boxes[:, 2:]).all()
    assert people.heights[1] - people.heights[0] > 0.25 and np.isnan(people.heights[2])
