"""However a run ends, its files are whole, and it resumes to those of an unbroken run."""

import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import COMMAND, mvdet, refused, rows, save_scene

from mvdet.formats.positions import read_positions

TABLES = "detections", "boxes", "frames", "outages", "counts", "dwell", "crossings"


@pytest.fixture
def content(site):
    content = site.content() | {
        "start_time": "2026-03-01T23:59:30+01:00",
        "zones": {"left": [[0, 0], [3, 0], [3, 5], [0, 5]]},
        "lines": {"middle": [[3, 0], [3, 5]]},
    }
    content["cameras"][3]["frames"] = str(shutil.copytree(site.folder / "C4", "C4"))
    for frame in (52, 53, 70):
        Path(f"C4/{frame:06}.jpg").unlink()
    return content


@pytest.fixture
def detect(content, checkpoint):
    scene = f"data.path={save_scene(content)}"
    return "detect", f"checkpoint={checkpoint}", scene, "track=true", "start=40"


def assert_as_unbroken(*detect):
    mvdet(*detect, "video=false", "report=false", "out=whole")
    for name in TABLES:
        assert Path(f"run/{name}.csv").read_text() == Path(f"whole/{name}.csv").read_text()


def frames_drawn():
    total = 0
    for path in Path("run").glob("*.mp4"):
        with av.open(str(path)) as video:
            total += sum(1 for _ in video.decode(video=0))
    return total


@pytest.mark.parametrize("more", [[], ["refine=semantic", "refine.masks=background"]])
def test_a_run_in_pieces_has_the_files_of_an_unbroken_one(detect, more):
    for piece in (["stop=53"], *([f"stop={n}", "resume=true"] for n in (61, 68, 100))):
        mvdet(*detect, *more, *piece, "report=false", "out=run")
    assert_as_unbroken(*detect, *more)
    assert rows("run/frames.csv")[20]["datetime"] == "2026-03-02T00:00:00.000+01:00"
    assert [(row["frame"], row["state"]) for row in rows("run/outages.csv")][:2] == [
        ("52", "down"),
        ("54", "up"),
    ]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_ended_leaves_a_video_that_plays(ending, detect):
    with subprocess.Popen([*COMMAND, *detect, "video=true", "out=run"]) as run:
        while not (Path("run/frames.csv").exists() and len(rows("run/frames.csv")) > 8):
            assert run.poll() is None
            time.sleep(0.005)
        run.send_signal(ending)
    done = len(rows("run/frames.csv"))
    if ending == signal.SIGTERM:
        assert (run.returncode, frames_drawn(), len(rows("run/counts.csv"))) == (130, done, done)
        assert Path("run/report.html").exists()
    assert done - 2 <= frames_drawn() < 60
    mvdet(*detect, "video=true", "out=run", "resume=true")
    assert frames_drawn() == 60 and Path("run/report.html").read_text().count("<video") == 2
    assert_as_unbroken(*detect)


@pytest.mark.parametrize(
    ("limit", "video", "full"), [(9000, False, "boxes.csv"), (300_000, True, "video.mp4")]
)
def test_a_full_disk_leaves_whole_files_and_the_run_resumes(limit, video, full, detect):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    arguments = *detect, f"video={video}", "report=false", "out=run"
    done = subprocess.run(
        [*COMMAND, *arguments], preexec_fn=small_disk, capture_output=True, text=True
    )
    assert done.returncode == 2 and full in done.stderr and "Traceback" not in done.stderr
    assert 0 < len(rows("run/frames.csv")) < 60 and bool(frames_drawn()) == video
    assert all(row["score"] for row in rows("run/boxes.csv"))
    with Path("run/detections.csv").open("a") as file:
        file.write("9")  # As a power cut might leave it.
    assert "step=1" in refused(*arguments, "resume=true", "step=2")
    mvdet(*arguments, "resume=true")
    assert frames_drawn() == 60 * video
    assert_as_unbroken(*detect)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda scene: scene.update(fps=4), "clock"),
        (lambda scene: scene["cameras"][1].update(offset=0.5), "clock"),
        (lambda scene: scene["area"].update(x=[0, 5]), "area"),
        (lambda scene: scene["cameras"][1]["calibration"]["t"].__setitem__(0, 0.2), "cameras"),
        (lambda scene: scene["cameras"][0].update(frames="C4"), "footage"),
        (lambda scene: scene["zones"].clear(), "zones"),
    ],
)
def test_a_changed_scene_is_not_resumed(edit, cause, content, detect):
    mvdet(*detect, "stop=42", "report=false", "out=run")
    edit(content)
    save_scene(content)
    assert f"scene's {cause}" in refused(*detect, "report=false", "out=run", "resume=true")
    assert len(rows("run/frames.csv")) == 2


def test_the_released_files_open_and_resume(data, monkeypatch):
    released, here = data.resolve().parent / "released", Path.cwd()
    if not released.is_dir():
        pytest.skip("there is no released/ beside the test data")
    shutil.copytree(released / "run", "run", copy_function=shutil.copyfile)
    Path("run").chmod(0o755)
    monkeypatch.chdir(released)
    detect = (
        *("detect", "checkpoint=terrace.ckpt", "data.path=scene.yaml", "track=true"),
        *("report=false", "precision=fp32", "start=3000", "stop=3700"),
    )
    mvdet(*detect, f"out={here}/whole")
    mvdet(*detect, f"out={here}/run", "resume=true")
    paths = released / "run", here / "run", here / "whole"
    stored, resumed, whole = (read_positions(path / "detections.csv") for path in paths)
    assert resumed.keys() == whole.keys() > stored.keys()
    for frame, people in resumed.items():
        np.testing.assert_allclose(people.xy, whole[frame].xy, atol=0.02)
        assert people.ids.tolist() == whole[frame].ids.tolist()
    for name in ("detections.csv", "boxes.csv", "frames.csv"):
        assert (here / "run" / name).read_text().startswith((released / "run" / name).read_text())
