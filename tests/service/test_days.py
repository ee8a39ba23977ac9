"""Months of running, with simulated people and a simulated clock."""

import gc
import itertools
import sys
import tracemalloc
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path
from unittest.mock import Mock
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from helpers import rows

from mvdet import Scene
from mvdet.detections import Crossing, Detections, Frame
from mvdet.formats import files
from mvdet.formats.results import read_frames
from mvdet.service.archive import Archive
from mvdet.service.board import Board
from mvdet.service.days import Days, remove_old_days
from mvdet.service.history_route import history
from mvdet.service.reporter import Reporter
from mvdet.tracking.events import EventCounter
from mvdet.tracking.settings import TrackerSettings
from mvdet.tracking.tracker import Tracker

ZURICH = ZoneInfo("Europe/Zurich")
UP = (True,) * 4
NOON = datetime(2026, 6, 1, 12, tzinfo=ZURICH).timestamp()


@pytest.fixture
def scene(site):
    door = {"ends": [[3, 0], [3, 5]], "left": "out", "right": "in"}
    shapes = {"zones": {"=till": [[2, 0], [4, 0], [4, 5], [2, 5]]}, "lines": {"door": door}}
    return Scene.load(site.content() | shapes)


class Shop:
    """The steps of the service after the detection."""

    def __init__(self, scene):
        self.days = Days(Path("out"), ZURICH)
        self.board = Board()
        self.reporter = Reporter(self.days, self.board)
        self.reporter.begin(scene.reader.content)
        self.tracker = Tracker(TrackerSettings(), [], scene.site.contains)
        self.counter = EventCounter(scene, 1.5)

    def see(self, time, *places):
        people = self.tracker.update(time, Detections.certain(places))
        self.reporter.add(self.counter.count(Frame(0, time, people, UP)), ())

    def visit(self, time):
        """Someone crosses the line at `time`. That becomes certain a second later."""
        for second, x in enumerate([0.7, 1.5, 2.3, 3.1, 3.9, 4.7], -3):
            self.see(time + second, [x, 2])
        self.see(time + 6)


def figures(first, last):
    return history(Archive(Path("out")), first, last)


@pytest.mark.parametrize(
    ("first", "hours"),
    [(date(2026, 3, 26), 23), (date(2026, 10, 22), 25)],
    ids=["spring", "autumn"],
)
def test_a_week_across_a_change_of_the_clocks(first, hours, scene):
    shop = Shop(scene)
    midnights = [
        datetime.combine(first + timedelta(n), datetime.min.time(), ZURICH) for n in range(8)
    ]
    memory = []
    tracemalloc.start()
    for start, end in itertools.pairwise(midnight.timestamp() for midnight in midnights):
        for hour_end in np.arange(start, end, 3600) + 3600:
            shop.visit(hour_end - 1800)
            shop.visit(hour_end - 0.5)  # The day's last one ends after midnight.
        shop.board._events.clear()  # It keeps the last thousand, which a week does not reach.
        gc.collect()
        sys._clear_type_cache()  # It keeps up to 4,096 of the names that `datetime` looks up.
        memory.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    shop.days.close()
    assert memory[-1] - memory[1] < 10_000

    expected = [2 * n for n in (24, 24, 24, hours, 24, 24, 24)]
    week = figures(first, first + timedelta(6))
    assert [day["lines"]["door"] for day in week["days"]] == [{"in": n} for n in expected]
    assert [len(rows(f"out/{m.date()}/crossings.csv")) for m in midnights[:7]] == expected
    assert [hour["lines"]["door"]["in"] for hour in week["hours"]] == [2] * (6 * 24 + hours)
    # A stay counts where it ends, so each day's last one is the next day's.
    stays = [day["zones"]["=till"] for day in week["days"]]
    assert [zone["stays"] for zone in stays] == [expected[0] - 1, *expected[1:]]
    assert {(zone["mean_stay"], zone["peak"]) for zone in stays} == {(3, 1)}
    assert Path(f"out/{first}/.totals.json").exists()
    assert figures(first, first + timedelta(6)) == week
    assert shop.board.latest["state"]["crossings"] == {"door": {"out": 0, "in": 0}}


def test_occupancy_is_the_mean_over_the_time_that_was_watched(scene):
    shop = Shop(scene)
    for tick in range(2000):  # Five frames a second, with the service off in the middle.
        places = [[2.5, 1], [3.5, 4]] if tick < 500 else [[1, 1]]
        shop.see(NOON + tick / 5 + 1000 * (tick > 999), *places)
    (day,) = (found := figures(date(2026, 6, 1), date(2026, 6, 1)))["days"]
    assert day["people"] == {"mean": 1.25, "peak": 2}
    assert day["zones"]["=till"]["mean"] == pytest.approx(0.5, abs=0.011)
    assert found["heat"]["peak"] == pytest.approx(0.75 / (2 * np.pi * 0.25**2), rel=0.1)


def crowd(time, rng):
    people = Detections(rng.uniform(-20, 20, (10, 2)), rng.random(10), 10**6 + np.arange(10))
    counts = {f"zone {n}": int(time) // 10 % 3 for n in range(10)}
    date = datetime.fromtimestamp(time, ZURICH)
    return Frame(0, time, people, UP, date, counts, steady_counts=counts)


def test_ten_people_in_ten_zones_take_under_100_megabytes_a_day():
    days, rng = Days(Path("out"), ZURICH), np.random.default_rng(0)
    days.begin(["a", "b", "c", "d"])
    for time in NOON + 0.123 + np.arange(0, 200, 0.2):
        days.add(crowd(time, rng))
    longer_numbers = 1.05  # Later in the day, frame numbers have two more digits.
    size = sum(path.stat().st_size for path in Path("out").rglob("*.csv"))
    assert longer_numbers * size * 86_400 / 200 < 100e6


def test_a_day_goes_on_after_a_cut_row_and_after_a_full_disk(monkeypatch):
    rng = np.random.default_rng(0)
    for start in (0, 10):
        days = Days(Path("out"), ZURICH)
        days.begin(["a", "b", "c", "d"])
        for second in range(start, start + 3):
            days.add(crowd(NOON + second, rng))
        if not start:
            days.close()
            for path in Path("out").rglob("*.csv"):
                path.write_text(path.read_text() + "3,1.")
    with monkeypatch.context() as patch:
        patch.setattr(files.GrowingFile, "append", Mock(side_effect=OSError(28, "No space left")))
        crossing = Crossing("door", 1, 0, NOON + 13, "in")
        days.add(replace(crowd(NOON + 13, rng), events=[crossing]))
    assert "No space left" in days.fault
    days.add(crowd(NOON + 30, rng))
    frames = list(read_frames(Path("out/2026-06-01"), ["a", "b", "c", "d"]))
    assert [(f.number, f.time - NOON) for f in frames] == list(enumerate([0, 1, 2, 10, 11, 12, 30]))
    assert days.fault is None and len(rows("out/2026-06-01/crossings.csv")) == 1


def test_only_the_services_own_old_files_are_removed():
    Path("out/2026-05-02").mkdir(parents=True)
    Path("out/2026-05-02/frames.csv").write_text("the user's")
    days, rng = Days(Path("out"), ZURICH), np.random.default_rng(0)
    days.begin(["a", "b", "c", "d"])
    for ago in (31, 30, 29, 2, 1):
        days.add(crowd(NOON - 86_400 * ago, rng))
    days.close()
    Path("out/2026-05-03/notes.txt").write_text("the user's")
    assert len(list(Path("out").iterdir())) == 6

    days = Days(Path("out"), ZURICH, keep_days=2)
    days.begin(["a", "b", "c", "d"])
    days.add(crowd(NOON, rng))
    left = {path.name: len(list(path.iterdir())) > 1 for path in Path("out").iterdir()}
    assert left == dict.fromkeys(["2026-05-30", "2026-05-31", "2026-06-01"], True) | {
        "2026-05-02": False,
        "2026-05-03": False,
    }
    assert Path("out/2026-05-02/frames.csv").read_text() == "the user's"
    remove_old_days(Path("out"), date(2099, 1, 1), keep_days=2)  # A clock that has jumped.
    assert Path("out/2026-05-31/frames.csv").exists()


def test_a_day_that_was_saved_over_is_named_and_the_others_are_read(scene):
    shop = Shop(scene)
    shop.visit(NOON)
    shop.visit(NOON + 86_400)
    Path("out/2026-06-01/crossings.csv").write_text("line;id\ndoor;1\n")
    found = figures(date(2026, 6, 1), date(2026, 6, 2))
    assert [day["start"] for day in found["days"]] == ["2026-06-02"]
    assert "2026-06-01" in found["faults"][0]
