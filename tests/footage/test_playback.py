import threading
import time

import pytest

from mvdet import Scene
from mvdet.footage.playback import played


@pytest.mark.parametrize("work", [0, 0.15])
def test_a_recording_plays_at_its_true_speed_however_slow_the_consumer(work, site):
    footage = Scene.load(site.content() | {"fps": 20}).footage
    shots = []
    for shot in played(footage, footage.select(10, 40), threading.Event()):
        assert time.time() > shot.date.timestamp() - 0.01
        shots.append(shot)
        time.sleep(work)
    first, last = shots[0], shots[-1]
    assert (last.date - first.date).total_seconds() == pytest.approx(
        last.time - first.time, abs=1e-3
    )
    assert last.number == 39 and (len(shots) < 15) == bool(work)
