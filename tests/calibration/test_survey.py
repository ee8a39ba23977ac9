"""The solver, on seeded rigs with noisy, missing and false boxes."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from helpers import GRID, exact_boxes
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import rigs
from mvdet import Failure
from mvdet.calibration.people import unknowns
from mvdet.calibration.people.matching import one_to_one
from mvdet.calibration.people.records import Clock, Known
from mvdet.calibration.refusals import refuse_if_unsound
from mvdet.calibration.survey import survey
from mvdet.datasets.rendered import make_world


def solved(walkers, most_moments=50):
    found = survey(walkers.unknown(), walkers.sampler(), most_moments)
    refuse_if_unsound(found, "the scene")
    return found


def cameras(found):
    return [placed.camera for placed in found.placed.values()]


@pytest.mark.parametrize(
    "make",
    [
        lambda: rigs.ring(2, 51, fov=(22, 35), seconds=60),
        lambda: rigs.ring(3, 52, fov=(85, 105), height=(2, 4), seconds=60),
        lambda: rigs.chain(3, 53, seconds=60),
    ],
    ids=["narrow", "wide", "chain"],
)
def test_a_rig_is_solved_within_its_uncertainty_on_few_pictures(make):
    walkers = make()
    found = solved(walkers)
    doubt = max(placed.uncertainty for placed in found.placed.values())
    assert walkers.error(cameras(found)) < min(0.25, 1.5 * doubt)
    assert all(placed.clock == Clock() for placed in found.placed.values())
    assert walkers.runs <= 100 * len(walkers.rig)


def test_a_camera_whose_frames_were_squeezed_is_found_out():
    walkers = rigs.ring(4, 56, seconds=60)
    square = [replace(camera, size=(960, 720)) for camera in walkers.rig[:3]]
    square = [replace(c, K=c.K - [[0, 0, 160], [0, 0, 0], [0, 0, 0]]) for c in square]
    walkers.rig = [*square, walkers.rig[3].resized((960, 720))]
    aspects = [camera.K[1, 1] / camera.K[0, 0] for camera in cameras(solved(walkers))]
    assert aspects == pytest.approx([1, 1, 1, 4 / 3], abs=0.06)


@pytest.mark.parametrize(("late", "drift"), [(0.12, 0), (-58.6, 0), (4, 0.005)])
def test_a_clock_is_found_to_a_frame(late, drift):
    walkers = replace(rigs.ring(2, 55, seconds=120), late={1: late}, drift={1: drift})
    found = solved(walkers)
    ends = walkers.times[[0, -1]]
    mended = found.placed[1].clock(ends - found.middle) + found.middle
    assert np.abs(mended - (ends * (1 + drift) + late)).max() <= 1 / walkers.fps
    assert found.placed[0].clock == Clock()


def test_people_on_one_line_are_refused():
    walkers = rigs.ring(2, 56, seconds=60)
    walkers.paths[..., 1] *= 0.02
    with pytest.raises(Failure, match="keep to one line"):
        solved(walkers)


def test_footage_of_another_time_is_refused():
    walkers = replace(rigs.ring(3, 57, seconds=240), late={2: 170})
    walkers.times = walkers.times[: 40 * walkers.fps]
    with pytest.raises(Failure, match=r"camera 'C3' match no other.*another time"):
        solved(walkers)


def test_a_camera_that_shares_no_floor_is_refused():
    walkers = rigs.chain(6, 58, seconds=40)
    walkers.rig = [walkers.rig[view] for view in (0, 1, 5)]
    with pytest.raises(Failure, match=r"camera 'C6' match no other.*shares no floor"):
        solved(walkers)


def test_a_poster_does_not_count_as_people():
    walkers = rigs.ring(2, 59, seconds=20)
    walkers.paths[:] = walkers.paths[0]
    walkers.boxes = lambda view, picture: np.array(
        [[100 + 90 * n, 200, 150 + 90 * n, 330.0] for n in range(9)]
    )
    with pytest.raises(Failure, match="too few people who move"):
        solved(walkers)


@given(st.integers(0, 2**32 - 1))
def test_pairing_is_greedy_and_one_to_one(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(0, 8, (2, 30))
    cost = rng.random(30)
    expected = []
    for pair in np.argsort(cost):
        if first[pair] not in first[expected] and second[pair] not in second[expected]:
            expected.append(pair)
    assert sorted(one_to_one(first, second, cost)) == sorted(expected)


@given(st.integers(0, 2**32 - 1))
def test_a_change_to_a_camera_can_be_read_back(seed):
    rng = np.random.default_rng(seed)
    camera = rigs.ring(2, 0, seconds=1).rig[0]
    change = rng.normal(0, 0.1, unknowns.COUNT)
    found = unknowns.difference(unknowns.changed(camera, change), camera)
    assert np.allclose(found, change[: unknowns.OF_CAMERA])


def test_a_turned_camera_is_mended_from_fifteen_seconds(world):
    """Here the solver's trust region turns back from a step that lowered the cost."""
    room = make_world(world.rig, GRID, frames=150, people=4, fps=10, clutter=1, seed=3)
    walkers = rigs.Walkers(list(world.rig), np.zeros((76, 0, 2)), fps=5)
    boxes = cache(lambda picture: exact_boxes(room, (7 + 2 * picture) % 150))
    walkers.boxes = lambda view, picture: boxes(picture)[view].xyxy
    known = [Known(camera, camera) for camera in world.rig]
    known[0] = Known(world.rig[0], world.rig[0].turned([0, 4, 0]))
    turned = survey(known, walkers.sampler()).placed[0]
    assert turned.uncertainty < 0.1 and np.abs(turned.camera.R - world.rig[0].R).max() < 0.02


def test_a_rough_rig_that_agrees_with_itself_holds_its_world():
    walkers = rigs.ring(5, 0, height=(2.5, 4), seconds=20)
    turns = [[0.4, 0.3, 0], [-0.4, 0.3, 0], [0.4, -0.3, 0], [-0.4, -0.3, 0], [0, 5, 0]]
    given = [camera.turned(turn) for camera, turn in zip(walkers.rig, turns, strict=True)]
    known = [Known(camera, camera, has_lens=True) for camera in given]
    placed = survey(known, walkers.sampler(), 50, holds_world=True).placed.values()
    assert sum(one.metres < 0.1 for one in placed) < 2
    assert [one.is_kept for one in placed] == [True] * 4 + [False]
