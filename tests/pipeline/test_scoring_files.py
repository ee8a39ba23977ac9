"""Scoring a file of detections, and the files of other tools."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import metrics, mvdet, refused, rows, save_scene

_PLOTS = "errors.csv", "errors.png", "precision_recall.png", "report.html"


@pytest.fixture(scope="module")
def scored(site, checkpoint, tmp_path_factory):
    out = tmp_path_factory.mktemp("scored")
    asked = "track=true", "trackeval=true", "mvdet_grid=true", "radius=0.08", f"out={out}"
    mvdet("evaluate", f"checkpoint={checkpoint}", f"data.path={site.path}", *asked)
    return out


@pytest.fixture
def without_pictures(site):
    content = site.content()
    for camera in content["cameras"]:
        camera["frames"] = "gone"
    return f"data.path={save_scene(content)}"


def test_a_file_is_scored_and_reported_as_its_model_was(scored, without_pictures):
    found = f"detections={scored / 'detections.csv'}"
    mvdet("evaluate", found, without_pictures, "radius=0.08", "out=out")
    for key in ("moda", "modp", "idf1"):
        assert metrics("out")[key] == pytest.approx(metrics(scored)[key], abs=0.7)
    assert all(Path("out", name).stat().st_size and (scored / name).exists() for name in _PLOTS)
    assert len(rows("out/errors.csv")) == len(rows(scored / "errors.csv")) == 20


def test_the_table_of_errors():
    Path("found.csv").write_text("frame,x,y\n0,1,1\n0,5,5\n")
    Path("labels.csv").write_text("frame,x,y\n0,1,1.2\n1,2,2\n2,,\n")
    mvdet("evaluate", "detections=found.csv", "labels=labels.csv", "out=out")
    assert [list(map(int, row.values())) for row in rows("out/errors.csv")] == [
        [0, 1, 2, 1, 0, 1],
        [1, 1, 0, 0, 1, 0],
        [2, 0, 0, 0, 0, 0],
    ]
    assert all(Path("out", name).exists() for name in _PLOTS)


def test_a_grid_file_holds_the_people_to_half_a_cell(scored, without_pictures):
    grid_file = f"detections={scored / 'mvdet_grid.txt'}"
    labels = f"labels={scored / 'detections.csv'}"
    mvdet("evaluate", grid_file, labels, without_pictures, "radius=0.018", "report=false", "out=o")
    assert metrics("o")["moda"] == 100
    assert "data=wildtrack" in refused("evaluate", grid_file, labels)


def test_mvdets_own_files(data):
    found = f"detections={data / 'moda_demo/test-demo.txt'}"
    mvdet("evaluate", found, f"labels={data / 'moda_demo/gt-demo.txt'}", "start=1800", "out=pair")
    for name in ("annotations_positions", "calibrations"):
        shutil.copytree(data / "wildtrack" / name, Path("wildtrack", name))
    mvdet("evaluate", found, "data=wildtrack", "data.path=wildtrack", "mvdet_grid=true", "out=set")
    for out in ("pair", "set"):
        figures = metrics(out)
        assert (round(figures["moda"], 3), round(figures["modp"], 3)) == (88.445, 75.605)
    written, given = map(np.loadtxt, ("set/mvdet_grid.txt", data / "moda_demo/test-demo.txt"))
    np.testing.assert_array_equal(written, given)


def test_trackeval_reads_the_tracks_and_agrees(scored):
    library = pytest.importorskip("trackeval")
    folder = scored / "trackeval"
    dataset = library.datasets.MotChallenge2DBox(
        {
            "GT_FOLDER": str(folder / "gt"),
            "TRACKERS_FOLDER": str(folder / "trackers"),
            "SEQMAP_FILE": str(folder / "seqmap.txt"),
            "SKIP_SPLIT_FOL": True,
        }
    )
    raw = dataset.get_raw_seq_data("mvdet", "floor")
    sequence = dataset.get_preprocessed_seq_data(raw, "pedestrian")
    theirs = library.metrics.Identity().eval_sequence(sequence)["IDF1"]
    assert sequence["num_gt_dets"] == 80
    assert 100 * theirs == pytest.approx(metrics(scored)["idf1"], abs=2)
    points = np.loadtxt(folder / "points.txt", delimiter=",")[:, 7:9]
    table = [[float(row["x"]), float(row["y"])] for row in rows(scored / "detections.csv")]
    np.testing.assert_allclose(points, table, atol=1e-3)
