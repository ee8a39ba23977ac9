"""Live streams: each decoded on its own thread, and sampled at the present moment."""

import atexit
import logging
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, takewhile

import av
from av.video.reformatter import VideoReformatter

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.footage import Shot
from mvdet.formats.addresses import origin
from mvdet.formats.video import to_rgb
from mvdet.geometry.camera import Size, same_shape, size_of

log = logging.getLogger(__name__)

STALE = 1.0
"""Seconds without a new picture after which a camera counts as down."""
FROZEN = 10.0
"""Seconds of pictures that are equal to the last bit, after which a camera counts as frozen."""
TIMEOUT = 5.0
FIRST_FRAME = 15.0
_RETRY = 0.5
_DELAY = 0.1
"""Seconds behind the present, so that each camera's frame for that moment has arrived."""
_MOST_OFFSET = 10.0


class _Stream(threading.Thread):
    def __init__(self, name: str, url: str, offset: float, keep: float) -> None:
        super().__init__(daemon=True)
        self.camera, self.url, self.offset, self.keep = name, url, offset, keep
        self.frames: deque[tuple[float, av.VideoFrame]] = deque()
        self.rate: float | None = None
        self.fault = "no picture has come"
        self.lock, self.stopped = threading.Lock(), threading.Event()
        self._reformatter = VideoReformatter()

    def run(self) -> None:
        while not self.stopped.is_set():
            try:
                self._receive()
                self.fault = "the stream ended"
            except (av.FFmpegError, OSError, IndexError, ValueError) as error:
                # The exception's own text holds the URL, password and all.
                self.fault = getattr(error, "strerror", None) or "it has no video"
            self.stopped.wait(_RETRY)

    def _receive(self) -> None:
        options = {"rtsp_transport": "tcp", "analyzeduration": "500000"}
        with av.open(self.url, options=options, timeout=TIMEOUT) as container:
            stream = container.streams.video[0]
            self.rate = float(stream.average_rate or stream.guessed_rate or 25)
            lag, last, changed = float("inf"), b"", time.monotonic()
            for frame in container.decode(stream):
                now = time.monotonic()
                if self.stopped.is_set():
                    return
                # Frames arrive in bursts. The least lag seen ties their stamps to our clock; it
                # may creep up, to follow a camera whose clock is slow or jumps back.
                stamp = now if frame.time is None else frame.time
                lag = min(lag + 1e-4, now - stamp) if now - stamp < lag + TIMEOUT else now - stamp
                sample = memoryview(frame.planes[0])[::97].tobytes()
                last, changed = sample, changed if sample == last else now
                frozen = now - changed > FROZEN
                self.fault = "its picture is frozen" if frozen else "no picture has come"
                with self.lock:
                    if not frozen:
                        self.frames.append((stamp + lag + self.offset, frame))
                    while self.frames and self.frames[0][0] < stamp + lag + self.offset - self.keep:
                        self.frames.popleft()

    def picture(self, moment: float, within: float) -> Array | None:
        with self.lock:
            nearest = min(self.frames, key=lambda item: abs(item[0] - moment), default=None)
        if nearest is None or abs(nearest[0] - moment) > within:
            return None
        return to_rgb(nearest[1], self._reformatter)


class LiveFootage:
    """Frame numbers count ticks of the first camera's rate. Ticks that have passed are skipped."""

    live = True

    def __init__(self, urls: dict[str, str], offsets: Sequence[float]) -> None:
        spread = max(offsets) - min(offsets)
        if spread > _MOST_OFFSET:
            raise InputError(
                f"the offsets of live cameras may differ by {_MOST_OFFSET:g} s at most"
            )
        self._streams = [
            _Stream(name, url, offset - min(offsets), keep=spread + 3 * _DELAY)
            for (name, url), offset in zip(urls.items(), offsets, strict=True)
        ]
        for stream in self._streams:
            stream.start()
        atexit.register(self.close)
        deadline = time.monotonic() + FIRST_FRAME
        while not all(stream.frames for stream in self._streams) and time.monotonic() < deadline:
            time.sleep(0.05)
        first = [stream.picture(0, float("inf")) for stream in self._streams]
        self.sizes: list[Size | None] = [
            None if image is None else size_of(image) for image in first
        ]
        """None for a camera that is down at the start; it may join later."""
        if not any(self.sizes):
            self.close()
            stream = self._streams[0]
            raise InputError(
                f"no stream answers; camera '{stream.camera}' ({origin(stream.url)}): {stream.fault}"
            )
        self.fps: float | None = next(stream.rate for stream in self._streams if stream.rate)
        self._start: float | None = None

    def close(self) -> None:
        for stream in self._streams:
            stream.stopped.set()
        for stream in self._streams:
            stream.join(STALE)

    def select(self, start: int = 0, stop: int | None = None, step: int = 1) -> Iterable[int]:
        return takewhile(lambda number: stop is None or number < stop, count(start, step))

    def shots(self, numbers: Iterable[int]) -> Iterator[Shot]:
        interval, up = 1 / (self.fps or 25), [True] * len(self._streams)
        for number in numbers:
            if self._start is None:
                self._start = time.monotonic() - _DELAY - number * interval
            moment = self._start + number * interval
            wait = moment + _DELAY - time.monotonic()
            if wait < -interval:
                continue
            time.sleep(max(wait, 0))
            images = [self._picture(view, moment) for view in range(len(up))]
            for view, (stream, image) in enumerate(zip(self._streams, images, strict=True)):
                if up[view] and image is None:
                    where = origin(stream.url)
                    log.warning(
                        "camera '%s' (%s) is down: %s; reconnecting",
                        stream.camera,
                        where,
                        stream.fault,
                    )
                elif not up[view] and image is not None:
                    log.warning("camera '%s' is back, from frame %d", stream.camera, number)
                up[view] = image is not None
            if any(up):
                yield Shot(number, number * interval, images)

    def _picture(self, view: int, moment: float) -> Array | None:
        stream, size = self._streams[view], self.sizes[view]
        image = stream.picture(moment, max(STALE, 1.5 / (stream.rate or 25)))
        if image is not None and size is not None and not same_shape(size_of(image), size):
            stream.fault = "its picture changed shape"
            return None
        return image
