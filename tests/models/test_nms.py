import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from mvdet.geometry.polygons import box_iou
from mvdet.models.nms import centroids, nms_boxes, nms_points, peaks


def check_greedy(conflict, scores, kept):
    assert not (conflict[np.ix_(kept, kept)] & ~np.eye(len(kept), dtype=bool)).any()
    assert (np.diff(scores[kept]) <= 0).all()
    for dropped in set(range(len(scores))) - set(kept):
        assert (conflict[dropped, kept] & (scores[kept] >= scores[dropped])).any()


@given(st.integers(0, 9999), st.integers(0, 80))
def test_points_yield_only_to_a_better_survivor(seed, count):
    rng = np.random.default_rng(seed)
    xy, scores = rng.uniform(0, 4, (count, 2)), rng.random(count).round(1)
    check_greedy(cdist(xy, xy) <= 0.5, scores, nms_points(xy, scores, 0.5))


@given(st.integers(0, 9999), st.integers(0, 80))
def test_boxes_yield_only_to_a_better_survivor(seed, count):
    rng = np.random.default_rng(seed)
    corner, scores = rng.uniform(0, 50, (count, 2)), rng.random(count)
    boxes = np.hstack([corner, corner + rng.uniform(5, 30, (count, 2))])
    check_greedy(box_iou(boxes, boxes) > 0.3, scores, nms_boxes(boxes, scores, 0.3))


def test_no_cap_on_the_number_of_people():
    xy = np.indices((100, 100)).reshape(2, -1).T.astype(float)
    assert len(nms_points(xy, np.ones(len(xy)), 0.5)) == 10_000


def test_a_peak_between_two_cells_lands_between_them():
    scores = np.full((5, 6), -30, np.float32)
    scores[2, 2:4] = 0.8
    np.testing.assert_allclose(centroids(scores, peaks(scores, scores > 0.5), 2), [[2, 2.5]] * 2)
