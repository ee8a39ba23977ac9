"""A video's packets, listed once, with their time stamps mended into one rising clock."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import av
import numpy as np

from mvdet.detections import Array

_MPEG_PERIOD = 2**33
"""MPEG's 90 kHz stamps wrap round after this many ticks, which is 26.5 hours."""


def fingerprint(packet: av.Packet) -> tuple[float, ...]:
    """By which a packet is known again after a seek. NaN stands for what it does not state."""
    values = packet.pos, packet.size, packet.pts, packet.dts
    return tuple(np.nan if value is None else value for value in values)


@dataclass(frozen=True)
class Packets:
    """In the order of decoding."""

    position: Array
    size: Array
    pts: Array
    dts: Array
    is_key: Array
    is_hidden: Array
    """Needed for decoding, but cut off by the file's edit list."""

    @classmethod
    def of(cls, packets: Iterable[av.Packet]) -> Self:
        values = array("d")
        for packet in packets:
            values.extend((*fingerprint(packet), packet.is_keyframe, packet.is_discard))
        position, size, pts, dts, is_key, is_hidden = np.reshape(values, (-1, 6)).T
        return cls(position, size, pts, dts, is_key > 0, is_hidden > 0)

    def __len__(self) -> int:
        return len(self.size)

    def find(self, packet: av.Packet) -> int | None:
        """Its index, if it can be told from the others."""
        position, size, pts, _ = fingerprint(packet)
        alike = (self.position == position) & (self.size == size) & (self.pts == pts)
        return int(alike.argmax()) if alike.sum() == 1 else None

    def stamps(self, in_decoding_order: bool, wraps: bool) -> Array | None:
        """Each packet's time in ticks. Where the stamps start again, time goes on."""
        shown = self.dts if in_decoding_order else self.pts
        stated = np.flatnonzero(np.isfinite(shown))
        if len(stated) < min(len(self), 2):
            return None
        shown = _filled(shown)
        decoded = _filled(self.dts)
        if wraps:
            shown, decoded = (np.unwrap(s, period=_MPEG_PERIOD) for s in (shown, decoded))
        restarts = np.flatnonzero(np.diff(decoded) < 0) + 1
        first, *later = np.split(shown, restarts)
        steps = np.diff(decoded)
        step = np.median(steps[steps > 0]) if (steps > 0).any() else 1
        parts = [first]
        end = first.max()
        for part in later:
            parts.append(part + (end + step - part.min()))
            end = parts[-1].max()
        return np.concatenate(parts)


def _filled(stamps: Array) -> Array:
    """Some containers stamp only every few packets."""
    stated = np.flatnonzero(np.isfinite(stamps))
    if len(stated) in (0, len(stamps)):
        return stamps
    everywhere = np.arange(len(stamps))
    step = np.ptp(stamps[stated]) / max(np.ptp(stated), 1)
    beyond = everywhere - everywhere.clip(stated[0], stated[-1])
    return np.interp(everywhere, stated, stamps[stated]) + step * beyond
