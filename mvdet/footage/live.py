"""Live streams: each decoded on its own thread, and sampled at the present moment."""

import atexit
import logging
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import count, takewhile, zip_longest

import av

from mvdet.detections import Array
from mvdet.errors import InputError, StreamDown
from mvdet.footage import Shot
from mvdet.formats.addresses import origin
from mvdet.formats.video import Display, decoded, has_clock
from mvdet.geometry.camera import Size, same_shape, size_of

log = logging.getLogger(__name__)

STALE = 1.0
"""Seconds without a new picture after which a camera counts as down."""
FROZEN = 10.0
"""Seconds of pictures that are equal to the last bit, after which a camera counts as frozen."""
TIMEOUT = 5.0
"""Seconds of silence after which a connection is made anew."""
FIRST_FRAME = 15.0
"""Seconds to wait at the start. A stream shows nothing before its first key frame."""
_RETRY = 0.5
"""Seconds between tries to connect."""
_DELAY = 0.1
"""Seconds behind the present, so that each camera's frame for that moment has arrived."""
_MOST_OFFSET = 10.0
"""Seconds between live cameras, whose frames wait in memory for that long."""
_MOST_BUFFERING = 0.5
"""Seconds by which a picture can have been held up. Any more, and its stamp is not believed."""
_SETTLING = 0.3
_COUNTING = 1.0
"""Seconds to let the first burst of an unstamped stream pass, and then to count its frames."""
_OPTIONS = {"rtsp_flags": "prefer_tcp", "analyzeduration": "500000"}
_USUAL_RATE = 25
"""Frames a second, until a stream has told its own."""
_MOST_LATE = 1.5
"""Frame intervals: a slow camera's picture stands until its next is overdue."""
_SAMPLE_STEP = 97
"""Bytes between those that tell a frozen picture. A prime does not keep to one column."""


class _Stream(threading.Thread):
    def __init__(self, name: str, url: str, offset: float, keep: float, rate: float | None) -> None:
        super().__init__(daemon=True)
        self.camera = name
        self.url = url
        self.offset = offset
        self.keep = keep
        self.frames: deque[tuple[float, av.VideoFrame, Display]] = deque()
        self.rate = rate
        self.fault = "no picture has come"
        self.lock = threading.Lock()
        self.stopped = threading.Event()

    def __str__(self) -> str:
        return f"camera '{self.camera}' ({origin(self.url)})"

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
        with av.open(self.url, options=_OPTIONS, timeout=TIMEOUT) as container:
            stream = container.streams.video[0]
            stamped = has_clock(container)
            if stamped and not self.rate:
                self.rate = float(stream.average_rate or stream.guessed_rate or _USUAL_RATE)
            clock = _Clock()
            display = None
            arrivals = list[float]()
            last = b""
            changed = time.monotonic()
            for packet in container.demux(stream):
                now = time.monotonic()
                if self.stopped.is_set():
                    return
                for frame in decoded(stream, packet) or ():
                    display = display or Display(frame)
                    if not self.rate:
                        arrivals.append(now)
                        self.rate = _counted_rate(arrivals)
                    sample = memoryview(frame.planes[0])[::_SAMPLE_STEP].tobytes()
                    if sample != last:
                        last = sample
                        changed = now
                    frozen = now - changed > FROZEN
                    self.fault = "its picture is frozen" if frozen else "no picture has come"
                    taken = clock.taken(frame.time if stamped else None, now) + self.offset
                    with self.lock:
                        if not frozen:
                            self.frames.append((taken, frame, display))
                        while self.frames and self.frames[0][0] < taken - self.keep:
                            self.frames.popleft()

    def picture(self, moment: float, within: float) -> Array | None:
        with self.lock:
            nearest = min(self.frames, key=lambda item: abs(item[0] - moment), default=None)
        if nearest is None or abs(nearest[0] - moment) > within:
            return None
        _, frame, display = nearest
        return display(frame)


class _Clock:
    """Ties a camera's stamps to our clock. Frames arrive in bursts, so the least lag counts."""

    def __init__(self) -> None:
        self.lag = float("inf")

    def taken(self, stamp: float | None, now: float) -> float:
        if stamp is None:
            return now
        # The lag may creep up, and is pulled up, to follow a clock that is slow or jumps back.
        self.lag = max(min(self.lag + 1e-4, now - stamp), now - stamp - _MOST_BUFFERING)
        return stamp + self.lag


def _counted_rate(arrivals: list[float]) -> float | None:
    steady = [arrival for arrival in arrivals if arrival > arrivals[0] + _SETTLING]
    if len(steady) < 2 or steady[-1] - steady[0] < _COUNTING:
        return None
    return round((len(steady) - 1) / (steady[-1] - steady[0]), 1)


class LiveFootage:
    """Frame numbers count ticks of the first camera's rate. Ticks that have passed are skipped."""

    live = True

    def __init__(
        self, urls: dict[str, str], offsets: Sequence[float], rates: Sequence[float | None] = ()
    ) -> None:
        spread = max(offsets) - min(offsets)
        if spread > _MOST_OFFSET:
            raise InputError(
                f"the offsets of live cameras may differ by {_MOST_OFFSET:g} s at most"
            )
        self._streams = [
            _Stream(name, url, offset - min(offsets), spread + 3 * _DELAY, rate)
            for (name, url), offset, rate in zip_longest(urls.items(), offsets, rates)
        ]
        for stream in self._streams:
            stream.start()
        atexit.register(self.close)
        deadline = time.monotonic() + FIRST_FRAME
        while not all(s.frames and s.rate for s in self._streams) and time.monotonic() < deadline:
            time.sleep(0.05)
        first = [stream.picture(0, float("inf")) for stream in self._streams]
        self.sizes: list[Size | None] = [
            None if image is None else size_of(image) for image in first
        ]
        """None for a camera that is down at the start; it may join later."""
        if not any(self.sizes):
            self.close()
            stream = self._streams[0]
            raise StreamDown(f"no stream answers; {stream}: {stream.fault}")
        self.fps: float | None = next((s.rate for s in self._streams if s.rate), _USUAL_RATE)
        self.start: datetime | None = None
        """Set it to count the time from an earlier run's start, and not from frame 0."""

    def close(self) -> None:
        atexit.unregister(self.close)
        for stream in self._streams:
            stream.stopped.set()
        for stream in self._streams:
            stream.join(STALE)

    def select(self, start: int = 0, stop: int | None = None, step: int = 1) -> Iterable[int]:
        return takewhile(lambda number: stop is None or number < stop, count(start, step))

    def shots(self, numbers: Iterable[int]) -> Iterator[Shot]:
        return (shot for shot in self.ticks(numbers) if any(i is not None for i in shot.images))

    def ticks(self, numbers: Iterable[int]) -> Iterator[Shot]:
        """The shots, and also the moments at which every camera is down."""
        interval = 1 / (self.fps or _USUAL_RATE)
        up = [True] * len(self._streams)
        zero: float | None = None
        for number in numbers:
            if zero is None:  # The first frame that is asked for is the present one.
                zero = time.monotonic() - _DELAY - number * interval
                now = datetime.now(UTC) - timedelta(seconds=_DELAY)
                start = self.start or now - timedelta(seconds=number * interval)
                outage = (now - start).total_seconds() - number * interval
            moment = zero + number * interval
            wait = moment + _DELAY - time.monotonic()
            if wait < -interval:
                continue
            time.sleep(max(wait, 0))
            images = [self._picture(view, moment) for view in range(len(up))]
            for view, (stream, image) in enumerate(zip(self._streams, images, strict=True)):
                if up[view] and image is None:
                    log.warning("%s is down: %s; reconnecting", stream, stream.fault)
                elif not up[view] and image is not None:
                    log.warning("camera '%s' is back, from frame %d", stream.camera, number)
                up[view] = image is not None
            seconds = number * interval + outage
            date = (start + timedelta(seconds=seconds)).astimezone()
            yield Shot(number, seconds, images, date=date)

    def _picture(self, view: int, moment: float) -> Array | None:
        stream = self._streams[view]
        size = self.sizes[view]
        image = stream.picture(moment, max(STALE, _MOST_LATE / (stream.rate or _USUAL_RATE)))
        if image is not None and size is not None and not same_shape(size_of(image), size):
            stream.fault = "its picture changed shape"
            return None
        return image
