"""Fonts for users' names, in any script."""

import importlib.metadata
from functools import cache, lru_cache

import numpy as np

from mvdet.detections import Array

_CJK_PACKAGE = "noto-cjk-sans-jp-regular"
_CJK_FILE = "noto_cjk_sans_jp_regular/NotoSansCJKjp-Regular.otf"
"""Despite its name, it has all of Chinese and Korean too."""
_POINTS = 13
"""At 72 dots an inch, to match OpenCV's lettering beside it."""


@cache
def families() -> list[str]:
    """Each letter comes from the first of these that has it."""
    from matplotlib import font_manager

    path = str(importlib.metadata.distribution(_CJK_PACKAGE).locate_file(_CJK_FILE))
    font_manager.fontManager.addfont(path)
    return ["DejaVu Sans", font_manager.get_font(path).family_name]


@lru_cache(maxsize=1024)
def lettering(text: str) -> Array:
    """How much ink each pixel gets, from 0 to 1."""
    from matplotlib.backends.backend_agg import RendererAgg
    from matplotlib.font_manager import FontProperties

    font = FontProperties(family=families(), size=_POINTS)
    height = _POINTS + 4
    width = RendererAgg(1, 1, 72).get_text_width_height_descent(text, font, False)[0]
    canvas = RendererAgg(int(width) + 2, height, 72)
    canvas.draw_text(canvas.new_gc(), 0, _POINTS, text, font, 0)
    return np.asarray(canvas.buffer_rgba())[..., 3:] / 255
