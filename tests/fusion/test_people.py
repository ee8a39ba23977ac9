import numpy as np
import pytest
from helpers import (
    exact_boxes,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from mvdet.datasets.rendered import make_world, ring_rig
from mvdet.detections import Boxes
from mvdet.evaluation.clear import score_ground
from mvdet.fusion.grouping import components
from mvdet.fusion.people import Fuser
from mvdet.fusion.settings import FusionSettings
from mvdet.fusion.sightings import Sightings
from mvdet.geometry.camera import Camera
from mvdet.geometry.grid import Grid
from mvdet.geometry.rig import Rig

HALL = Grid((0, 10), (0, 8))
RIG = ring_rig(HALL, 4, (640, 360))
FUSION = FusionSettings(rule="evidence", radius=3, threshold=0.4)


def fused(rig, found, options=FUSION):
    people = Fuser(rig, options)(Sightings.of(rig, found), found)
    return people[people.score >= options.threshold]


@pytest.fixture(scope="module")
def hall():
    return make_world(RIG, HALL, frames=12, people=8, seed=5)


@pytest.mark.parametrize("scene", ["hall", "world"])
def test_fusion_finds_the_people_on_any_rig(scene, request):
    world = request.getfixturevalue(scene)
    found = {frame: fused(world.rig, exact_boxes(world, frame)) for frame in range(12)}
    scores = score_ground(found, {frame: world.tracks[frame] for frame in found}).summary()
    assert scores["moda"] >= 95 and scores["modp"] >= 80


@given(st.integers(0, 9999), st.integers(0, 30))
def test_the_papers_components(seed, count):
    rng = np.random.default_rng(seed)
    feet, view = rng.uniform(0, 8, (count, 2)), rng.integers(0, 4, count)
    groups = components(feet, view, 4, 2.0)
    assert sorted(groups[groups >= 0]) == list(range(count))
    for members in groups:
        assert view[members[members >= 0]].tolist() == np.flatnonzero(members >= 0).tolist()
        assert pdist(feet[members[members >= 0]]).max(initial=0) <= 2
    assert not count or np.linalg.norm(feet, axis=1).argmin() in groups[0]


def only_in_first_view(xy):
    return [Boxes.certain(RIG.boxes(np.array([xy]))[:, 0]), Boxes(), Boxes(), Boxes()]


def test_a_lone_box_counts_only_where_the_others_could_not_see():
    assert len(fused(RIG, only_in_first_view([5.0, 4]))) == 0
    assert len(fused(RIG, [only_in_first_view([5.0, 4])[0], None, None, None])) == 1
    away = Rig([RIG[0], *(camera.turned([0, 170, 0]) for camera in RIG[1:])])
    np.testing.assert_allclose(fused(away, only_in_first_view([5.0, 4])).xy, [[5, 4]], atol=0.3)


def test_a_box_cut_by_the_images_edge_does_not_misplace_its_person():
    rig = Rig(
        [Camera.looking_at("c", np.array([0, 0, 3.0]), np.array([8, 0, 1.5]), (640, 360), 70)]
    )
    xy = np.array([[3.2, 0.3]])
    box = rig.boxes(xy, 1.72)[0]
    assert box[0, 3] == 360
    paper = FusionSettings(rule="paper", radius=3, threshold=0)
    errors = [
        np.linalg.norm(fused(rig, [Boxes.certain(box)], options).xy - xy)
        for options in (FUSION, paper)
    ]
    assert errors[0] < 0.3 < 1 < errors[1]


@pytest.mark.parametrize("rule", ["evidence", "paper"])
def test_nobody_and_a_box_above_the_horizon(rule):
    options = FUSION.model_copy(update={"rule": rule})
    assert len(fused(RIG, [Boxes()] * 4, options)) == 0
    level = Rig([Camera.looking_at("c", np.array([0, 0, 3.0]), np.array([9, 0, 3.0]), (640, 360))])
    found = fused(level, [Boxes.certain([[300, 60, 330, 150], [400, 220, 425, 300]])], options)
    assert len(found) == 1 and found.xy[0, 0] == pytest.approx(11, abs=1)


def test_four_weak_boxes_are_a_person():
    boxes = RIG.boxes(np.array([[5.0, 4]]))
    assert len(fused(RIG, [Boxes(boxes[:, view], np.array([0.7])) for view in range(4)])) == 1


def boxes_of(xy, views, score=0.95):
    boxes = RIG.boxes(np.array([xy], float))
    return [Boxes(boxes[:, v], np.array([score])) if v in views else Boxes() for v in range(4)]


def scores(fuser, frames, spacing=None):
    """Of the best candidate in each frame."""
    times = [spacing and spacing * number for number in range(len(frames))]
    found = (fuser(Sightings.of(RIG, f), f, t) for f, t in zip(frames, times, strict=True))
    return [people.score.max(initial=0) for people in found]


def test_a_camera_that_keeps_missing_people_in_one_place_stops_counting_there():
    behind_a_pillar, elsewhere = [5, 4], [7, 4]
    fuser = Fuser(RIG, FUSION)
    trials = [boxes_of(xy, [0, 1], 0.9) for xy in (behind_a_pillar, elsewhere)]
    before = scores(fuser, trials)
    scores(fuser, [boxes_of(behind_a_pillar, [0, 1], 0.999), boxes_of(elsewhere, range(4))] * 30)
    after = scores(fuser, trials)
    assert before[0] < FUSION.threshold < after[0] and after[1] < FUSION.threshold


def test_close_frames_drop_a_flicker_and_carry_a_weak_sighting():
    weak = boxes_of([5, 4], [0, 1, 2], 0.8)
    walking = [boxes_of([4.4 + 0.2 * step, 4], range(4)) for step in range(3)]
    alone, after_nobody, after_a_walk = (
        scores(Fuser(RIG, FUSION), [*before, weak], 0.2)[-1]
        for before in ([], [[Boxes()] * 4], walking)
    )
    assert after_nobody < FUSION.threshold < alone < after_a_walk
    assert scores(Fuser(RIG, FUSION), [*walking, weak], 5)[-1] == pytest.approx(alone, abs=0.1)


def test_someone_whom_no_camera_can_see_walks_on_for_a_moment():
    walking = [boxes_of([4 + 0.2 * step, 4], range(4)) for step in range(5)]
    hidden = scores(Fuser(RIG, FUSION), walking + [[None] * 4] * 5, 0.2)
    gone = scores(Fuser(RIG, FUSION), [*walking, [Boxes()] * 4], 0.2)
    assert hidden[5] > FUSION.threshold > hidden[-1] and gone[5] < 0.01
