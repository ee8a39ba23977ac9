"""Video files, through PyAV."""

import heapq
import threading
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from mvdet.detections import Array
from mvdet.errors import InputError, about
from mvdet.formats.files import reading
from mvdet.geometry.camera import size_of


def to_rgb(frame: av.VideoFrame, reformatter: VideoReformatter) -> Array:
    """The picture as a player would show it, with the rotation tag applied."""
    image = reformatter.reformat(frame, format="rgb24").to_ndarray()
    return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)))


class VideoFile:
    """Frames by index. Each is found by its time stamp, so a corrupt one shifts no other."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._reformatter = VideoReformatter()
        with reading(path, "a readable video", av.FFmpegError):
            self._container = av.open(str(path.absolute()))
            if not self._container.streams.video:
                raise InputError("it holds no video")
            self._stream = self._container.streams.video[0]
            # AVI stamps packets in the order of decoding, which B-frames make differ from showing.
            self._restamp = self._container.format.name == "avi" and self._stream.has_b_frames
            self._index()
            self._seek(0)
            self.size = size_of(to_rgb(next(self._frames, None) or _no_frames(), self._reformatter))
            self._seek(0)

    def _index(self) -> None:
        stamps, keys = array("q"), array("q")
        for packet in self._container.demux(self._stream):
            if packet.size and not packet.is_discard:
                stamp = packet.dts if self._restamp else packet.pts
                if stamp is None:
                    raise InputError("its frames have no time stamps; copy it into an MP4 or MKV")
                stamps.append(stamp)
                if packet.is_keyframe and not self._restamp:
                    keys.append(stamp)
        if not stamps:
            _no_frames()
        self._stamps, self._keys = np.sort(stamps), np.unique([min(stamps), *keys])
        self.numbers = np.arange(len(stamps))
        self.times: Array | None = (self._stamps - self._stamps[0]) * float(
            self._stream.time_base or 0
        )

    def _seek(self, key: int) -> None:
        # Some containers land late when asked for a key frame's own stamp, so start one earlier.
        start = int(self._keys[key - 1]) if key else int(self._stamps[0]) - 2**24
        self._container.seek(start if key else max(start, 0), stream=self._stream)
        self._frames = self._decode()
        self._current: av.VideoFrame | None = None
        self._reached = int(self._keys[max(key - 1, 0)])

    def _decode(self) -> Iterator[av.VideoFrame]:
        waiting: list[int] = []
        for packet in self._container.demux(self._stream):
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                continue  # `read` reports the frame that this packet held.
            if self._restamp and packet.dts is not None:
                heapq.heappush(waiting, packet.dts)
            for frame in frames:
                frame.pts = heapq.heappop(waiting) if waiting else frame.pts
                yield frame

    def read(self, index: int) -> Array:
        stamp = self._stamps[index]
        key = int(np.searchsorted(self._keys, stamp, side="right")) - 1
        with self._lock, about(self.path):
            try:
                if stamp < self._reached or self._reached < self._keys[max(key - 1, 0)]:
                    self._seek(key)
                self._reached = stamp
                while self._current is None or (self._current.pts or 0) < stamp:
                    self._current = next(self._frames)
            except (StopIteration, av.FFmpegError):
                self._current = None
            if self._current is None or self._current.pts != stamp or self._current.is_corrupt:
                raise InputError(f"frame {index} is corrupt")
            return to_rgb(self._current, self._reformatter)


def _no_frames() -> av.VideoFrame:
    raise InputError("it has no frame that can be decoded")


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[Array, float], None]]:
    """Give a function that appends an RGB picture at a time in seconds, as H.264 for browsers."""
    with av.open(str(path.absolute()), "w", options={"movflags": "+faststart"}) as container:
        stream = container.add_stream("libx264", options={"preset": "veryfast", "crf": "23"})
        assert isinstance(stream, av.VideoStream)
        stream.pix_fmt, stream.codec_context.time_base = "yuv420p", Fraction(1, 1000)
        last = -1

        def write(image: Array, seconds: float) -> None:
            nonlocal last
            even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
            if last < 0:
                stream.width, stream.height = size_of(even)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(even), format="rgb24")
            frame.pts = last = max(last + 1, round(seconds * 1000))
            container.mux(stream.encode(frame))

        try:
            yield write
        finally:
            if last >= 0:
                container.mux(stream.encode())
