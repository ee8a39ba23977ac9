import re
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import COMMAND, defaults, metrics, mvdet, refused, save_scene
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mvdet.footage.recording import Recording
from mvdet.models.network import Network
from mvdet.models.spec import ModelSpec
from mvdet.models.trained import TrainedModel
from mvdet.scene.examples import Examples, Kind
from mvdet.training import multiview
from mvdet.training.data import patches
from mvdet.training.data.augment import drop_input
from mvdet.training.data.negatives import mixed, shifted
from mvdet.training.deepmcd import monocular
from mvdet.training.settings import Recipe
from mvdet.training.sparse import ExampleTask

QUICK = "experiment=scene", "trainer.steps_per_epoch=3", "model.person_height=24", "test_frames=2"


def test_tensorboard_has_curves_and_pictures(trained):
    tags = EventAccumulator(str(trained / "tensorboard")).Reload().Tags()
    assert {"train/loss", "val/moda", "val/threshold"} <= set(tags["scalars"])
    assert tags["images"] == ["val/occupancy"]


def test_training_never_reads_a_test_frame(site, monkeypatch):
    read, numbers = Recording.read, set()
    monkeypatch.setattr(
        Recording, "read", lambda self, view, n: numbers.add(n) or read(self, view, n)
    )
    monkeypatch.setattr("mvdet.training.train.score_frames", lambda *args: {})
    mvdet("train", *QUICK, f"data.path={site.path}", "trainer.epochs=1")
    assert numbers == set(range(80))


def test_a_killed_training_resumes_to_the_same_model(site):
    arguments = "train", *QUICK, f"data.path={site.path}", "trainer.epochs=6"
    with subprocess.Popen(
        [*COMMAND, *arguments, "out=killed"], stdout=subprocess.DEVNULL
    ) as process:
        while not Path("killed/last.ckpt").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    assert not Path("killed/model.ckpt").exists()
    assert TrainedModel.load(Path("killed/last.ckpt")).cameras == ["C1", "C2", "C3", "C4"]
    assert "resuming" in mvdet(*arguments, "out=killed", "resume=true")
    mvdet(*arguments, "out=whole")
    resumed, whole = (torch.load(f"{out}/model.ckpt") for out in ("killed", "whole"))
    torch.testing.assert_close(resumed["weights"], whole["weights"], atol=1e-4, rtol=0)
    assert resumed["threshold"] == whole["threshold"]


def test_init_starts_from_a_checkpoint(site, checkpoint):
    arguments = (
        "experiment=scene",
        f"data.path={site.path}",
        f"init={checkpoint}",
        "model.person_height=44",
    )
    mvdet(
        "train",
        *arguments,
        "trainer.epochs=1",
        "trainer.steps_per_epoch=1",
        "trainer.lr=1e-6",
        "out=out",
    )
    assert metrics("out")["moda"] > 75
    assert "model=fast" in refused("train", *arguments[:3], "model=deepmcd")


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("0,1,1\n", "too few"),
        ("0,1000,1000\n1,2000,2000\n", "metres"),
        ("".join(f"{n},,\n" for n in range(90)), "nobody"),
    ],
)
def test_useless_labels_are_refused(labels, cause, site):
    Path("labels.csv").write_text("frame,x,y\n" + labels)
    assert cause in refused(
        "train", *QUICK, f"data.path={save_scene(site.content() | {'labels': 'labels.csv'})}"
    )


def examples(counts, views=3):
    kind = np.repeat(list(Kind), counts)
    boxes = np.tile([20.0, 10, 40, 60], (len(kind), views, 1))
    frames = np.arange(len(kind))[:, None].repeat(views, 1)
    return Examples(
        lambda view, frame: np.full((80, 80, 3), frame % 256, np.uint8), frames, boxes, kind
    )


def task(source, *arguments):
    config = defaults("train", "model.crop.size=32", "model.depth=11", *arguments)
    recipe = Recipe.parse({key: config[key] for key in Recipe.model_fields})
    network = Network(recipe.model, 3)
    network.sampler.requires_grad_(not recipe.trainer.freeze)
    model = TrainedModel(network, cameras=list("abc"))
    return ExampleTask(
        model, (source, source[:0]), recipe.trainer, recipe.sampling, torch.device("cpu"), 0
    )


@pytest.mark.parametrize(
    ("ratio", "expected"), [(0.5, [32, 32, 0]), (0.33, [21, 21, 22]), (0.25, [16, 16, 32])]
)
def test_batches_hold_the_ratio_and_draw_without_replacement(ratio, expected):
    sparse = task(
        examples([40, 200, 100, 100]), f"sampling.positive_ratio={ratio}", "trainer.freeze=false"
    )
    batches = [sparse.draw(step) for step in range(6)]
    assert all(
        np.bincount(np.minimum(batch.kind, 2), minlength=3).tolist() == expected
        for batch in batches
    )
    negatives = np.concatenate([batch.frames[~batch.positive, 0] for batch in batches])
    assert len(set(negatives)) == len(negatives)


def test_a_frozen_psi_embeds_each_crop_once(monkeypatch):
    cut, cuts = patches._cut, []
    monkeypatch.setattr(patches, "_cut", lambda *args: cuts.append(1) or cut(*args))
    source = examples([10, 10, 5, 5])
    sparse = task(source.joined([source]))
    batches = [sparse.batch(step, False) for step in range(20)]
    assert len(cuts) == 30 * 3
    assert batches[0].inputs.shape[:2] == (64, 3)


@pytest.mark.parametrize("shape", ["square", "warp"])
def test_a_patch_gives_the_embedding_that_the_whole_picture_gives(shape, site):
    config = defaults("train", "model.crop.size=48", "model.depth=11", f"model.crop.shape={shape}")
    network = Network(ModelSpec.parse(config["model"]), 1).eval()
    image, boxes = site.images(0)[0], np.array([[[130.0, 60, 165, 170]]])
    one = Examples(lambda *_: image, np.zeros((1, 1), int), boxes, np.zeros(1))
    whole = (
        torch.from_numpy(image)[None],
        patches.Queries.of(patches.Cylinders.from_boxes(boxes), np.zeros(1)),
    )
    a, b = (
        network.sampler(*given).flatten()
        for given in (patches.make_inputs(one, network.spec), whole)
    )
    assert torch.cosine_similarity(a - a.mean(), b - b.mean(), dim=0) > 0.999


def test_mined_cells_join_the_hard_negatives():
    sparse = task(examples([10, 40, 0, 0]), "sampling.mined_frames=3")
    model = TrainedModel(Network(sparse.spec, 3), cameras=list("abc"))
    mistakes = sparse.mine(model, torch.device("cpu"), 0)
    sparse.learn_from(mistakes)
    assert len(mistakes) == 3 and np.isin(sparse.draw(0).frames[-22:, 0], mistakes).all()


def test_hard_negatives_from_boxes():
    people, rng = examples([50, 0, 0, 0]), np.random.default_rng(0)
    moved = (shifted(people, 200, rng).boxes != people.boxes[0]).any(axis=-1).sum(axis=1)
    assert set(moved) == {1, 2}
    assert all(len(set(frames)) > 1 for frames in mixed(people, 200, rng).frames)


def test_input_dropout_has_seven_masks_of_noise_within_the_box():
    rng, shapes = np.random.default_rng(0), []
    for _ in range(280):
        image = np.zeros((60, 40, 3), np.uint8)
        drop_input(rng, image, np.array([10, 10, 30, 50]), (0.25, 0.45))
        hit = image.any(axis=-1)
        assert hit.sum() == hit[10:50, 10:30].sum() and (not hit.any() or image[hit].std() > 50)
        shapes.append((tuple(hit[[10, 10, 49, 49], [10, 29, 10, 29]]), hit.sum()))
    corners = [corner for corner, _ in shapes]
    assert len(set(corners)) == 7 and 20 < corners.count((False,) * 4) < 60
    assert len(set(shapes)) > 30


def test_the_defaults_are_the_papers():
    config = defaults("train")
    mono, model = config["mono"], config["model"]
    assert [mono["trainer"][key] for key in ("optimizer", "lr", "momentum", "batch_size")] == [
        "sgd",
        0.005,
        0.9,
        64,
    ]
    assert (mono["sampling"]["positive_ratio"], mono["sampling"]["input_dropout"]) == (0.33, True)
    assert (model["backbone"], model["hidden"], config["trainer"]["freeze"]) == (
        "googlenet",
        [1024, 512],
        True,
    )
    assert monocular.monocular_spec(ModelSpec.parse(model)).crop.output == (224, 224)
    assert set(multiview._HARD_KINDS[config["sampling"]["hard_negatives"]]) == {
        Kind.SHIFTED,
        Kind.MIXED,
    }


def test_off_a_terminal_a_training_writes_a_line_for_each_epoch(site, checkpoint, capsys):
    said = mvdet(
        *("train", "experiment=scene", f"data.path={site.path}", f"init={checkpoint}"),
        *("trainer.epochs=2", "trainer.steps_per_epoch=2", "trainer.validation_frames=1"),
        *("model.person_height=44", "test_frames=1"),
    )
    assert re.findall(r"epoch (\d) of 2: .*val/moda", said) == ["1", "2"]
    assert "\r" not in said + capsys.readouterr().out
