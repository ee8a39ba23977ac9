"""A recorder's video files as one recording, with the gaps between them."""

import logging
import threading
from collections.abc import Sequence
from datetime import datetime
from operator import itemgetter
from pathlib import Path

import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.footage import frame_rate
from mvdet.formats.names import time_in_name
from mvdet.formats.video import VideoFile

log = logging.getLogger(__name__)

_SEAMLESS = 1.0
"""Seconds. Names are cut to whole seconds, so a file this near the end of the last follows it."""


def set_rate(video: VideoFile, fps: float | None) -> VideoFile:
    """Play it at its true rate. Its gaps stretch along."""
    if fps:
        stated = frame_rate(video.times)
        if video.times is None or stated is None:
            video.times = video.numbers / fps
        else:
            video.times = video.times * (stated / fps)
    return video


def _open_all(paths: Sequence[Path], fps: float | None) -> list[VideoFile]:
    """A recorder that was cut off leaves a broken file. Among dated files, that is a gap."""
    videos = []
    faults = []
    for path in paths:
        try:
            videos.append(set_rate(VideoFile(path), fps))
        except InputError as error:
            if time_in_name(path.name) is None and path != paths[-1]:
                raise
            faults.append(error)
    if not videos:
        raise faults[0]
    for fault in faults:
        log.warning("%s; it is left as a gap", fault)
    return videos


def _dates(videos: Sequence[VideoFile]) -> list[datetime] | None:
    """When each begins: by the names of all, with their folders', or else by the tags of all."""
    named = [time_in_name(video.path.name) or time_in_name(_tail(video.path)) for video in videos]
    if any(named) and not all(named):
        odd = videos[named.index(None)].path
        raise InputError(f"{odd} is not named by its time, as the other videos are; leave it out")
    if all(named):
        dates = [found.time for found in named if found]
    else:
        try:
            dates = [datetime.fromisoformat(video.created or "") for video in videos]
        except ValueError:
            return None
        # A tag may be the time of a copy. Such files would seem to overlap.
        lengths = [_length(video) for video in videos]
        spans = zip(dates, dates[1:], lengths, strict=False)
        if len(dates) == 1 or any((b - a).total_seconds() < n - _SEAMLESS for a, b, n in spans):
            return None
    # Parts of one recording may all carry the time at which it began.
    return dates if len(set(dates)) == len(dates) else None


def _tail(path: Path) -> str:
    """Some recorders keep a folder for each day and hour."""
    return "/".join(path.parts[-5:])


def _length(video: VideoFile) -> float:
    rate = frame_rate(video.times)
    return 0.0 if video.times is None or rate is None else float(video.times[-1]) + 1 / rate


def _starts_by_stamps(videos: Sequence[VideoFile]) -> list[float] | None:
    """Where the stamps run on from file to file, they show the gaps too."""
    stamps = [video.first_stamp for video in videos]
    ends = [stamp + _length(video) / 2 for stamp, video in zip(stamps, videos, strict=True)]
    runs_on = all(stamp > end for stamp, end in zip(stamps[1:], ends, strict=False))
    return [stamp - stamps[0] for stamp in stamps] if runs_on else None


class Segments:
    """Undated files follow each other in the order given."""

    def __init__(self, paths: Sequence[Path], fps: float | None = None) -> None:
        self.files = list(paths)
        videos = _open_all(paths, fps)
        dates = _dates(videos)
        self.start = min(dates) if dates else None
        starts: list[float] | None
        if dates and self.start:
            videos = [
                video for _, video in sorted(zip(dates, videos, strict=True), key=itemgetter(0))
            ]
            starts = [(date - self.start).total_seconds() for date in sorted(dates)]
            slack = _SEAMLESS
        else:
            starts = None if fps else _starts_by_stamps(videos)
            slack = 0.0
        self._videos = videos
        self.size = videos[0].size
        self._skipped = [0] * len(videos)
        """Frames at the start of each file that the one before holds too."""
        self.times = self._join(starts, slack)
        counts = [len(v.numbers) - n for v, n in zip(videos, self._skipped, strict=True)]
        self._ends = np.cumsum(counts)
        self.numbers = np.arange(self._ends[-1])
        self._open = videos[0]
        self._lock = threading.Lock()

    def _join(self, starts: Sequence[float] | None, slack: float) -> Array | None:
        if any(video.times is None for video in self._videos):
            if self.start is not None:
                raise InputError("its videos are raw streams, with no clock; give the camera `fps`")
            return None
        interval = 1 / next(filter(None, (frame_rate(v.times) for v in self._videos)), 25)
        parts = []
        end = 0.0
        for index, video in enumerate(self._videos):
            start = end if starts is None or abs(starts[index] - end) < slack else starts[index]
            times = start + np.asarray(video.times)
            repeated = self._skipped[index] = int((times < end - interval / 2).sum())
            if 2 * repeated > len(times):
                raise InputError(
                    f"{video.path} begins {end - start:.0f} s before the end of "
                    f"{self._videos[index - 1].path.name}. Leave one of them out; or, if they "
                    "play too slowly, give the camera its true `fps`"
                )
            parts.append(times[repeated:])
            end = times[-1] + interval
        return np.concatenate(parts)

    def read(self, index: int) -> Array:
        which = int(np.searchsorted(self._ends, index, "right"))
        video = self._videos[which]
        with self._lock:
            if video is not self._open:
                self._open.close()
                self._open = video
            return video.read(len(video.numbers) - (self._ends[which] - index))
