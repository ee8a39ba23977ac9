import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import mvdet, rows, save_scene, write_box_files

from mvdet import Pipeline, Scene, load_dataset
from mvdet.footage import Shot
from mvdet.footage.backdrop import Backdrop, glance
from mvdet.geometry.rig import Rig
from mvdet.pipeline.faults import FaultWatch

SPELL = range(20, 60)


@pytest.fixture(scope="module")
def scene(site):
    return Scene.load(site.path)


@pytest.fixture(scope="module")
def pictures(site):
    return [site.images(frame) for frame in range(80)]


def watched(scene, frames, backdrops=None):
    """The faults in each of these frames, which are half a second apart."""
    watch = FaultWatch(scene.site, backdrops or {})
    shots = [watch(Shot(number, number / 2, images)) for number, images in enumerate(frames)]
    for shot in shots:
        pairs = zip(scene.rig.names, shot.images, strict=True)
        assert {name for name, image in pairs if image is None} == set(shot.faults)
    return [shot.faults for shot in shots]


def turned(image, camera, degrees):
    change = camera.K @ camera.turned(degrees).R @ camera.R.T @ np.linalg.inv(camera.K)
    return cv2.warpPerspective(image, change, camera.size, borderMode=cv2.BORDER_REFLECT)


@pytest.mark.parametrize("case", ["frozen", "covered", "panned", "rolled", "swapped"])
def test_a_faulty_camera_is_left_out_and_taken_back(scene, pictures, case):
    rng = np.random.default_rng(0)
    frames = [list(images) for images in pictures]
    for images in frames[SPELL.start : SPELL.stop]:
        second = images[1]
        if case == "swapped":
            images[:2] = second, images[0]
        else:
            images[1] = {
                "frozen": pictures[SPELL.start][1],
                "covered": rng.integers(0, 30, second.shape, dtype=np.uint8),
                "panned": turned(second, scene.rig[1], [0, 5, 0]),
                "rolled": turned(second, scene.rig[1], [0, 0, 7]),
            }[case]
    fault = {"panned": "moved", "rolled": "moved"}.get(case, case)
    expected = dict.fromkeys(["C1", "C2"] if case == "swapped" else ["C2"], fault)
    faults = watched(scene, frames)
    noticed = SPELL.start + (20 if case == "covered" else 10)
    assert not any(faults[: SPELL.start]) and not any(faults[SPELL.stop :])
    assert all(found == expected for found in faults[noticed : SPELL.stop])


def test_a_quiet_scene_dusk_and_a_bus_are_no_faults(scene, pictures):
    rng = np.random.default_rng(0)

    def at_dusk(image, light):
        return (image * light + rng.normal(0, 6, image.shape)).clip(0, 255).astype(np.uint8)

    quiet = [pictures[10]] * 30
    dusk = [[at_dusk(i, 1 - n / 40) for i in images] for n, images in enumerate(pictures[:30])]
    lights_out = [[at_dusk(image, 0) for image in pictures[0]] for _ in range(20)]
    bus = [[np.full_like(images[0], 200), *images[1:]] for images in pictures[30:40]]
    frames = [*pictures[:10], *quiet, *dusk, *lights_out, *pictures[20:30], *bus, *pictures[40:50]]
    assert not any(watched(scene, frames))


def test_a_camera_that_is_covered_from_the_start_recovers(scene, pictures):
    covered = [[np.zeros_like(images[0]), *images[1:]] for images in pictures[:30]]
    faults = watched(scene, covered + pictures[30:40])
    assert faults[29] == {"C1": "covered"} and not faults[-1]


def test_a_backdrop_from_another_season_is_replaced(scene, pictures):
    noise = np.random.default_rng(0).integers(0, 255, (72, 96, 3), dtype=np.uint8)
    assert not any(watched(scene, pictures[:30], {"C1": Backdrop.of(glance(noise))}))


def test_a_checkpoint_knows_cameras_that_were_swapped_before_the_run(scene, pictures, checkpoint):
    from mvdet.models.trained import TrainedModel

    pipeline = Pipeline(scene, checkpoint=checkpoint)
    for number, (first, second, *others) in enumerate(pictures[:3]):
        frame = pipeline([second, first, *others], time=number)
    assert frame.faults == {"C1": "swapped", "C2": "swapped"}
    assert frame.cameras_up == (False, False, True, True)
    calibrated_anew = Rig([scene.rig[0].turned([0, 5, 0]), *scene.rig[1:]])
    assert set(TrainedModel.load(checkpoint).backdrops_for(calibrated_anew)) == {"C2", "C3", "C4"}


def test_faults_reach_the_log_the_tables_and_the_report_and_outlast_a_resume(world, site):
    content = site.content() | {"fps": 2}
    folder = Path(shutil.copytree(content["cameras"][1]["frames"], "frozen")).resolve()
    content["cameras"][1]["frames"] = str(folder)
    for frame in range(6, 20):
        shutil.copy(folder / "000005.jpg", folder / f"{frame:06d}.jpg")
    boxes = write_box_files(world, Path("boxes"), range(24))
    line = "detect", "method=fusion", f"data.path={save_scene(content)}", f"detector.files={boxes}"
    log = mvdet(*line, "stop=24", "out=whole")
    assert "camera 'C2' is frozen" in log and "camera 'C2' has recovered" in log
    frames = rows("whole/frames.csv")
    assert [(row["cameras"], row["faults"]) for row in frames[19:21]] == [
        ("3", "C2: frozen"),
        ("4", ""),
    ]
    assert [row["state"] for row in rows("whole/outages.csv")] == ["frozen", "up"]
    assert "<td>C2<td>frozen" in Path("whole/report.html").read_text()

    mvdet(*line, "stop=18", "out=parts", "report=false")
    mvdet(*line, "stop=24", "out=parts", "report=false", "resume=true")
    for name in ("frames.csv", "outages.csv", "detections.csv"):
        assert rows(f"parts/{name}") == rows(f"whole/{name}")
    mvdet(*line, "stop=24", "out=trusting", "report=false", "watch_cameras=false")
    assert not any(row["faults"] for row in rows("trusting/frames.csv"))


@pytest.mark.parametrize("name", ["terrace", "pets2009", "crossing"])
def test_real_footage_raises_no_alarm(data, name):
    kind = {"terrace": "terrace", "pets2009": "pets"}.get(name)
    scene = load_dataset(kind, data / name) if kind else Scene.load(data / name / "scene.yaml")
    watch = FaultWatch(scene.site, {})
    assert not any(watch(shot).faults for shot in scene.footage.shots(scene.footage.select()[:300]))


def test_shadows_that_all_cameras_share_are_no_swap_but_alike_views_can_be(data):
    scene = load_dataset("terrace", data / "terrace")
    frames = [shot.images for shot in scene.footage.shots(scene.footage.select(step=12))]
    views = zip(scene.rig.names, zip(*frames, strict=True), strict=True)
    backdrops = {name: Backdrop.mean(map(glance, images)) for name, images in views}
    rows_of, columns = np.indices(frames[0][0].shape[:2])
    light = np.where((columns + rows_of // 2) % 80 < 40, 0.4, 1)[..., None]
    shaded = [[(image * light).astype(np.uint8) for image in images] for images in frames]
    assert not any(watched(scene, shaded, backdrops))
    swapped = [[first, second, fourth, third] for first, second, third, fourth in frames]
    assert watched(scene, swapped, backdrops)[-1] == {"C3": "swapped", "C4": "swapped"}
