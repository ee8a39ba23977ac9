"""The two stages, on rendered miniatures in the official layouts."""

import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, in_subprocess, metrics, mvdet, refused, rows

from mvdet import Detector, load_dataset
from mvdet.formats.images import write_image
from mvdet.models.samplers import CropSampler
from mvdet.training.deepmcd.miniatures import write_miniatures
from mvdet.training.deepmcd.window_task import WindowTask

TINY = (
    *("weights=random", "model.crop.size=32", "model.hidden=[16]", "model.depth=11"),
    *(
        "trainer.epochs=1",
        "trainer.steps_per_epoch=2",
        "trainer.validation_frames=1",
        "test_frames=1",
    ),
    *("mono.trainer.epochs=1", "mono.trainer.steps_per_epoch=2", "mono.test_images=1"),
    "mono.sampling.mined_frames=1",
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("deepmcd")
    in_subprocess(
        "experiment=deepmcd_demo", f"out={out}", start=[sys.executable, ROOT / "train.py"]
    )
    return out


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    root = tmp_path_factory.mktemp("small")
    write_miniatures(root, clips=1, frames=30, labelled=2)
    return f"data.path={root}/epfl_rlc", f"mono.data.path={root}/caltech"


def psi(path):
    return {key: value for key, value in torch.load(path)["weights"].items() if "trunk" in key}


def test_both_stages_learn(run):
    arguments = (
        f"checkpoint={run}/model.ckpt",
        "data=epfl_rlc",
        f"data.path={run}/miniatures/epfl_rlc",
    )
    in_subprocess(
        *arguments, "occupancy=true", "out=out", start=[sys.executable, ROOT / "evaluate.py"]
    )
    figures = metrics("out")
    assert figures["accuracy_easy"] >= 95 and figures["accuracy"] >= 95 and figures["moda"] >= 70
    assert figures["moda"] == metrics(run)["moda"] and metrics(run)["miss_rate"] < 60
    assert np.load(next(Path("out/occupancy").glob("*.npy"))).shape == (55, 45)


def test_the_scout_finds_the_same_people_with_a_fifth_of_the_crops(run, monkeypatch):
    scene = load_dataset("epfl_rlc", run / "miniatures/epfl_rlc")
    images = next(scene.footage.shots([max(scene.labels)])).images
    crops = []
    sample = CropSampler.sample

    def counted(self, encoded, plan):
        crops[-1] += len(plan[0])
        return sample(self, encoded, plan)

    monkeypatch.setattr(CropSampler, "sample", counted)
    found = []
    for every_cell in (True, False):
        crops.append(0)
        detector = Detector.load(run / "model.ckpt", scene, every_cell=every_cell)
        found.append(detector(images).detections.xy)
    assert len(found[0]) >= 3 and crops[1] < crops[0] / 5
    np.testing.assert_allclose(found[1], found[0], atol=0.3)
    assert (detector([*images[:2], None]).occupancy > 0).mean() > 0.5


def test_a_stopped_monocular_stage_resumes_with_what_it_had_mined(small, monkeypatch):
    arguments = "train", *TINY, small[1], "stage=mono", "mono.trainer.epochs=2"
    mvdet(*arguments, "out=whole")
    with monkeypatch.context() as patch:
        batch = WindowTask.batch

        def stopped(self, step, *rest):
            if step == 2:
                raise KeyboardInterrupt
            return batch(self, step, *rest)

        patch.setattr(WindowTask, "batch", stopped)
        mvdet(*arguments, "out=stopped", code=130)
    last = torch.load("stopped/last.ckpt")
    assert len(last["mistakes"][0]) > 0
    with monkeypatch.context() as patch:  # As 0.1.0 wrote it.
        weights = {k: v for k, v in last["weights"].items() if not k.startswith("mover.")}
        patch.setattr("mvdet.training.fit.read_checkpoint", lambda _: last | {"weights": weights})
        assert "Start a new run" in refused(*arguments, "out=stopped", "resume=true")
    mvdet(*arguments, "out=stopped", "resume=true")
    torch.testing.assert_close(psi("stopped/model.ckpt"), psi("whole/model.ckpt"))


@pytest.mark.parametrize("freeze", [True, False])
def test_psi_starts_from_the_monocular_weights_and_changes_only_when_unfrozen(freeze, run, small):
    mvdet(
        "train", *TINY, *small, f"init={run}/mono/model.ckpt", f"trainer.freeze={freeze}", "out=out"
    )
    before, after = psi(run / "mono/model.ckpt"), psi("out/model.ckpt")
    assert all(torch.equal(before[key], value) for key, value in after.items()) == freeze
    first = "sampler.trunk.layers.conv1.conv.weight"
    torch.testing.assert_close(before[first], after[first], atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "arguments",
    [
        ["trainer.optimizer=adadelta", "trainer.lr=null", "trainer.penalty=l1", "data.views=[2,0]"],
        ["trainer.optimizer=rmsprop", "trainer.penalty=l2", "model.crop.shape=warp"],
        ["model.head=forest", "model.trees=3", "sampling.hard_from=boxes"],
        ["model.head=tree", "model.nms.view=cam2"],
    ],
)
def test_multiview_choices_train_and_load(arguments, small):
    mvdet("train", *TINY, *small, "stage=multiview", *arguments, "out=out")
    views = [argument for argument in arguments if "views" in argument]
    mvdet(
        "evaluate",
        "checkpoint=out/model.ckpt",
        "data=epfl_rlc",
        small[0],
        *views,
        "report=false",
        "step=9",
        "out=again",
    )
    assert metrics("again")["auc"] == pytest.approx(metrics("out")["auc"])


def test_the_fast_model_runs_the_same_two_stages(small):
    mvdet("train", "model=fast", *TINY[:1], *TINY[4:], *small, "out=out")
    assert {"miss_rate", "accuracy", "moda"} <= metrics("out").keys()


def test_the_flags_of_epfl_rlc_are_a_monocular_set(small):
    mvdet("train", *TINY, "stage=mono", "mono.data=epfl_rlc", f"mono.{small[0]}", "out=flags")
    assert "mono_auc" in metrics("flags")


def test_proposals_are_ranked_by_a_trained_network_and_not_by_a_random_one(run, world):
    """Four in five of the proposals are beside a person."""
    labels = []
    proposals = []
    for frame in range(1, 11):
        picture = world.render(0, 9 * frame)
        write_image(Path(f"mot/img1/{frame:06d}.jpg"), picture.image)
        for box, shown in zip(picture.boxes, picture.shown, strict=True):
            left, top, width, height = *box[:2], *(box[2:] - box[:2])
            if shown > 0:
                labels.append(f"{frame},1,{left},{top},{width},{height},1,1,{shown}\n")
                beside = left + width * np.array([-3, -0.7, 0, 0.7, 3])
                proposals += [f"{frame},-1,{x},{top},{width},{height},1\n" for x in beside]
    for name, lines in (("gt", labels), ("det", proposals)):
        Path("mot", name).mkdir()
        Path("mot", name, f"{name}.txt").write_text("".join(lines))
    backbone = "model.backbone=alexnet", "model.depth=13", "model.crop.size=128"
    source = "mono.data=mot", "mono.data.path=mot", "mono.data.proposals=det"
    mvdet("train", *TINY, *backbone, "stage=mono", *source, "mono.test_images=2", "out=random")
    scoring = "evaluate", "data=mot", "data.path=mot", "data.test_share=1"
    for name, folder in (("random", "random"), ("trained", run / "mono")):
        mvdet(*scoring, "data.proposals=det", f"checkpoint={folder}/model.ckpt", f"out={name}-out")
    assert metrics("trained-out")["miss_rate"] < 30 and metrics("random-out")["miss_rate"] > 70
    assert "add data.proposals=" in refused(*scoring, "checkpoint=random/model.ckpt")
    assert "several cameras" in refused(*scoring, f"checkpoint={run}/model.ckpt")


@pytest.mark.parametrize(
    "launcher",
    [[], ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], ["hydra/launcher=submitit_local"]],
)
def test_a_sweep_trains_the_monocular_stage_once(launcher, small):
    run = in_subprocess if launcher else mvdet
    run("train", "-m", *TINY, *small, "sampling.positive_ratio=0.5,0.25", *launcher, "out=a, é")
    table = rows("a, é/sweep.csv")
    assert [row["sampling.positive_ratio"] for row in table] == ["0.5", "0.25"]
    assert table[0]["examples_shifted"] == "0" and int(table[1]["examples_shifted"]) > 0
    assert len(list(Path("a, é").glob("**/mono*/model.ckpt"))) == 1


def test_two_processes_count_each_frame_once_and_score_as_one_does(site, small):
    arguments = (
        "experiment=scene",
        f"data.path={site.path}",
        "model.person_height=32",
        "trainer.accelerator=cpu",
    )
    schedule = "trainer.epochs=1", "trainer.steps_per_epoch=120", "trainer.validation=0.0625"
    in_subprocess("train", *arguments, *schedule, "trainer.devices=2", "out=ddp")
    single = "evaluate", "checkpoint=ddp/model.ckpt", "report=false", "device=cpu"
    mvdet(*single, f"data.path={site.path}", "out=single")
    assert metrics("ddp")["moda"] == metrics("single")["moda"] > 0
    assert metrics("ddp")["val_frames"] == 5  # An odd number, which padding would make 6.

    devices = (
        "trainer.devices=2",
        "mono.trainer.devices=2",
        "trainer.accelerator=cpu",
        "mono.trainer.accelerator=cpu",
    )
    in_subprocess("train", *TINY, *small, *devices)
    assert (
        len(list(Path("outputs").glob("*/model.ckpt"))) == len(list(Path("outputs").iterdir())) == 1
    )


@pytest.mark.parametrize(
    ("study", "column", "expected"),
    [("views", "count", list("1112223")), ("nms", "overlap", [f"0.{n}" for n in range(1, 10)])],
)
def test_studies(study, column, expected, run, small):
    mvdet(
        "study",
        f"study={study}",
        f"checkpoint={run}/model.ckpt",
        "data=epfl_rlc",
        small[0],
        "score_seen=true",  # The small set is the start of the large one.
        "test_frames=1",
        "out=out",
    )
    assert [row[column] for row in rows(f"out/{study}.csv")] == expected
    assert Path(f"out/{study}.png").stat().st_size > 5000


def test_tree_features_are_counted_per_view(run, small):
    mvdet(
        "study", "study=tree", f"checkpoint={run}/model.ckpt", "data=epfl_rlc", small[0], "out=out"
    )
    row = rows("out/tree.csv")[-1]
    assert sum(int(row[f"cam{n}"]) for n in range(3)) == int(row["top_nodes"]) > 0


def test_folds_give_mean_and_deviation(site, checkpoint):
    quick = (
        "model=fast",
        "trainer.epochs=1",
        "trainer.steps_per_epoch=2",
        "test_frames=3",
        "folds=2",
    )
    mvdet(
        "study",
        "study=folds",
        f"checkpoint={checkpoint}",
        f"data.path={site.path}",
        *quick,
        "out=out",
    )
    moda = {row["model"]: float(row["moda"]) for row in rows("out/folds.csv")}
    assert moda["fine-tuned, mean"] == pytest.approx(
        (moda["fold 1"] + moda["fold 2"]) / 2, abs=1e-3
    )
    assert moda["not fine-tuned"] > 70 and "fine-tuned, deviation" in moda


def test_ten_times_the_frames_take_no_more_memory(small):
    source, peaks = Path(small[1].partition("=")[2]), []
    for clips in (1, 1, 10):
        root = Path(f"caltech{len(peaks)}")
        for folder, suffix in (("videos", "seq"), ("annotations", "vbb")):
            (root / folder / "set00").mkdir(parents=True)
            for clip in range(clips):
                (root / folder / f"set00/V{clip:03d}.{suffix}").symlink_to(
                    source / folder / f"set00/V000.{suffix}"
                )
        tracemalloc.start()
        mvdet(
            "train",
            *TINY,
            "stage=mono",
            f"mono.data.path={root}",
            "mono.data.step=1",
            "mono.trainer.batch_size=8",
            "mono.trainer.validation=0.01",
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 30e6  # Keeping the pictures would take 500 MB more.
