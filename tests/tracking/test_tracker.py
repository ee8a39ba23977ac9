from pathlib import Path

import numpy as np
import pytest
from helpers import defaults, metrics, mvdet, refused, rows, save_scene

from mvdet.detections import Detections
from mvdet.formats.boxes import read_boxes
from mvdet.geometry.grid import Grid
from mvdet.tracking.settings import TrackerSettings
from mvdet.tracking.tracker import Tracker

people = Detections.certain


def tracker(views=1):
    return Tracker(
        TrackerSettings.parse(defaults("detect")["tracker"]),
        [(200, 100)] * views,
        Grid((-2, 9), (-2, 2)).contains,
    )


def test_two_who_pass_each_other_keep_their_identities_through_uneven_gaps():
    track = tracker()
    for time in (0, 0.1, 0.5, 0.6, 1.5, 1.6, 2.4, 3.0):
        assert track.update(
            time, people([[1.4 * time, 0], [3 - 1.4 * time, 0.3]])
        ).ids.tolist() == [1, 2]


@pytest.mark.parametrize(("hidden", "identity"), [(1.0, 1), (1.6, 2), (4.0, 2)])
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


@pytest.mark.parametrize(("gap", "place"), [(60, 3), (1.6, 0)])
def test_a_gap_in_the_frames_ends_old_tracks(gap, place):
    track = tracker()
    track.update(0, people([[0, 0]]))
    assert track.update(gap, people([[place, 0]])).ids.tolist() == [2]


def test_looks_overrule_a_misleading_motion():
    track, image = tracker(), np.zeros((100, 200, 3), np.uint8)
    image[:, :100], image[:, 100:] = (200, 30, 30), (30, 30, 200)
    boxes = np.array([[[20.0, 5, 60, 95]], [[120, 5, 160, 95]]])
    for time, order in ((0, [0, 1]), (0.5, [0, 1]), (1.1, [1, 0])):
        found = Detections(np.array([[0, 0], [0.6, 0]]), np.ones(2), boxes=boxes[order])
        assert track.update(time, found, [image]).ids.tolist() == [1 + n for n in order]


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


def test_frames_too_far_apart_to_track_are_refused(site, checkpoint):
    arguments = "detect", f"checkpoint={checkpoint}", f"data.path={site.path}", "track=true"
    assert "4 s apart" in refused(*arguments, "step=8")
    notices = mvdet(*arguments, "step=8", "tracker.max_gap=5", "report=false")
    assert "Only the head counts can be trusted" in notices
