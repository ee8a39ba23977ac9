from pathlib import Path

import numpy as np
import pytest
from helpers import metrics, mvdet, refused

from mvdet import load_dataset
from mvdet.formats.images import write_image


def write_sequence(folder, shade, rows):
    for frame in range(1, 6):
        write_image(
            folder / f"img1/{frame:06d}.png", np.full((40 + shade, 60, 3), shade + frame, np.uint8)
        )
    for name, lines in (("gt", rows), ("det", [f"-1,{shade},0,9,20,35.5,-1,-1,-1"])):
        (folder / name).mkdir()
        text = "".join(f"{frame},{line}\n" for frame in range(1, 6) for line in lines)
        (folder / name / f"{name}.txt").write_text(text)


@pytest.fixture
def sequences():
    shown, hidden, crowd = "1,1,1,9,20,1,1,0.9", "2,20,1,9,20,1,1,0.3", "3,40,1,9,20,0,13,1"
    write_sequence(Path("mot/train/a"), 10, [shown, hidden, crowd])
    write_sequence(Path("mot/train/b"), 20, ["1,1,1,9,20,1,-1,-1,-1"])


def test_several_sequences_each_keep_their_pictures_labels_and_proposals(sequences):
    images = load_dataset("mot", "mot", proposals="det")
    assert len(images.training) == 8
    assert [images.read(0, frame)[0, 0, 0] for frame in images.test] == [15, 25]
    assert [images.proposals(frame).xyxy[0, 0] for frame in images.test] == [10, 20]
    counts = [(len(truth.people), len(truth.ignore)) for truth in images.test.values()]
    assert counts == [(1, 2), (1, 0)]


@pytest.mark.parametrize("proposals", ["det", "mot/train/a/det", "mot/train/a/det/det.txt"])
def test_one_sequence_takes_its_det_in_any_form(proposals, sequences):
    images = load_dataset("mot", "mot/train/a", proposals=proposals, test_share=1)
    assert [len(images.proposals(frame)) for frame in images.test] == [1] * 5


def test_one_file_is_refused_for_several_sequences(sequences):
    arguments = "evaluate", "data=mot", "data.path=mot", "detections=mot/train/a/det/det.txt"
    assert "several sequences" in refused(*arguments)


def test_the_benchmarks_own_detections_are_scored(data):
    sequence = f"data.path={data}/mot15/TUD-Campus"
    mvdet("evaluate", "data=mot", sequence, "data.test_share=1", "detections=det", "out=out")
    assert metrics("out")["counted_boxes"] == 359 and 55 < metrics("out")["miss_rate"] < 65
