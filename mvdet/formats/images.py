"""Image files. Every picture in the package is RGB, (height, width, 3), uint8."""

from pathlib import Path

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError, about

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"})


def decode_image(data: bytes) -> Array:
    # libjpeg fills a cut-off file with grey and calls that a success.
    cut = data.startswith(b"\xff\xd8") and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda")
    buffer = np.frombuffer(data, np.uint8)
    image = cv2.imdecode(buffer, cv2.IMREAD_COLOR_RGB) if data and not cut else None
    if image is None:
        raise InputError("the image is corrupt or cut short")
    return image


def read_image(path: Path) -> Array:
    with about(path):
        try:
            return decode_image(path.read_bytes())
        except OSError as error:
            raise InputError(error.strerror or str(error)) from None


def encode_image(image: Array, suffix: str = ".jpg", *options: int) -> bytes:
    ordered = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(suffix, ordered, options)[1].tobytes()


def write_image(path: Path, image: Array, *options: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_image(image, path.suffix, *options))
