"""Image files. Every picture in the package is RGB, (height, width, 3), uint8."""

import base64
import io
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from mvdet.detections import Array
from mvdet.errors import InputError, about

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"})
MAX_PIXELS = 80_000_000
"""Of one image. The largest cameras have 64 million, and Pillow warns from 89."""
_DRAWING_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")
_SMALL_JPEG = 2**18
"""Bytes. A whole JPEG takes two bits for each 64 pixels, so one this short is within the limit."""
_REDUCED = (
    0,
    cv2.IMREAD_REDUCED_GRAYSCALE_2,
    cv2.IMREAD_REDUCED_GRAYSCALE_4,
    cv2.IMREAD_REDUCED_GRAYSCALE_8,
)
"""By the number of halvings. Despite their names, these flags leave the colours to others."""


def _check_size(data: bytes) -> None:
    """From the header alone, before any memory is taken."""
    try:
        with Image.open(io.BytesIO(data)) as header:
            too_large = header.width * header.height > MAX_PIXELS
    except Image.DecompressionBombError:
        too_large = True
    except (OSError, ValueError):
        return  # OpenCV has the last word on what is an image.
    if too_large:
        raise InputError(f"the image has more than the limit of {MAX_PIXELS:,} pixels")


def decode_image(data: bytes, halvings: int = 0) -> Array:
    """A JPEG is halved as it is decoded, up to three times, which saves time."""
    is_jpeg = data.startswith(b"\xff\xd8")
    if not is_jpeg or len(data) > _SMALL_JPEG:
        _check_size(data)
    # libjpeg fills a cut-off file with grey and calls that a success.
    cut = is_jpeg and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda")
    image = None
    if data and not cut:
        with suppress(cv2.error):
            flags = cv2.IMREAD_COLOR_RGB | _REDUCED[min(halvings, 3) * is_jpeg]
            image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if image is None:
        raise InputError("the image is corrupt or cut short")
    return image


def decode_drawing(data: bytes) -> Array:
    """As on white paper. Plans often have a clear ground, which OpenCV would make black."""
    _check_size(data)
    try:
        with Image.open(io.BytesIO(data), formats=_DRAWING_FORMATS) as file:
            drawing = ImageOps.exif_transpose(file).convert("RGBA")
    except (OSError, ValueError, SyntaxError):
        raise InputError(f"not a whole picture in {', '.join(_DRAWING_FORMATS)} format") from None
    paper = Image.new("RGB", drawing.size, "white")
    paper.paste(drawing, mask=drawing)
    return np.asarray(paper)


def read_image(path: Path, halvings: int = 0) -> Array:
    with about(path):
        try:
            return decode_image(path.read_bytes(), halvings)
        except OSError as error:
            raise InputError(error.strerror or str(error)) from None


def encode_image(image: Array, suffix: str = ".jpg", *options: int) -> bytes:
    """It may also be grey, or RGBA."""
    if image.ndim == 3:
        image = cv2.cvtColor(
            image, cv2.COLOR_RGBA2BGRA if image.shape[2] == 4 else cv2.COLOR_RGB2BGR
        )
    return cv2.imencode(suffix, image, options)[1].tobytes()


def data_address(kind: str, data: bytes) -> str:
    """One that holds the file itself."""
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def write_image(path: Path, image: Array, *options: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_image(image, path.suffix, *options))
