"""Writing H.264 for browsers, so that the file plays whenever the run dies."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from mvdet.detections import Array
from mvdet.formats.files import GrowingFile, atomic
from mvdet.geometry.camera import size_of

_FRAGMENTS = {"movflags": "frag_every_frame+empty_moov+default_base_moof", "flush_packets": "1"}
"""Each frame is a fragment of its own, and needs no index at the end of the file."""
_ENCODER = {"preset": "veryfast", "crf": "23", "tune": "zerolatency"}
_LONGEST_PAUSE = 10_000
"""Milliseconds for which a frame is shown, however long the outage that follows it."""


class _Pipe(bytearray):
    """What the muxer has written since it was last emptied."""

    def write(self, data: bytes) -> int:
        self.extend(data)
        return len(data)


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[Array, float], None]]:
    """Give a function that appends an RGB picture at a time in seconds."""
    path.unlink(missing_ok=True)
    pipe = _Pipe()
    container = av.open(pipe, "w", "mp4", _FRAGMENTS)  # type: ignore[call-overload]
    stream = container.add_stream("libx264", options=_ENCODER)
    stream.codec_context.pix_fmt = "yuv420p"
    stream.codec_context.time_base = Fraction(1, 1000)
    last: tuple[int, int] | None = None  # The last frame's own time, and its time in the video.

    def write(image: Array, seconds: float) -> None:
        nonlocal last
        even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
        now = round(1000 * seconds)
        if last is None:
            stream.codec_context.width, stream.codec_context.height = size_of(even)
        last = now, last[1] + min(max(now - last[0], 1), _LONGEST_PAUSE) if last else 0
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(even), format="rgb24")
        frame.pts = last[1]
        container.mux(stream.encode(frame))
        file.append(bytes(pipe))
        pipe.clear()

    with closing(GrowingFile(path)) as file:
        try:
            yield write
        finally:
            is_sound = last is not None and not pipe  # After a failed write, a fragment is missing.
            if is_sound:
                container.mux(stream.encode())
            container.close()
            if is_sound:
                file.append(bytes(pipe))
    if is_sound:
        add_index(path)


def add_index(path: Path) -> None:
    """Make it a plain MP4, in which all players can seek. Failing that, it still plays."""
    with (
        suppress(OSError, av.FFmpegError),
        atomic(path) as temporary,
        av.open(str(path.absolute())) as source,
        av.open(str(temporary.absolute()), "w", "mp4", {"movflags": "+faststart"}) as copy,
    ):
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                copy.mux(packet)


def count_frames(path: Path) -> int:
    """0 for a file that does not play."""
    try:
        with av.open(str(path.absolute())) as container:
            return sum(1 for packet in container.demux(video=0) if packet.size)
    except (av.FFmpegError, IndexError):
        return 0
