import shutil
from pathlib import Path

import pytest
from helpers import mvdet, rows, save_scene, write_box_files

from mvdet import Failure, Scene, detect
from mvdet.footage.folder import ImageFolder
from mvdet.pipeline.shards import in_turn

SHAPES = {
    "zones": {"left": [[0, 0], [3, 0], [3, 5], [0, 5]]},
    "lines": {"middle": [[3, 0], [3, 5]]},
}


@pytest.fixture
def scene(site):
    """C2 freezes from the first of three shards into the second, and C3 lacks some frames."""
    content = site.content() | SHAPES | {"fps": 4}
    for camera in content["cameras"][1:3]:
        camera["frames"] = str(Path(shutil.copytree(camera["frames"], camera["name"])).resolve())
    for frame in range(3, 30):
        shutil.copy("C2/000002.jpg", f"C2/{frame:06d}.jpg")
    for frame in (39, 40):
        Path(f"C3/{frame:06d}.jpg").unlink()
    return save_scene(content)


def results(out):
    """Every file but the run's own settings and records."""
    paths = [path for path in Path(out).rglob("[!.]*") if path.is_file() and path.suffix != ".yaml"]
    return {path.relative_to(out): path.read_bytes() for path in paths}


def same_with_shards(scene, method, *launcher):
    line = "detect", f"data.path={scene}", *method, "track=true", "report=false"
    mvdet(*line, "out=one")
    mvdet(*line, "shards=3", *launcher, "out=three")
    assert results("three") == results("one") and not Path("three/shards").exists()
    assert rows("one/frames.csv")[20]["faults"] == "C2: frozen"
    assert rows("one/crossings.csv") and rows("one/dwell.csv")


def test_a_model_through_joblib_gives_the_files_of_one_run(scene, checkpoint):
    method = f"checkpoint={checkpoint}", "stop=60", "occupancy=true", "mot=true"
    same_with_shards(scene, method, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2")


def test_fusion_through_submitit_gives_the_files_of_one_run(scene, world):
    boxes = write_box_files(world, Path("boxes"), range(60))
    method = "method=fusion", f"detector.files={boxes}", "stop=60"
    same_with_shards(scene, method, "hydra/launcher=submitit_local")


def test_the_refiner_and_the_video_get_their_pictures(scene, checkpoint):
    settings = {"checkpoint": checkpoint, "track": True, "report": False, "stop": 16, "video": True}
    settings |= {"refine": "semantic", "refine.masks": "background"}
    for out, shards in (("one", None), ("two", 2)):
        detect(Scene.load(scene), **settings, shards=shards, out=out)
    assert results("two") == results("one")


def test_a_failed_shard_runs_again_alone_and_joining_decodes_nothing(site, checkpoint, monkeypatch):
    scene = Scene.load(site.path)
    settings = {"checkpoint": checkpoint, "track": True, "report": False, "stop": 30}
    detect(scene, **settings, out="one")

    def lose_the_second(jobs, folder):
        in_turn(jobs[::2], folder)
        raise MemoryError

    with pytest.raises(Failure, match=r"1 of 3 shards .* 10 to 19: MemoryError"):
        detect(scene, **settings, shards=3, out="three", launch=lose_the_second)

    def the_last_to_decode(jobs, folder):
        (job,) = jobs
        job()
        monkeypatch.setattr(ImageFolder, "read", None)

    detect(scene, **settings, shards=3, out="three", resume=True, launch=the_last_to_decode)
    assert results("three") == results("one")
