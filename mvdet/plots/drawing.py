"""Colours and labels for pictures drawn with OpenCV."""

import colorsys
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.plots.fonts import lettering
from mvdet.plots.labels import apart

Colour: TypeAlias = tuple[int, int, int]
PAPER = (22, 25, 31)
PANEL = (36, 41, 50)
RULE = (58, 65, 78)
INK = (232, 235, 240)
ZONE = (90, 170, 255)
LINE = (255, 200, 80)
AREA = (200, 206, 216)
_FONT = cv2.FONT_HERSHEY_SIMPLEX, 0.42


def colour_of(identity: int) -> Colour:
    """Neighbouring numbers get distant hues."""
    red, green, blue = colorsys.hsv_to_rgb(identity * 0.618034 % 1, 0.72, 1)
    return int(255 * red), int(255 * green), int(255 * blue)


def point(xy: Array) -> tuple[int, int]:
    x, y = np.rint(xy).clip(-30_000, 30_000)
    return int(x), int(y)


def label(
    image: Array, text: str, at: Array, ink: Colour = INK, ground: Colour | None = None
) -> None:
    """`at` is the text's lower left corner. It moves if the text would leave the picture."""
    width, height = _size_of(text)
    x, y = point(np.clip(at, [0, height + 6], [image.shape[1] - width - 6, image.shape[0]]))
    if ground:
        cv2.rectangle(image, (x, y - height - 6), (x + width + 5, y), ground, cv2.FILLED)
    if text.isascii():  # OpenCV's font has little else, but is the quicker.
        cv2.putText(image, text, (x + 3, y - 4), *_FONT, ink, 1, cv2.LINE_AA)
    else:
        region = image[max(y - height - 6, 0) : y, max(x + 3, 0) :][:, :width]
        cover = lettering(text)[: region.shape[0], : region.shape[1]]
        region[:] = region + cover * np.subtract(ink, region, dtype=float)


def _size_of(text: str) -> tuple[int, int]:
    """As OpenCV gives it, without the margin."""
    if text.isascii():
        width, height = cv2.getTextSize(text, *_FONT, 1)[0]
        return width, height
    height, width = lettering(text).shape[:2]
    return width, height - 6


class Name(NamedTuple):
    text: str
    middle: Array
    ink: Colour = INK


def write_names(image: Array, names: Sequence[Name], top: int = 0) -> None:
    """None over another, and none in the first `top` rows, which a caption has."""
    halves = np.reshape([np.add(_size_of(name.text), 6) / 2 for name in names], (-1, 2))
    middles = np.reshape([name.middle for name in names], (-1, 2))
    boxes = np.hstack([middles - halves, middles + halves])
    corners = boxes[:, [0, 3]] + apart(boxes, [0, top, image.shape[1], image.shape[0]])
    for name, corner in zip(names, corners, strict=True):
        label(image, name.text, corner, name.ink, PAPER)


def outline(
    image: Array, points: Array, colour: Colour, closed: bool = True, width: int = 1
) -> None:
    fine = np.rint(points.clip(-30_000, 30_000) * 8).astype(np.int32)
    cv2.polylines(image, [fine], closed, colour, width, cv2.LINE_AA, 3)


def arrow(image: Array, start: Array, end: Array, colour: Colour) -> None:
    cv2.arrowedLine(image, point(start), point(end), colour, 1, cv2.LINE_AA, tipLength=0.3)


def grid_step(extent: float) -> float:
    """One metre, or a round multiple of it that keeps a large floor legible."""
    return float(next((step for step in (1, 2, 5, 10, 20) if extent / step <= 60), 50))
