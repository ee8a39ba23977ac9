"""Reading video files, through PyAV."""

import heapq
import itertools
import threading
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from mvdet.detections import Array
from mvdet.errors import InputError, about
from mvdet.formats.files import reading
from mvdet.formats.packets import Packets
from mvdet.geometry.camera import size_of

_STAMPED_AS_DECODED = ("avi", "asf")
"""These stamp packets in the order of decoding, which B-frames make differ from showing."""
_REORDERING = 32
"""Packets within which any frame is shown: twice the depth that H.264 allows."""
_NEARBY = 100
"""Packets that are quicker to read through than to seek over."""


class Display:
    """Turns one stream's frames into the RGB pictures that a player would show."""

    def __init__(self, first: av.VideoFrame) -> None:
        tag = first.side_data.get("DISPLAYMATRIX")
        matrix: Array = np.frombuffer(bytes(tag), np.int32).reshape(3, 3) if tag else np.eye(3)
        self._swapped = abs(matrix[0, 1]) > abs(matrix[0, 0])
        signs = matrix[[1, 0], [0, 1]] if self._swapped else np.diag(matrix)[:2]
        self._x, self._y = np.where(signs < 0, -1, 1)
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Array:
        image = self._reformatter.reformat(frame, format="rgb24").to_ndarray()
        image = image.swapaxes(0, 1) if self._swapped else image
        return np.ascontiguousarray(image[:: self._y, :: self._x])


def has_clock(container: av.container.InputContainer) -> bool:
    """For a raw stream, FFmpeg makes up stamps at 25 frames a second."""
    return not av.format.Flags(container.format.flags) & av.format.Flags.no_timestamps


def decoded(stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame] | None:
    """None for a packet that is corrupt."""
    try:
        return stream.decode(packet)
    except av.FFmpegError:
        return None


class VideoFile:
    """Frames by index, from the first that can be shown. A corrupt one shifts no other.

    Each packet goes to the decoder marked with its *rank*, its place in the order of showing.
    """

    start: datetime | None = None

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = [path]
        self._lock = threading.Lock()
        self._container: av.container.InputContainer | None = None
        self._current: av.VideoFrame | None = None
        self._frames: Iterator[av.VideoFrame] = iter(())
        self._reached = 0
        """The rank that was last asked for."""
        with reading(path, "a readable video", av.FFmpegError):
            container = self._open()
            self._packets = Packets.of(packet for _, packet in self._ahead)
            if not len(self._packets):
                _no_frames()
            kind = container.format.name
            unordered = kind in _STAMPED_AS_DECODED or bool(np.isnan(self._packets.pts).any())
            stamps = self._packets.stamps(unordered, wraps=kind.startswith("mpeg"))
            tick = float(self._stream.time_base or 0) if has_clock(container) else 0
            self.created = container.metadata.get("creation_time")
            self._rank_packets(None if unordered else stamps)
            shown = self._first_look(unordered)
        self._shown = np.sort(self._ranks[shown])
        self.numbers = np.arange(len(self._shown))
        self.times: Array | None = None
        self.first_stamp = 0.0
        """Seconds, on the file's own clock."""
        if stamps is not None and tick:
            stamps = np.sort(stamps[shown])
            self.times = (stamps - stamps[0]) * tick
            self.first_stamp = stamps[0] * tick
        self.close()

    def _open(self) -> av.container.InputContainer:
        self.close()
        self._container = av.open(str(self.path.absolute()))
        if not self._container.streams.video:
            raise InputError("it holds no video")
        self._stream = self._container.streams.video[0]
        self._ahead: Iterator[tuple[int, av.Packet]] = enumerate(self._demux(self._container))
        self._next = 0
        return self._container

    def _demux(self, container: av.container.InputContainer) -> Iterator[av.Packet]:
        return (packet for packet in container.demux(self._stream) if packet.size)

    def close(self) -> None:
        """It opens again when it is next read."""
        if self._container is not None:
            self._container.close()
        self._container = None
        self._current = None

    def _rank_packets(self, stamps: Array | None) -> None:
        order = np.arange(len(self._packets)) if stamps is None else stamps.argsort(kind="stable")
        self._ranks = order.argsort()
        keys = np.flatnonzero(self._packets.is_key)
        self._keys = keys if len(keys) else np.zeros(1, int)
        self._key_ranks = self._ranks[self._keys]
        self._counted: Array | None = None

    def _first_look(self, unordered: bool) -> Array:
        """Learn the size, and which packets are shown: a cut file begins with some that are not."""
        key = int(self._keys[0])
        self.close()
        self._go_to(key)
        frames = self._decode()
        first = next(frames, None) or _no_frames()
        self._display = Display(first)
        self.size = size_of(self._display(first))
        shown = ~self._packets.is_hidden & (self._ranks >= (first.pts or 0))
        if unordered and self._stream.codec_context.has_b_frames:
            early = [frame.pts or 0 for frame in (first, *itertools.islice(frames, _REORDERING))]
            shown[: key + _REORDERING // 2] = np.isin(self._ranks, early)[: key + _REORDERING // 2]
            # Ranks can now be had only by counting the frames as they come, from the first.
            self._counted = shown
            self._keys = self._keys[:1]
            self._key_ranks = self._key_ranks[:1]
        return np.asarray(shown)

    def _go_to(self, key: int) -> None:
        """Make the packet with that index the next."""
        near = self._container is not None and 0 <= key - self._next <= _NEARBY
        if not near and not (key > _NEARBY and self._seek_before(key)):
            self._open()
        for _ in itertools.islice(self._ahead, key - self._next):
            self._next += 1
        self._stream.codec_context.flush_buffers()

    def _seek_before(self, key: int) -> bool:
        """Containers land where they like, so the place is verified."""
        container = self._container or self._open()
        earlier = self._keys[max(int(np.searchsorted(self._keys, key)) - 1, 0)]
        for stamp in self._packets.pts[[key, earlier]]:
            try:
                container.seek(int(stamp), stream=self._stream)
            except (av.FFmpegError, ValueError):
                return False
            packets = self._demux(container)
            packet = next(packets, None)
            index = None if packet is None else self._packets.find(packet)
            if packet and index is not None and index <= key:
                self._ahead = enumerate(itertools.chain([packet], packets), index)
                self._next = index
                return True
        return False

    def _decode(self) -> Iterator[av.VideoFrame]:
        waiting: list[int] = []
        for index, packet in itertools.chain(self._ahead, [(len(self._ranks), None)]):
            is_listed = index < len(self._ranks)  # The file may have grown since.
            self._next = index + 1
            if packet and is_listed:
                packet.pts = int(self._ranks[index])
            frames = decoded(self._stream, packet if is_listed else None)
            counts = is_listed and self._counted is not None and self._counted[index]
            if counts and frames is not None:
                heapq.heappush(waiting, index)
            for frame in frames or ():
                frame.pts = heapq.heappop(waiting) if waiting else frame.pts
                yield frame
            if not is_listed:
                return

    def read(self, index: int) -> Array:
        rank = self._shown[index]
        key = int(self._keys[max(np.searchsorted(self._key_ranks, rank, "right") - 1, 0)])
        with self._lock, about(self.path):
            try:
                if self._current is None or rank < self._reached or key > self._next:
                    self._go_to(key)
                    self._frames = self._decode()
                    self._current = None
                self._reached = rank
                while self._current is None or (self._current.pts or 0) < rank:
                    self._current = next(self._frames)
            except (StopIteration, av.FFmpegError, OSError):
                self._current = None
            if self._current is None or self._current.pts != rank or self._current.is_corrupt:
                raise InputError(f"frame {index} is corrupt")
            return self._display(self._current)


def _no_frames() -> av.VideoFrame:
    raise InputError("it has no frame that can be decoded")
