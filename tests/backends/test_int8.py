from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import metrics, mvdet

from mvdet import Detector, Scene
from mvdet.backends.int8 import GroupedStem
from mvdet.evaluation.clear import Counts, count_ground
from mvdet.models.network import Network
from mvdet.models.trained import TrainedModel
from mvdet.training import quantising


@pytest.mark.parametrize("size", [(16, 16), (31, 44)])
def test_the_grouped_stem_is_the_same_function(size):
    stem, images = torch.nn.Conv2d(3, 8, 7, 2, 3), torch.randn(2, 3, *size)
    torch.testing.assert_close(GroupedStem(stem)(images), stem(images).relu())


def test_int8_is_the_default_and_finds_the_same_people(site, checkpoint):
    model, scene = TrainedModel.load(checkpoint), Scene.load(site.path)
    assert model.int8
    rounded = Detector(model, scene.site, device="cpu")
    exact = Detector(model, scene.site, device="cpu", precision="fp32")
    plain = Detector(replace(model, int8=None), scene.site, device="cpu", precision="fp32")
    counts = Counts()
    for frame in range(80, 100, 2):
        images = site.images(frame)
        ours, theirs = rounded(images), exact(images)
        counts += count_ground(ours.detections, theirs.detections, 0.1)
        assert 1e-4 < np.abs(ours.occupancy - theirs.occupancy).max() < 0.2
    np.testing.assert_array_equal(plain(images).occupancy, theirs.occupancy)
    assert counts.moda >= 95


def test_training_keeps_float_when_int8_is_worse(site, checkpoint, monkeypatch):
    real = quantising.quantised
    monkeypatch.setattr(
        quantising, "quantised", lambda network, shown: real(Network(network.spec, 4), shown)
    )
    barely = "trainer.epochs=1", "trainer.steps_per_epoch=1", "trainer.lr=1e-6", "test_frames=4"
    start = "train", "experiment=scene", f"data.path={site.path}", f"init={checkpoint}"
    assert "not used" in mvdet(*start, "model.person_height=44", *barely, "out=out")
    assert torch.load("out/model.ckpt")["int8"] is None and metrics("out")["moda"] > 70


@pytest.mark.parametrize(
    ("people", "more_misses", "is_kept"),
    [(20, 1, True), (20, 2, False), (1000, 2, True), (1000, 4, False), (1000, -3, True)],
)
def test_int8_may_lose_one_person_or_a_third_of_a_point(people, more_misses, is_kept):
    exact = Counts(people - 5, 0, 5)
    rounded = Counts(people - 5 - more_misses, 0, 5 + more_misses)
    assert quantising.is_as_accurate(rounded, exact) == is_kept
