"""Scratch space on disk, so that memory does not grow with the training set."""

import tempfile
import threading
from collections.abc import Callable, Hashable, Sequence

import cv2
from tqdm import tqdm

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.footage.recording import Recording
from mvdet.formats.images import decode_image, encode_image


class ScratchFile:
    """Bytes by key, in a temporary file that vanishes with the process."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: dict[Hashable, tuple[int, int]] = {}
        self._lock = threading.Lock()

    def __del__(self) -> None:
        self._file.close()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._places

    def __setitem__(self, key: Hashable, data: bytes) -> None:
        with self._lock:
            self._places[key] = self._file.seek(0, 2), self._file.write(data)

    def __getitem__(self, key: Hashable) -> bytes:
        start, length = self._places[key]
        with self._lock:
            self._file.seek(start)
            return self._file.read(length)


class ScratchFrames:
    """Chosen frames, decoded once in order, since training reads them at random."""

    _QUALITY = (
        *(cv2.IMWRITE_JPEG_QUALITY, 97),
        *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
    )

    def __init__(
        self,
        footage: Recording,
        numbers: Sequence[int],
        reduce: Callable[[int, Array], Array] = lambda view, image: image,
    ) -> None:
        self._store = ScratchFile()
        self._views = len(footage.names)
        self.numbers = []
        """The frames that have a picture in some camera."""
        shots = footage.shots(sorted(numbers))
        for shot in tqdm(shots, "Reading frames", len(numbers), leave=False, disable=None):
            self.numbers.append(shot.number)
            for view, image in enumerate(shot.images):
                if image is not None:
                    encoded = encode_image(reduce(view, image), ".jpg", *self._QUALITY)
                    self._store[view, shot.number] = encoded
        if not self.numbers:
            raise InputError("none of the labelled frames is in the footage; check their numbers")

    def has(self, view: int, number: int) -> bool:
        return (view, number) in self._store

    def read(self, view: int, number: int) -> Array:
        return decode_image(self._store[view, number])

    def images(self, number: int) -> list[Array | None]:
        views = range(self._views)
        return [self.read(view, number) if self.has(view, number) else None for view in views]
