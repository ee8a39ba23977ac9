"""Head counts, stays and crossings, from true tracks."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import mvdet, rows, save_scene

from mvdet import Scene
from mvdet.datasets.rendered import make_world
from mvdet.detections import Crossing, Detections, Stay
from mvdet.tracking.events import EventCounter
from mvdet.tracking.zones import HYSTERESIS

ZONES = {"zone": np.array([[2.0, 0], [4, 0], [4, 5], [2, 5]])}
LINES = {"line": np.array([[3.0, 0], [3, 4]])}
UP = (True,) * 4


@pytest.fixture
def follow(world):
    def run(frames, fps=2, lines=LINES):
        """Each frame is one person's position, None for nobody, or everyone."""
        counter = EventCounter(replace(world.scene(), zones=ZONES, lines=lines), max_gap=1.5)
        counts, events = [], []
        for number, found in enumerate(frames):
            if not isinstance(found, Detections):
                found = Detections.certain(*([[], []] if found is None else [[found], [7]]))
            count, new = counter.update(number, number / fps, found, UP)
            counts.append(count["zone"])
            events += new
        return counts, events + counter.close()

    return run


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def test_a_walk_there_and_back(follow):
    assert follow([[x, 1] for x in [0.5, 1.5, 2.5, 3.5, 4.5, 3.5, 2.5]])[1] == [
        Crossing("line", 7, 3, 1.5, "right"),
        Stay("zone", 7, 1.0, 2.0),
        Crossing("line", 7, 6, 3.0, "left"),
        Stay("zone", 7, 2.5, 3.0),
    ]


def test_standing_on_a_line_counts_once_and_walking_round_it_never(follow):
    dither = [[3 + 0.1 * (-1) ** n, 1] for n in range(50)]
    (crossing,) = only(Crossing, follow([[2.2, 1], *dither, [3.8, 1]])[1])
    assert crossing.direction == "right"
    assert not only(Crossing, follow([[2.2, 1], *dither, [2.2, 1]])[1])
    assert not only(Crossing, follow([[1, 3], [1, 4.5], [5, 4.5], [5, 3]])[1])


def test_standing_on_a_zones_edge_is_one_stay_and_a_steady_count(follow):
    counts, events = follow(np.random.default_rng(0).normal([2, 1], 0.03, (125, 2)), fps=25)
    assert len(events) == 1 and np.abs(np.diff(counts)).sum() <= 1


@pytest.mark.parametrize("fps", [2, 25])
@pytest.mark.parametrize("inset", [0, 0.2])
def test_a_line_at_the_areas_edge_counts_both_ways(inset, fps, follow):
    lines = {"door": np.array([[6 - inset, 0], [6 - inset, 5]])}
    way = [[x, 2] for x in np.arange(4.03, 5.9, 1.2 / fps)]

    def directions(*frames):
        return [crossing.direction for crossing in only(Crossing, follow(frames, fps, lines)[1])]

    assert directions(*way, None) == ["right"]
    assert directions(None, *way[::-1]) == ["left"]
    assert directions(*way) == directions(*way[::-1]) == []  # The footage ends, or begins, there.
    assert directions(None, *way[: len(way) // 2], None) == []


def test_true_tracks_of_a_rendered_scene_give_the_known_answers(world, follow):
    walk = make_world(world.rig, world.grid, frames=150, people=5, fps=5, seed=1)
    counts, events = follow(walk.tracks.values(), 5, {"line": np.array([[3.0, 0], [3, 5]])})
    x = np.array([found.xy[:, 0] for found in walk.tracks.values()])
    inside, member = np.abs(x - 3) < 1, np.zeros(x.shape, bool)
    for n in range(len(x)):
        member[n] = inside[n] | (member[n - 1] & (np.abs(x[n] - 3) < 1 + HYSTERESIS))
    assert counts == member.sum(axis=1).tolist()
    for person in range(5):
        seconds = sum(stay.seconds for stay in only(Stay, events) if stay.id == person)
        assert inside[:-1, person].sum() <= round(5 * seconds) <= member[:, person].sum()
    changes = Counter(np.concatenate([np.diff(np.sign(c[np.abs(c - 3) >= 0.25] - 3)) for c in x.T]))
    directions = Counter(crossing.direction for crossing in only(Crossing, events))
    assert directions == {"right": changes[2], "left": changes[-2]} and changes[2] > 3


def test_a_zone_that_no_working_camera_sees_is_unknown(site, checkpoint):
    content = site.content() | {"area": {"x": [-6, 6], "y": [-6, 5]}}
    content["zones"] = {"middle": [[2, 2], [4, 2], [3, 3]], "far": [[-5, -5], [-4, -5], [-4, -4]]}
    content["cameras"][0]["frames"] = str(shutil.copytree(site.folder / "C1", "C1"))
    Path("C1/000099.jpg").unlink()
    mvdet(
        "detect",
        f"checkpoint={checkpoint}",
        f"data.path={save_scene(content)}",
        "start=98",
        "out=out",
    )
    assert [row["people"] == "" for row in rows("out/counts.csv")] == [False, False, True, False]
    assert "unknown in 1 frames" in Path("out/report.html").read_text()


def test_a_lines_directions_may_have_names(site):
    door = {"Ends": [[3, 0], [3, 4]], "left": "out", "right": "in"}
    counter = EventCounter(Scene.load(site.content() | {"lines": {"door": door}}), max_gap=1.5)
    walk = [Detections.certain([[x, 1]], [7]) for x in (1.5, 2.5, 3.5, 2.5)]
    events = [e for n, people in enumerate(walk) for e in counter.update(n, n, people, UP)[1]]
    assert [event.direction for event in events] == ["in", "out"]


def test_detect_writes_steady_counts_and_alerts(site, checkpoint):
    content = site.content() | {"zones": {"all": [[0, 0], [6, 0], [6, 5], [0, 5]]}}
    content["alerts"] = {"busy": {"zone": "all", "over": 2, "for": 5}}
    mvdet(
        *("detect", f"checkpoint={checkpoint}", f"data.path={save_scene(content)}"),
        *("start=80", "out=out"),
    )
    assert [(row["time"], row["state"]) for row in rows("out/alerts.csv")] == [("45.0", "raised")]
    assert {row["steady"] for row in rows("out/counts.csv")} == {"4"}
    assert "busy" in Path("out/report.html").read_text()


def test_a_stay_goes_on_while_other_zones_are_redrawn(world):
    scene = replace(world.scene(), zones=ZONES)
    counter = EventCounter(scene, max_gap=1.5)
    person = Detections.certain([[3, 1]], [7])
    counter.update(0, 0, person, UP)
    counter.redraw(replace(scene, zones={"new": ZONES["zone"] + 0.5, "zone": ZONES["zone"].copy()}))
    assert counter.update(1, 1, person, UP)[0] == {"new": 1, "zone": 1}
    assert counter.close() == [Stay("new", 7, 1, 1), Stay("zone", 7, 0, 1)]
