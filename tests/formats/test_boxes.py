"""Files of boxes, as detectors and labelling tools write them."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import mvdet, refused, write_box_files

from mvdet import InputError
from mvdet.datasets import caltech
from mvdet.detections import Boxes
from mvdet.evaluation.boxes import score_boxes
from mvdet.formats.boxes import read_boxes
from mvdet.training.deepmcd.miniatures import write_caltech

BOX = {"image_id": 0, "category_id": 1, "bbox": [10, 10, 40, 100]}


def saved(content):
    path = Path("gt.txt" if isinstance(content, str) else "gt.json")
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def coco(names, annotations):
    return saved(
        {
            "categories": [{"id": 0, "name": "people"}, {"id": 1, "name": "person"}],
            "images": [{"id": n, "file_name": name} for n, name in enumerate(names)],
            "annotations": annotations,
        }
    )


def test_nine_columns_with_no_class_are_people():
    assert (
        len(read_boxes(saved("1,1,10,10,20,50,1,-1,-1\n1,2,50,10,20,50,1,-1,-1\n"), True)[0]) == 2
    )


@pytest.mark.parametrize(
    "write",
    [
        lambda: saved(
            "1,1,10,10,40,100,1,1,1\n1,2,200,10,400,100,0,7,1\n1,3,700,10,40,100,0,3,1\n"
        ),
        lambda: coco(["0.jpg"], [BOX, BOX | {"bbox": [200, 10, 400, 100], "iscrowd": 1}]),
    ],
)
def test_static_people_and_crowds_are_neither_missed_nor_false(write):
    truth = read_boxes(write(), truth=True)
    found = {0: Boxes.certain([[10, 10, 50, 110], [210, 10, 250, 110], [700, 10, 740, 110]])}
    figures = score_boxes(found, truth)
    assert (figures["recall"], figures["precision"]) == (100, 50)


def test_roboflows_names_keep_their_frame_numbers():
    names = [f"frame_00012{n}_jpg.rf.0a1b9c77d2e34f5ab6c7d8e9f0a1b{n}c3.jpg" for n in (0, 1)]
    boxes = read_boxes(coco(names, [BOX, BOX | {"image_id": 1}]))
    assert {frame: len(found) for frame, found in boxes.items()} == {120: 1, 121: 1}


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda: coco(["a/1.jpg", "b/1.jpg"], [BOX]), "both frame 1"),
        (lambda: saved("frame,id,x1,y1,x2,y2\n1,1,10,10,20,50\n"), "'x2' is out of place"),
        (lambda: saved("1.5,1,10,10,20,50\n"), "whole frames"),
    ],
)
def test_boxes_that_would_be_merged_or_misread_are_refused(write, cause):
    with pytest.raises(InputError, match=cause):
        read_boxes(write())


@pytest.mark.parametrize(
    "content",
    [
        [BOX | {"category_id": 0}, BOX | {"bbox": [99, 1, 9, 9]}],
        "1,1,10,10,40,100,1,0,1\n1,2,99,1,9,9,1,1,1\n",
    ],
)
def test_a_class_0_is_asked_about(content):
    with pytest.raises(InputError, match="person_class"):
        read_boxes(saved(content), truth=True)
    assert read_boxes(saved(content), True, person_class=0)[0].xyxy.tolist() == [[10, 10, 50, 110]]


def test_detector_files_that_would_show_nobody_say_so(world, site):
    folder = write_box_files(world, Path("boxes"), range(10))
    arguments = "detect", "method=fusion", f"data.path={site.path}", "detector.files=boxes"
    assert "add stop=10" in refused(*arguments)
    assert "no file has boxes for frames 50 to 99" in refused(*arguments, "start=50")
    text = (folder / "C2.txt").read_text()
    (folder / "C2.txt").write_text(text.replace(",0.99,", ",0.65,"))
    assert "C2.txt: its scores run from 0.65 to 0.65" in refused(*arguments, "stop=10")
    (folder / "C2.txt").write_text(text.splitlines()[0])
    assert "'C2' has boxes only from" in mvdet(*arguments, "stop=10", "report=false")


def test_caltech_is_found_at_any_depth():
    write_caltech(Path("plain"), clips=1, frames=3)
    for source, target in [
        ("videos/set00", "Train/set00/set00"),
        ("annotations", "annotations/annotations"),
    ]:
        Path("deep/data_and_labels", target).parent.mkdir(parents=True)
        Path("plain", source).rename(f"deep/data_and_labels/{target}")
    images = caltech.read("deep", step=1)
    assert list(images.training) == [0, 1, 2] and np.shape(images.read(0, 2)) == (480, 640, 3)
