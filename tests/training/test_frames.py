from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mvdet import Scene
from mvdet.detections import Detections
from mvdet.formats.checkpoint import read_checkpoint
from mvdet.geometry.camera import apply_affine
from mvdet.geometry.polygons import warp_boxes
from mvdet.models.anchors import moved, offsets
from mvdet.models.geometry import ModelGeometry
from mvdet.training.data.box_labels import with_boxes
from mvdet.training.data.lighting import at_dusk, in_shadows
from mvdet.training.data.views import Views
from mvdet.training.frame_validation import FrameValidation, without_unsure
from mvdet.training.frames import FrameTask
from mvdet.training.multiview import train_multiview
from mvdet.training.settings import AdaptSettings
from mvdet.training.start import start_model
from mvdet.training.task import Verdict


@pytest.fixture(scope="module")
def scene(site):
    return Scene.load(site.path)


def test_unsure_places_are_not_taught_as_empty(scene):
    recipe = AdaptSettings.compose({"model.person_height": 44, "augment.crowd": 0})
    geometry = ModelGeometry(recipe.model, scene.site)
    model = start_model(recipe.model, scene.rig.names, "random", None, recipe.trainer, 0)
    people = scene.labels[0]

    def batch(labelled):
        labels = with_boxes({0: labelled}, {}, scene.rig)
        settings = recipe.trainer, recipe.augment, 0
        return FrameTask(model, geometry, scene.footage, (labels, {}), *settings).batch(0, False)

    taught = batch(replace(people[1:], ids=None))
    unsure = batch(replace(people[1:], ids=None, ignore=people.xy[:1]))
    left_out = (taught.weight > 0) & (unsure.weight == 0)
    assert 1 < left_out.sum() * geometry.grid.cell**2 < 2 and taught.target[left_out].max() < 0.03


@pytest.mark.parametrize(("validating", "expected"), [(5, 0.35), (20, 0.2)])
def test_a_threshold_from_few_people_leans_on_all_frames(scene, monkeypatch, validating, expected):
    recipe = AdaptSettings.compose({"model.person_height": 44})
    model = start_model(recipe.model, scene.rig.names, "random", None, recipe.trainer, 0)
    model.threshold = 0.2
    labels = list(with_boxes({n: scene.labels[n] for n in range(25)}, {}, scene.rig).items())
    split = dict(labels[:-validating]), dict(labels[-validating:])
    geometry = ModelGeometry(recipe.model, scene.site)
    task = FrameTask(model, geometry, scene.footage, split, recipe.trainer, recipe.augment, 0)
    monkeypatch.setattr(FrameValidation, "validate", lambda self, *_: self.labels)
    monkeypatch.setattr(FrameValidation, "judge", lambda _, shown: Verdict({}, len(shown) / 50))
    task.settle_threshold(model, None)
    assert model.threshold == expected


def test_a_part_of_a_large_view_shows_the_focus_where_its_cylinders_say(scene):
    recipe = AdaptSettings.compose({"model.person_height": 160, "augment.occluders": 0})
    changes = {"dusk": 0, "shadows": 0, "colour": 0, "calibration_noise": 30}
    geometry = ModelGeometry(recipe.model, scene.site)
    views = Views(geometry, recipe.augment.model_copy(update=changes))
    assert views.is_cut
    rng = np.random.default_rng(0)
    places = geometry.padded_grid.centres
    for cell in rng.choice(np.flatnonzero(np.linalg.norm(places - [3, 2.5], axis=1) < 1.5), 10):
        waist = np.append(places[cell], 0.875)

        def with_a_dot(view, waist=waist):
            image = np.zeros((240, 320, 3), np.uint8)
            pixel = np.rint(scene.rig[view].project(waist)[0]).astype(int)
            return cv2.circle(image, pixel, 2, (255, 0, 0), -1)

        cells = places, geometry.cylinders
        shown = views.draw(rng, with_a_dot, np.ones(4, bool), cells, places[cell], [])
        person = views.place(geometry.cylinders[[cell]], shown)[0, 0]
        dot = np.argwhere(shown.images[0][..., 0] > 200).mean(axis=0)[::-1]
        # However many degrees the noise has, it stays within a few of its 0.12 m.
        assert np.linalg.norm((person.foot + person.head) / 2 - dot) < person.width


def test_dusk_and_shadows_darken_a_picture_and_keep_its_shape():
    image, rng = np.full((60, 80, 3), 200, np.uint8), np.random.default_rng(1)
    dim, shaded = ([change(rng, image) for _ in range(20)] for change in (at_dusk, in_shadows))
    assert all(one.shape == image.shape and one.dtype == np.uint8 for one in dim + shaded)
    assert 35 < min(map(np.mean, dim)) < 70 and max(map(np.std, dim)) > 7
    assert 69 <= np.min(shaded) < 100 and np.max(shaded) == 200


@given(st.integers(0, 9999), st.integers(0, 3))
def test_boxes_survive_a_quarter_turn_and_the_box_heads_offsets(seed, turns):
    rng = np.random.default_rng(seed)
    anchors, boxes = (np.sort(rng.uniform(0, 99, (3, 1, 2, 2)), axis=2) for _ in range(2))
    anchors, boxes = (b.reshape(3, 1, 4) + np.array([0, 0, 30, 30]) for b in (anchors, boxes))
    affine = np.linalg.matrix_power([[0, 1.5, 7], [-1.5, 0, 3], [0, 0, 1]], turns)
    corners = np.sort(apply_affine(affine, boxes.reshape(3, 2, 2)), axis=1)
    np.testing.assert_allclose(warp_boxes(boxes, affine[None]), corners.reshape(3, 1, 4), atol=1e-9)
    heights = rng.uniform(1, 2, 3)
    again = moved(anchors, offsets(anchors, boxes, heights))
    np.testing.assert_allclose(again[0], boxes, atol=1e-9)
    np.testing.assert_allclose(again[1], heights)


@pytest.mark.parametrize(("rises", "validations"), [(0, 6), (4, 10), (99, 11)])
def test_epochs_are_added_while_the_validation_improves(scene, monkeypatch, rises, validations):
    modas = []

    def judge(self, results):
        modas.append(10.0 * min(len(modas), rises))
        return Verdict({"moda": modas[-1]})

    monkeypatch.setattr(FrameTask, "judge", judge)
    monkeypatch.setattr(FrameTask, "validate", lambda *_: [])
    schedule = {"epochs": 8, "extra_epochs": 5, "steps_per_epoch": 1}
    recipe = AdaptSettings.compose(
        {"weights": "random", "model.input_size": [64, 48], "model.cell": 0.5, "trainer": schedule}
    )
    few = replace(scene, read_labels=lambda: {n: scene.labels[n] for n in range(5)})
    train_multiview(few, recipe, None, Path("out"))
    last = read_checkpoint(Path("out/last.ckpt"))
    assert len(modas) == validations and last["global_step"] == validations + 2
    assert last["lr_schedulers"][0]["_last_lr"] == [0]


def test_a_place_that_the_teacher_doubts_is_no_false_alarm():
    labels = replace(Detections.certain([[0, 0]]), ignore=np.array([[0.3, 0], [5, 0]]))
    found = Detections.certain([[0.2, 0], [5.4, 0], [5.6, 0]])
    assert without_unsure(found, labels).xy[:, 0].tolist() == [0.2, 5.6]
    assert len(without_unsure(found, Detections())) == 3


@pytest.mark.parametrize(("weights", "is_fixed"), [("pretrained", True), ("random", False)])
def test_adapt_keeps_a_stem_fixed_if_it_has_learnt_something(scene, weights, is_fixed):
    brief = {"trainer.epochs": 1, "trainer.steps_per_epoch": 2, "model.widths": None}
    small = {"model.input_size": [64, 48], "model.cell": 0.5}
    recipe = AdaptSettings.compose({"weights": weights, **brief, **small})
    few = replace(scene, read_labels=lambda: {n: scene.labels[n] for n in range(5)})
    before = start_model(recipe.model, scene.rig.names, weights, None, recipe.trainer, recipe.seed)
    after, _ = train_multiview(few, recipe, None, Path("out"))
    old, new = (model.network.sampler.trunk.layers.state_dict() for model in (before, after))
    for name in ("conv1.weight", "bn1.running_mean"):
        assert torch.equal(old[name], new[name]) == is_fixed
    assert not torch.equal(old["layer1.0.conv1.weight"], new["layer1.0.conv1.weight"])
