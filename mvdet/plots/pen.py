"""Colours and labels for pictures drawn with OpenCV."""

import colorsys
from typing import TypeAlias

import cv2
import numpy as np

from mvdet.detections import Array

Colour: TypeAlias = tuple[int, int, int]
PAPER, PANEL, RULE, INK = (22, 25, 31), (36, 41, 50), (58, 65, 78), (232, 235, 240)
ZONE, LINE = (90, 170, 255), (255, 200, 80)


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
    font = cv2.FONT_HERSHEY_SIMPLEX, 0.42
    (width, height), _ = cv2.getTextSize(text, *font, 1)
    x, y = point(np.clip(at, [0, height + 6], [image.shape[1] - width - 6, image.shape[0]]))
    if ground:
        cv2.rectangle(image, (x, y - height - 6), (x + width + 5, y), ground, cv2.FILLED)
    cv2.putText(image, text, (x + 3, y - 4), *font, ink, 1, cv2.LINE_AA)


def outline(
    image: Array, points: Array, colour: Colour, closed: bool = True, width: int = 1
) -> None:
    fine = np.rint(points.clip(-30_000, 30_000) * 8).astype(np.int32)
    cv2.polylines(image, [fine], closed, colour, width, cv2.LINE_AA, 3)


def grid_step(extent: float) -> float:
    """One metre, or a round multiple of it that keeps a large floor legible."""
    return float(next((step for step in (1, 2, 5, 10, 20) if extent / step <= 60), 50))
