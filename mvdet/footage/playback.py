"""A recording at its true speed, as if its cameras were live."""

import threading
import time
from collections.abc import Generator, Iterator
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from mvdet.detections import Array
from mvdet.footage import Shot
from mvdet.footage.recording import Recording

_LONGEST_PAUSE = 10.0
"""Seconds. A recorder that was off overnight is not waited for."""


def played(
    recording: Recording, numbers: Array, stopped: threading.Event
) -> Generator[Shot, None, None]:
    """Each shot is dated when it is played. Those that the consumer is late for are skipped."""
    pauses = np.diff(recording.times(numbers)).clip(max=_LONGEST_PAUSE)
    due = time.monotonic() + np.concatenate([[0], pauses.cumsum()])
    to_unix_time = time.time() - time.monotonic()
    busy = 0.0

    def not_passed() -> Iterator[int]:
        row = 0
        while row < len(numbers):
            yield numbers[row]
            # It is decoded while the consumer is still busy with the one before.
            present = int(np.searchsorted(due, time.monotonic() + busy)) - 1
            row = max(row + 1, present)

    for shot in recording.shots(not_passed()):
        moment = due[np.searchsorted(numbers, shot.number)]
        if stopped.wait(moment - time.monotonic()):
            return
        handed_over = time.monotonic()
        yield replace(shot, date=datetime.fromtimestamp(moment + to_unix_time, UTC))
        busy = time.monotonic() - handed_over
    stopped.wait(pauses[-1] if len(pauses) else 1)  # The last frame stands as long as the others.
