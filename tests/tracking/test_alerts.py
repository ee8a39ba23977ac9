"""Steady counts, and the alerts that go by them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvdet.scene.schema import AlertEntry
from mvdet.tracking.alerts import AlertWatch
from mvdet.tracking.steady import SteadyCount


def steadied(counts, fps):
    steady = SteadyCount()
    return [steady.update(n / fps, count) for n, count in enumerate(counts)]


@pytest.mark.parametrize("fps", [2, 7, 25])
def test_flicker_is_dropped_and_a_true_change_follows_within_the_window(fps):
    counts = np.repeat([3, 5], 20 * fps)
    counts[fps :: 3 * fps] -= 1
    counts[2 * fps :: 3 * fps] += 1
    shown = np.array(steadied(counts.tolist(), fps))
    assert (shown[: 20 * fps] == 3).all() and (shown[22 * fps :] == 5).all()
    assert (np.diff(shown) >= 0).all()


@given(st.lists(st.none() | st.integers(0, 9), max_size=60))
def test_a_steady_count_is_unknown_just_when_the_count_is_and_never_makes_one_up(counts):
    for n, (count, shown) in enumerate(zip(counts, steadied(counts, 5), strict=True)):
        known = [c for c in counts[: n + 1] if c is not None]
        assert shown is None if count is None else min(known) <= shown <= max(known)


def changes(*spells):
    """Each spell is a count, and the seconds for which it lasts."""
    watch = AlertWatch("queue", AlertEntry.parse({"zone": "till", "over": 4, "FOR": 30}))
    counts = [count for count, seconds in spells for _ in range(seconds)]
    return [(a.time, a.state) for t, c in enumerate(counts) for a in watch.update(t, t, c)]


def test_an_alert_waits_and_then_comes_and_goes_once():
    assert changes((4, 100)) == changes((5, 29), (4, 5), (5, 29)) == []
    dips = (5, 20), (4, 2), (6, 20), (3, 2), (5, 6)
    assert changes(*dips, (4, 9)) == [(30, "raised"), (53, "cleared")]


def test_an_unknown_count_neither_raises_nor_clears():
    assert changes((5, 20), (None, 60), (5, 20)) == []
    assert changes((5, 31), (None, 60), (5, 9), (0, 9)) == [(30, "raised"), (103, "cleared")]
