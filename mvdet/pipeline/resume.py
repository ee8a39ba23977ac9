"""Bringing a new run to the state in which an earlier one stopped, from its files alone."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import dropwhile, tee
from pathlib import Path

import numpy as np

from mvdet.detections import Frame
from mvdet.errors import InputError
from mvdet.footage import Footage, Shot
from mvdet.footage.recording import Recording
from mvdet.footage.selection import spread
from mvdet.formats.results import FRAMES, drop_unfinished, read_frames
from mvdet.geometry.grid import FloorMask
from mvdet.pipeline.faults import FaultWatch, without_faulty
from mvdet.pipeline.methods import ByFusion
from mvdet.pipeline.sinks import VideoSink, video_parts
from mvdet.scene import Scene
from mvdet.tracking.tracker import Tracker, longest_absence

_SAME_TIME = 1e-3
"""Seconds."""
_REMINDERS = 20
"""Frames from which the cameras' backdrops are learnt again."""


class StoppedRun:
    def __init__(self, out: Path, scene: Scene, max_gap: float) -> None:
        self._out = out
        self._scene = scene
        # Release 0.1 kept no dates. Its last row is as old as the file.
        self._written = (out / FRAMES).stat().st_mtime if (out / FRAMES).exists() else 0
        drop_unfinished(out)
        self.last: Frame | None = None
        self.highest_id = 0
        numbers = []
        longest = longest_absence(max_gap, pause=max_gap)
        alive: dict[int, tuple[int, float]] = {}  # Each track's first frame and last time.
        for frame in self.frames():
            self._check_time(frame)
            self.last = frame
            numbers.append(frame.number)
            if frame.people.ids is not None and frame.time is not None:
                alive = {n: t for n, t in alive.items() if frame.time - t[1] <= longest}
                for identity in frame.people.ids.tolist():
                    alive[identity] = alive.get(identity, (frame.number,))[0], frame.time
                self.highest_id = max([self.highest_id, *alive])
        self.numbers = np.array(numbers, int)
        self._oldest_track = min((first for first, _ in alive.values()), default=None)

    def frames(self, with_boxes: bool = False) -> Iterator[Frame]:
        return read_frames(self._out, self._scene.rig.names, with_boxes)

    def _check_time(self, frame: Frame) -> None:
        footage = self._scene.footage
        if isinstance(footage, Recording):
            time = footage.time(frame.number)
            differs = abs((time or 0) - (frame.time or 0)) > _SAME_TIME
            if differs or (time is None) != (frame.time is None):
                raise InputError(
                    f"the scene's clock has changed since that run: frame {frame.number} was at "
                    f"{frame.time} s, and is now at {time} s. Put it back, or start a new run"
                )

    def _with_shots(self, first: int) -> Iterator[tuple[Frame, Shot]]:
        """The shots are as that run used them, without the pictures of faulty cameras."""
        stored, wanted = tee(
            frame for frame in self.frames(with_boxes=True) if frame.number >= first
        )
        for shot in self._scene.footage.shots(frame.number for frame in wanted):
            frame = next(f for f in stored if f.number == shot.number)
            yield frame, without_faulty(shot, self._scene.rig.names, frame.faults)

    def _with_pictures(self, first: int) -> Iterator[Frame]:
        return (replace(frame, images=shot.images) for frame, shot in self._with_shots(first))

    def fuse_again(self, fusion: ByFusion, floor: FloorMask | None) -> None:
        """Fusion learns from every frame. Their boxes are in the cache."""
        if not self._scene.footage.live:
            for _ in fusion((shot for _, shot in self._with_shots(0)), floor, overlap=False):
                pass

    def restore(self, tracker: Tracker) -> None:
        """Replay the tracks that are still alive, from their start. Streams cannot go back."""
        if self._oldest_track is not None and not self._scene.footage.live:
            for frame in self._with_pictures(self._oldest_track):
                tracker.update(frame.time or 0, frame.people, frame.images)
        tracker.next_id = self.highest_id + 1

    def remind(self, watch: FaultWatch) -> None:
        """Streams cannot go back, so their cameras are judged anew."""
        if self.last and not self._scene.footage.live:
            earlier = self._scene.footage.shots(spread(self.numbers, _REMINDERS))
            watch.catch_up(earlier, self.last.faults)

    def complete(self, video: VideoSink) -> None:
        """Draw the frames that reached the tables, but not the video."""
        from mvdet.formats.video_writer import add_index, count_frames

        drawn = 0
        for first, path in video_parts(self._out).items():
            if length := count_frames(path):
                add_index(path)
                drawn = int(np.searchsorted(self.numbers, first)) + length
            else:
                path.unlink()
        if drawn < len(self.numbers) and not self._scene.footage.live:
            for frame in self._with_pictures(self.numbers[drawn]):
                video.write(frame)

    def remaining(self, footage: Footage, numbers: Iterable[int]) -> Iterable[int]:
        """The frames after those on disk. For streams, the time goes on from the run's start."""
        last = self.last
        if last is None:
            return numbers
        if isinstance(numbers, np.ndarray):
            return numbers[numbers > last.number]
        written = datetime.fromtimestamp(self._written, UTC)
        footage.start = (last.date or written) - timedelta(seconds=last.time or 0)
        return dropwhile(lambda number: number <= last.number, numbers)
