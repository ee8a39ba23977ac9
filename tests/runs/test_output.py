"""A run replaces only what an earlier run wrote, and only once its own results are whole."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import metrics, mvdet, refused, rows, save_scene, write_box_files

from mvdet.formats.positions import read_positions
from mvdet.formats.video_writer import video_writer
from mvdet.runs.output import Output
from mvdet.training import multiview


def snapshot(folder="out"):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


@pytest.fixture
def detect(site, checkpoint):
    return "detect", f"checkpoint={checkpoint}", "start=97", "report=false", "out=out"


@pytest.fixture
def scene(site):
    return f"data.path={site.path}"


def test_nothing_is_overwritten_unasked():
    Path("a.csv").write_text("frame,x,y\n0,1,1\n")
    arguments = "evaluate", "detections=a.csv", "labels=a.csv", "report=false"
    for _ in range(3):
        mvdet(*arguments)
    assert len(list(Path("outputs").glob("*/metrics.json"))) == 3
    mvdet(*arguments, "out=.")
    assert "overwrite=true" in refused(*arguments, "out=.")
    refused("evaluate", "detections=lost.csv", "labels=a.csv", "out=.", "overwrite=true")
    assert metrics(".")["moda"] == 100
    mvdet(*arguments, "out=.", "overwrite=true")
    assert {path.name for path in Path().glob("[!.]*")} == {
        *("a.csv", "outputs", "metrics.json", "errors.csv", "evaluate.yaml")
    }


def test_overwrite_never_deletes_an_input(scene, checkpoint):
    Path("model.ckpt").write_bytes(checkpoint.read_bytes())
    arguments = "experiment=scene", scene, "init=model.ckpt", "out=.", "overwrite=true"
    assert "would delete init=" in refused("train", *arguments)
    Path("mono").mkdir()
    assert "not from an earlier train" in refused("train", *arguments)


def test_footage_that_is_named_like_a_result_stays(detect, site):
    Path("out").mkdir()
    with video_writer(Path("out/video.mp4")) as write:
        for frame in range(100):
            write(site.images(frame)[0], frame / 2)
    content, footage = site.content(), Path("out/video.mp4").read_bytes()
    content["cameras"][0]["frames"] = "video.mp4"
    arguments = *detect, f"data.path={save_scene(content, 'out/scene.yaml')}", "overwrite=true"
    for _ in range(2):
        mvdet(*arguments)
        assert "video.mp4 is not from an earlier" in refused(*arguments, "video=true")
    assert Path("out/video.mp4").read_bytes() == footage


def test_an_earlier_result_that_is_now_an_input_stays(detect, scene, site):
    mvdet(*detect, scene)
    before, labelled = snapshot(), save_scene(site.content() | {"labels": "out/detections.csv"})
    assert "which it reads" in refused(*detect, f"data.path={labelled}", "overwrite=true")
    assert snapshot() == before


def test_a_result_that_was_edited_stays(detect, scene):
    mvdet(*detect, scene, "occupancy=true")
    Path("out/occupancy/notes.txt").write_text("mine")
    mvdet(*detect, scene, "overwrite=true")
    assert Path("out/occupancy/notes.txt").exists()
    with Path("out/detections.csv").open("a") as file:
        file.write("99,1,1,1,49.5\n")
    assert "detections.csv has been changed" in refused(*detect, scene, "overwrite=true")


def test_results_with_no_record_are_set_aside(detect, scene):
    mvdet(*detect, scene, "video=true")
    Path("out/.detect.run").unlink()
    before = Path("out/detections.csv").read_bytes()
    assert "out/replaced" in mvdet(*detect, scene, "stop=98", "overwrite=true")
    assert Path("out/replaced/detections.csv").read_bytes() == before
    assert len(rows("out/frames.csv")) == 1 and not Path("out/video.mp4").exists()


def test_old_results_stay_until_the_new_are_whole(scene, trained, monkeypatch):
    shutil.copytree(trained, "out")
    before, train = snapshot(), ("train", "experiment=scene", scene, "out=out", "overwrite=true")
    assert "typo.pt" in refused(*train, "weights=typo.pt")
    assert "typo.pt" in refused("adapt", *train[2:], "weights=typo.pt")

    def stopped(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(multiview, "fit", stopped)
    mvdet(*train, code=130)
    assert snapshot() == before


def test_check_keeps_its_pictures_when_the_scene_is_mistyped(scene):
    mvdet("check", scene, "people=false", "out=out")
    before = snapshot()
    assert "typo" in refused("check", "data.path=typo", "out=out", "overwrite=true")
    assert snapshot() == before


def test_a_slurm_variable_makes_no_difference_to_one_process(detect, scene, monkeypatch):
    mvdet(*detect, scene)
    monkeypatch.setenv("SLURM_PROCID", "1")
    assert "exists already" in refused(*detect, scene)
    mvdet(*detect, scene, "overwrite=true")
    assert len(rows("out/frames.csv")) == 3


def test_one_run_holds_a_folder(detect, scene):
    mvdet(*detect, scene, "stop=98")
    with Output("other", {"out": "out", "overwrite": False}, []):
        for flag in ("resume=true", "overwrite=true"):
            assert "another run is writing" in refused(*detect, scene, flag)


@pytest.fixture
def adapt(world, scene, checkpoint):
    return (
        *("adapt", scene, f"detector.files={write_box_files(world, Path('boxes'), range(80))}"),
        *("frames=12", "model.person_height=44", "out=out"),
        *("trainer.epochs=1", "trainer.steps_per_epoch=1", "trainer.lr=1e-6"),
    )


def test_corrected_labels_are_kept_and_used(adapt, checkpoint):
    mvdet(*adapt, f"init={checkpoint}")
    lines = Path("out/model_labels.csv").read_text().splitlines(keepends=True)
    corrected = "".join(line for line in lines if not line.startswith("0,"))
    Path("out/model_labels.csv").write_text(corrected)
    assert "starts again" in mvdet(*adapt, f"init={checkpoint}", "resume=true")
    assert (
        metrics("out")["labelled_frames"] == len(read_positions(Path("out/model_labels.csv"))) == 11
    )
    assert "model_labels.csv has been changed" in refused(*adapt, "overwrite=true")
    assert Path("out/model_labels.csv").read_text() == corrected


def test_an_adapt_that_learns_nothing_fails(adapt):
    assert "has not learnt this site" in mvdet(*adapt, "weights=random", code=1)
    assert json.loads(Path("out/metrics.json").read_text())["agreement_moda"] <= 0
