from collections import Counter as Tally
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import defaults, metrics, mvdet, refused, rows, save_scene

from mvdet.datasets.rendered import make_world
from mvdet.detections import Detections
from mvdet.formats.boxes import read_boxes
from mvdet.formats.results import Moment
from mvdet.geometry.grid import Grid
from mvdet.tracking.summary import summarise
from mvdet.tracking.tracker import Tracker, TrackerOptions
from mvdet.tracking.zones import Counter, Crossing, Stay

people = Detections.certain
ZONE = np.array([[2.0, 0], [4, 0], [4, 5], [2, 5]])
LINE = np.array([[3.0, 0], [3, 5]])


def tracker(views=1):
    return Tracker(
        TrackerOptions.parse(defaults("detect")["tracker"]), views, Grid((-2, 9), (-2, 2)).contains
    )


def test_two_who_pass_each_other_keep_their_identities_through_uneven_gaps():
    track = tracker()
    for time in (0, 0.1, 0.5, 0.6, 1.5, 1.6, 2.4, 3.0):
        assert track.update(
            time, people([[1.4 * time, 0], [3 - 1.4 * time, 0.3]])
        ).ids.tolist() == [1, 2]


@pytest.mark.parametrize(("hidden", "identity"), [(1.0, 1), (4.0, 2)])
def test_an_identity_outlasts_a_short_occlusion_only(hidden, identity):
    track = tracker()
    for time in np.arange(0, 2 + hidden, 0.2):
        track.update(time, people([[time, 0]] if time < 2 else []))
    assert track.update(2 + hidden, people([[2 + hidden, 0]])).ids.tolist() == [identity]


def test_someone_who_steps_out_of_the_area_returns_as_new():
    track = tracker()
    for time, xy in enumerate([[[7.8, 0]], [[8.3, 0]], [[8.8, 0]], []]):
        track.update(time / 2, people(xy))
    assert track.update(2, people([[8.9, 0]])).ids.tolist() == [2]


def test_a_gap_in_the_frames_ends_old_tracks():
    track = tracker()
    track.update(0, people([[0, 0]]))
    assert track.update(600, people([[0, 0]])).ids.tolist() == [2]


def test_looks_overrule_a_misleading_motion():
    track, image = tracker(), np.zeros((100, 200, 3), np.uint8)
    image[:, :100], image[:, 100:] = (200, 30, 30), (30, 30, 200)
    boxes = np.array([[[20.0, 5, 60, 95]], [[120, 5, 160, 95]]])
    for time, order in ((0, [0, 1]), (0.5, [0, 1]), (1.1, [1, 0])):
        found = Detections(np.array([[0, 0], [0.6, 0]]), np.ones(2), boxes=boxes[order])
        assert track.update(time, found, [image]).ids.tolist() == [1 + n for n in order]


def events(path):
    counter = Counter({"zone": ZONE}, {"line": LINE})
    found = [
        event for n, xy in enumerate(path) for event in counter.update(n, n / 2, people([xy], [7]))
    ]
    return found + counter.close()


def test_a_walk_there_and_back():
    xs = [0.5, 1.5, 2.5, 3.5, 4.5, 3.5, 2.5]
    assert events([[x, 1] for x in xs]) == [
        Crossing("line", 7, 3, 1.5, "right"),
        Stay("zone", 7, 1.0, 2.0, 1.0),
        Crossing("line", 7, 6, 3.0, "left"),
        Stay("zone", 7, 2.5, 3.0, 0.5),
    ]


def test_standing_on_a_line_counts_once_and_walking_round_it_never():
    dither = [[3 + 0.1 * (-1) ** n, 1] for n in range(50)]
    crossings = [e for e in events([[2.2, 1], *dither, [3.8, 1]]) if isinstance(e, Crossing)]
    assert [crossing.direction for crossing in crossings] == ["right"]
    assert not any(isinstance(e, Crossing) for e in events([[2.2, 1], *dither, [2.2, 1]]))
    assert events([[1, 4], [1, 6], [5, 6], [5, 4]]) == []


def test_true_tracks_of_a_rendered_scene_give_the_known_answers(world):
    walk = make_world(world.rig, world.grid, frames=150, people=5, fps=5, seed=1)
    scene = replace(walk.scene(), zones={"zone": ZONE}, lines={"line": LINE})
    summarise((Moment(n, n / 5, found) for n, found in walk.tracks.items()), scene, True, Path())
    x = np.array([found.xy[:, 0] for found in walk.tracks.values()])
    inside = (x > 2) & (x < 4)
    assert [int(row["people"]) for row in rows("counts.csv")] == inside.sum(axis=1).tolist()
    for person in range(5):
        seconds = sum(
            float(row["seconds"]) for row in rows("dwell.csv") if row["id"] == str(person)
        )
        assert seconds == pytest.approx(inside[:-1, person].sum() / 5)
    changes = Tally(np.concatenate([np.diff(np.sign(c[np.abs(c - 3) >= 0.25] - 3)) for c in x.T]))
    assert Tally(row["direction"] for row in rows("crossings.csv")) == {
        "right": changes[2],
        "left": changes[-2],
    }
    assert changes[2] > 3


def test_tracks_are_scored_and_written_for_motchallenge(site, checkpoint):
    mvdet(
        "evaluate",
        f"checkpoint={checkpoint}",
        f"data.path={site.path}",
        "track=true",
        "mot=true",
        "report=false",
        "out=out",
    )
    figures = metrics("out")
    assert figures["idf1"] > 85 and figures["hota"] > 70 and figures["track_radius"] == 1
    first = next(row for row in rows("out/boxes.csv") if row["camera"] == "C2")
    boxes = read_boxes(Path("out/mot/C2.txt"))[80]
    assert (boxes.ids[0], boxes.xyxy[0, 2]) == (
        int(first["id"]),
        pytest.approx(float(first["right"])),
    )


def test_tracking_needs_a_clock(site, checkpoint):
    scene = save_scene(site.content() | {"fps": None})
    assert "`fps`" in refused(
        "detect", f"checkpoint={checkpoint}", f"data.path={scene}", "track=true"
    )
