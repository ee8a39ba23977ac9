"""With the real calibrations, the real labels' positions land on the real labels' boxes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mvdet import load_dataset
from mvdet.datasets import epfl_rlc, multiviewx, terrace, wildtrack
from mvdet.formats.boxes import read_boxes
from mvdet.formats.images import write_image
from mvdet.formats.video_writer import video_writer


def foot_gap(ours, theirs):
    """The median distance between the boxes' foot points, as a share of the label's height."""
    gap = ours - theirs
    distances = np.hypot((gap[..., 0] + gap[..., 2]) / 2, gap[..., 3]) / (
        theirs[..., 3] - theirs[..., 1]
    )
    assert np.isfinite(distances).sum() >= 20
    return np.nanmedian(distances)


def label_gap(scene):
    frames = list(scene.labels.values())[::20]
    xy, boxes = (
        np.concatenate([getattr(people, key) for people in frames]) for key in ("xy", "boxes")
    )
    return foot_gap(scene.rig.boxes(xy), scene.rig.clip(boxes))


def split(scene):
    test = [people for frame, people in scene.labels.items() if scene.is_test(frame)]
    return len(scene.labels) - len(test), len(test), sum(map(len, test))


def test_terrace(data):
    scene = terrace.read(data / "terrace")
    assert split(scene) == (293, 189, 1119)
    assert label_gap(scene) < 0.06
    assert label_gap(terrace.read(data / "terrace", [4, "c2"])) < 0.06


def test_terrace_in_epfls_own_files(data):
    shutil.copytree(data / "terrace/calibrations", "own", copy_function=shutil.copyfile)
    Path("own").chmod(0o755)
    shutil.copyfile(data / "terrace/gt_terrace1.txt", "own/gt_terrace1.txt")
    for view in range(4):
        with video_writer(Path(f"own/terrace1-c{view}.avi")) as write:
            write(np.zeros((288, 360, 3), np.uint8), 0)
    own, extracted = terrace.read("own").labels, terrace.read(data / "terrace").labels
    shared = [frame for frame in own if frame in extracted]
    assert len(shared) > 180
    assert all(sorted(own[n].xy.tolist()) == sorted(extracted[n].xy.tolist()) for n in shared)


def test_wildtrack(data):
    for view in range(1, 8):
        write_image(
            Path(f"w/Image_subsets/C{view}/00001995.png"), np.zeros((1080, 1920, 3), np.uint8)
        )
    for name in ("calibrations", "annotations_positions"):
        Path("w", name).symlink_to(data / "wildtrack" / name)
    scene = wildtrack.read("w")
    assert split(scene) == (360, 40, 952)
    assert label_gap(scene) < 0.06


def test_multiviewx_with_its_negative_depth(data):
    assert label_gap(multiviewx.read(data / "multiviewx")) < 0.06


def test_pets(data):
    scene = load_dataset("pets", data / "pets2009")
    assert (len(scene.labels), sum(map(len, scene.labels.values()))) == (795, 4650)
    assert scene.rig.names == ["View_001", "View_006"]
    frames, first = range(15, 795, 10), scene.boxes["View_001"]
    xy = np.vstack([scene.labels[n].xy for n in frames])
    assert foot_gap(scene.rig.boxes(xy)[:, 0], np.vstack([first[n].xyxy for n in frames])) < 0.03
    # The other view has labels of its own, in its calibrated size,
    # and a calibration that agrees to about 0.3 m.
    sixth, gaps = read_boxes(data / "pets2009/annotations/per_view/View_006.txt", truth=True), []
    for n in frames:
        feet = np.column_stack([sixth[n].xyxy[:, ::2].mean(axis=1), sixth[n].xyxy[:, 3]])
        gaps += list(
            cdist(scene.rig[1].resized((720, 576)).to_floor(feet)[0], scene.labels[n].xy).min(
                axis=1
            )
        )
    assert np.median(gaps) < 0.4


def test_epfl_rlc(data):
    excerpt = data / "epfl_rlc/mv_examples_excerpt"
    for view in range(3):
        write_image(
            Path(f"r/frames/cam{view}/RLCAFTCONF-C{view}_100352.jpeg"),
            np.zeros((270, 480, 3), np.uint8),
        )
    Path("r/calibration").symlink_to(data / "epfl_rlc/calibration")
    Path("r/mv_examples").symlink_to(excerpt)
    scene = load_dataset("epfl_rlc", "r")
    assert scene.site.grid.shape == (55, 45) and scene.site.grid.cell == pytest.approx(
        0.194, abs=0.004
    )
    assert all(count > 0 for count in scene.examples.census().values())
    assert scene.examples.frames[scene.examples.kind == 3][0].tolist() == [104026, 103414, 101610]
    entries = [
        *json.loads((excerpt / "positive.json").read_text()),
        *json.loads((excerpt / "negative.json").read_text()),
    ]
    xy = scene.site.grid.centres[
        epfl_rlc.cell_of(np.array([entry["numPosition"] for entry in entries]))
    ]
    assert foot_gap(scene.rig.boxes(xy), scene.examples.boxes[: len(entries)]) < 0.06
