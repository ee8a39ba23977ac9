"""Norpix .seq videos, as in Caltech Pedestrian."""

import struct
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.formats.files import reading
from mvdet.formats.images import decode_image

MAGIC = struct.pack("<I", 0xFEED) + "Norpix seq".encode("utf-16-le")
_RAW = {100: cv2.COLOR_GRAY2RGB, 200: cv2.COLOR_BGR2RGB, 101: cv2.COLOR_BayerGBRG2RGB}
_COMPRESSED = (102, 201, 1, 2)
"""The header's codes for JPEG and PNG frames."""


class SeqFile:
    times: Array | None = None
    start: datetime | None = None

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = [path]
        with reading(path, "a .seq file"), path.open("rb") as file:
            header = file.read(1024)
            length = path.stat().st_size
            if len(header) < 1024 or not header.startswith(MAGIC):
                raise InputError("not a Norpix .seq file, or cut within its header")
            version = struct.unpack_from("<i", header, 28)[0]
            width, height, _, _, size, self._format, count, _, slot = struct.unpack_from(
                "<9I", header, 548
            )
            self.size = width, height
            first = 8192 if version >= 5 else 1024
            if self._format in _COMPRESSED:
                self._spans = _walk(file, first, length, count)
            elif self._format in _RAW and slot >= size > 0:
                self._spans = [(at, size) for at in range(first, length - size + 1, slot)][
                    : count or None
                ]
            else:
                raise InputError(f"image format {self._format} is not supported")
            if len(self._spans) < max(count, 1):
                raise InputError(f"cut short: it holds {len(self._spans)} of its {count} frames")
        self.numbers = np.arange(len(self._spans))

    def read(self, index: int) -> Array:
        start, length = self._spans[index]
        with reading(self.path, "a whole .seq file", cv2.error), self.path.open("rb") as file:
            file.seek(start)
            data = file.read(length)
            if self._format in _COMPRESSED:
                return decode_image(data)
            pixels = np.frombuffer(data, np.uint8).reshape(*self.size[::-1], -1)
            return cv2.cvtColor(pixels, _RAW[self._format])


def _walk(file: BinaryIO, at: int, end: int, count: int) -> list[tuple[int, int]]:
    """Where each picture lies. There is no index: each record starts with its own length."""

    def word(position: int) -> int:
        file.seek(position)
        return int.from_bytes(file.read(4), "little")

    padding = 16 if word(at + word(at) + 8) == 0 else 8
    spans: list[tuple[int, int]] = []
    while at < end and (not count or len(spans) < count):
        length = word(at)
        if length <= 4 or at + length > end:
            raise InputError(f"cut short or corrupt at frame {len(spans)}")
        spans.append((at + 4, length - 4))
        at += length + padding
    return spans
