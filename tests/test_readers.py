"""With the real calibrations, the real labels' positions land on the real labels' boxes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mvdet.datasets import epfl_rlc, multiviewx, pets, terrace, wildtrack
from mvdet.formats.boxes import read_boxes
from mvdet.formats.images import write_image
from mvdet.formats.video import video_writer
from mvdet.geometry.polygons import box_iou


def overlap(ours, theirs):
    pairs = zip(ours.reshape(-1, 1, 4), theirs.reshape(-1, 1, 4), strict=True)
    values = np.array([box_iou(a, b)[0, 0] for a, b in pairs])
    assert np.isfinite(values).sum() >= 20
    return np.nanmedian(values)


def label_overlap(scene):
    frames = list(scene.labels.values())[::20]
    xy, boxes = (
        np.concatenate([getattr(people, key) for people in frames]) for key in ("xy", "boxes")
    )
    return overlap(scene.rig.boxes(xy), scene.rig.clip(boxes))


def split(scene):
    test = [people for frame, people in scene.labels.items() if scene.is_test(frame)]
    return len(scene.labels) - len(test), len(test), sum(map(len, test))


def test_terrace(data):
    scene = terrace.read(data / "terrace")
    assert split(scene) == (293, 189, 1119)
    assert label_overlap(scene) > 0.7
    assert label_overlap(terrace.read(data / "terrace", [4, "c2"])) > 0.7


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
    assert label_overlap(scene) > 0.75


def test_multiviewx_with_its_negative_depth(data):
    assert label_overlap(multiviewx.read(data / "multiviewx")) > 0.7


def test_pets(data):
    scene = pets.read(data / "pets2009")
    assert (len(scene.labels), sum(map(len, scene.labels.values()))) == (795, 4650)
    assert scene.rig.names == ["View_001", "View_006"]
    ours, first = scene.rig.boxes(scene.labels[100].xy), scene.boxes["View_001"]
    frames = range(15, 795, 40)
    assert (
        overlap(
            *map(
                np.vstack,
                zip(
                    *((scene.rig.boxes(scene.labels[n].xy)[:, 0], first[n].xyxy) for n in frames),
                    strict=True,
                ),
            )
        )
        > 0.7
    )
    # The other view has labels of its own, and a calibration that agrees only roughly.
    sixth = read_boxes(data / "pets2009/annotations/per_view/View_006.txt", truth=True)
    best = [
        np.nanmax(
            box_iou(sixth[n].xyxy, scene.rig.boxes(scene.labels[n].xy)[:, 1]), axis=1, initial=0
        )
        for n in frames
    ]
    assert np.median(np.concatenate(best)) > 0.4 and np.isfinite(ours[:, 0]).all()


def test_epfl_rlc(data):
    excerpt = data / "epfl_rlc/mv_examples_excerpt"
    for view in range(3):
        write_image(
            Path(f"r/frames/cam{view}/RLCAFTCONF-C{view}_100352.jpeg"),
            np.zeros((270, 480, 3), np.uint8),
        )
    Path("r/calibration").symlink_to(data / "epfl_rlc/calibration")
    Path("r/mv_examples").symlink_to(excerpt)
    scene = epfl_rlc.read("r")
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
    assert overlap(scene.rig.boxes(xy), scene.examples.boxes[: len(entries)]) > 0.75
