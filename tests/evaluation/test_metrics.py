import tracemalloc
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from helpers import metrics, mvdet
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from mvdet import InputError
from mvdet.detections import Boxes, Detections
from mvdet.evaluation.boxes import score_boxes
from mvdet.evaluation.clear import best_threshold, count_ground, match_points
from mvdet.evaluation.miss_rate import miss_rate
from mvdet.evaluation.tracks import score_tracks
from mvdet.scene.examples import Truth

people = Detections.certain


def score(detections, labels, *arguments):
    Path("found.csv").write_text("frame,x,y\n" + detections)
    Path("truth.csv").write_text("frame,x,y\n" + labels)
    notices = mvdet("evaluate", "detections=found.csv", "labels=truth.csv", "out=out", *arguments)
    return metrics("out"), notices


def test_frames_without_detections_count():
    assert score("0,0,0\n0,3,3\n", "0,0,0\n0,3,3\n1,0,0\n1,3,3\n")[0]["moda"] == 50


def test_moda_can_be_negative_and_empty_frames_are_scored():
    assert score("1,0,0\n1,3,3\n", "0,0,0\n1,,\n")[0]["moda"] == -200


def test_detections_in_unlabelled_frames_are_counted_not_scored():
    figures, notices = score("0,0,0.25\n7,1,1\n7,2,2\n", "0,0,0\n")
    assert (figures["moda"], figures["modp"], figures["unscored_detections"]) == (100, 50, 2)
    assert "2 detections" in notices


def test_the_radius_itself_is_a_match():
    assert count_ground(people([[0.3, 0.4]]), people([[0, 0]])).hits == 1


@given(st.integers(0, 9999), st.integers(0, 5), st.integers(0, 5))
def test_matching_is_optimal(seed, found, truth):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(0, 1.2, (min(found, truth), 2)), rng.uniform(0, 1.2, (max(found, truth), 2))
    trials = [
        np.linalg.norm(a - b[list(order)], axis=1) for order in permutations(range(len(b)), len(a))
    ]
    best = max(((d <= 0.5).sum(), -d[d <= 0.5].sum()) for d in trials)
    distances = match_points(a, b, 0.5)[2]
    assert (len(distances), -distances.sum()) == pytest.approx(best)


def test_mvdet_reference_pair(data):
    found, truth = (
        "".join(f"{f:.0f},{x / 40},{y / 40}\n" for f, x, y in np.loadtxt(data / "moda_demo" / name))
        for name in ("test-demo.txt", "gt-demo.txt")
    )
    figures = score(found, truth, "start=1800")[0]
    assert (round(figures["moda"], 3), round(figures["modp"], 3)) == (88.445, 75.605)


@pytest.mark.parametrize(("method", "expected"), [("ACF++", 17.707), ("CCF", 18.709)])
def test_caltech_reference_miss_rates(data, method, expected):
    root = data / "caltech"
    mvdet(
        "evaluate",
        "data=caltech",
        f"data.path={root}",
        f"detections={root}/res/{method}",
        "out=out",
    )
    assert (round(metrics("out")["miss_rate"], 3), metrics("out")["counted_boxes"]) == (
        expected,
        1014,
    )


def test_ignore_regions_absorb_detections():
    truth = Truth(np.array([[0, 0, 10, 20], [50, 0, 60, 20]]), np.array([[100, 0, 200, 100]]))
    found = Boxes(np.array([[110, 0, 120, 20], [0, 0, 10, 20]]), np.array([0.9, 0.5]))
    assert miss_rate([(found, truth)])["miss_rate"] == pytest.approx(50)


def test_threshold_falls_between_true_and_false_scores():
    found = {0: Detections(np.array([[0, 0], [5, 5.0]]), np.array([0.8, 0.4]))}
    threshold, counts = best_threshold(found, {0: people([[0, 0]])})
    assert (threshold, counts.moda) == (pytest.approx(0.6, abs=0.03), 100)


def test_box_figures():
    truth = {0: Boxes.certain([[0, 0, 10, 10], [20, 0, 30, 10]])}
    found = {0: Boxes(np.array([[0, 0, 10, 8], [50, 0, 60, 10]]), np.array([0.9, 0.2]))}
    expected = {"precision": 50, "recall": 50, "f_score": 50, "auc": 50, "moda": 0, "modp": 80}
    assert score_boxes(found, truth) == pytest.approx(expected)


def test_a_switch_costs_identity_and_a_return_is_someone_new():
    steady = {n: people([[n, 0]], [1]) for n in range(4)}
    switched = {n: people([[n, 0.9]], [5 + n // 2]) for n in range(4)}
    figures = score_tracks(switched, steady, 1.0)
    assert (figures["idf1"], figures["mota"], figures["id_switches"]) == (50, 75, 1)
    away = {0: steady[0], 1: people([], []), 2: steady[2]}
    assert score_tracks({0: switched[0], 2: switched[2]}, away, 1.0)["idf1"] == 100


def wandering(seed, frames, count):
    """Labels, and tracks of them with noise, misses and switches."""
    rng, truth, found = np.random.default_rng(seed), {}, {}
    xy, ids = rng.uniform(0, 5, (count, 2)), np.arange(count)
    for frame in range(frames):
        xy = xy + rng.normal(0, 0.2, xy.shape)
        ids = rng.permutation(ids) if rng.random() < 0.15 else ids + count * (rng.random() < 0.1)
        truth[frame] = people(xy, range(count))
        found[frame] = people(xy + rng.normal(0, 0.5, xy.shape), ids)[rng.random(count) < 0.8]
    return found, truth


@given(st.integers(0, 9999), st.integers(1, 20), st.integers(1, 6))
def test_idf1_and_hota_equal_trackevals(seed, frames, count):
    library = pytest.importorskip("trackeval.metrics")
    found, truth = wandering(seed, frames, count)
    names = np.unique(np.concatenate([p.ids for p in found.values()]))
    data = {
        "gt_ids": [p.ids for p in truth.values()],
        "tracker_ids": [np.searchsorted(names, p.ids) for p in found.values()],
        "num_gt_ids": count,
        "num_tracker_ids": len(names),
        "num_gt_dets": frames * count,
        "num_tracker_dets": sum(map(len, found.values())),
        "similarity_scores": [
            np.maximum(0, 1 - cdist(truth[n].xy, found[n].xy) / 2) for n in truth
        ],
    }
    ours = score_tracks(found, truth, 1.0)
    theirs = library.Identity({"PRINT_CONFIG": False}).eval_sequence(data)["IDF1"]
    assert ours["idf1"] == pytest.approx(100 * theirs)
    assert ours["hota"] == pytest.approx(100 * library.HOTA().eval_sequence(data)["HOTA"].mean())


def test_thousands_of_identities_take_linear_memory():
    pytest.importorskip("trackeval.metrics")
    xy = np.arange(20.0).reshape(10, 2)
    tracks = {n: people(xy, 10 * (n // 2) + np.arange(10)) for n in range(600)}
    tracemalloc.start()
    figures = score_tracks(tracks, tracks, 1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (figures["idf1"], figures["hota"]) == pytest.approx((100, 100))
    assert peak < 20e6  # One table of 3,000 x 3,000 identities takes 72 MB.


def test_one_id_for_two_people_is_refused():
    twins = {4: people([[0, 0], [3, 3]], [1, 1])}
    with pytest.raises(InputError, match="labels give two people in frame 4 the same id"):
        score_tracks(twins, twins, 1.0)
