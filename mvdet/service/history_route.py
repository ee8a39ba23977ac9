"""The answer to /api/history."""

from datetime import date
from typing import Any

import cv2
import numpy as np

from mvdet.errors import InputError
from mvdet.formats.images import data_address, encode_image
from mvdet.geometry.grid import Grid
from mvdet.plots.heat import density_of
from mvdet.service.archive import Archive, Digest

_MOST_DAYS = 400
_MOST_DAYS_BY_HOUR = 31
_HEAT_CELLS = 40_000
_MARGIN = 1.0
"""Metres around where people were, into which their heat spreads."""
_CONTRAST = 0.6
"""An exponent that keeps the aisles visible beside a queue."""


def _heat(digest: Digest) -> dict[str, Any] | None:
    """Its picture's first row is at the lowest Y."""
    xy, people = digest.places()
    if not len(xy):
        return None
    grid = Grid.around(np.vstack([xy - _MARGIN, xy + _MARGIN]), _HEAT_CELLS)
    density = density_of(grid, grid.histogram(xy, people))
    level = np.rint(255 * (density / density.max()) ** _CONTRAST).astype(np.uint8)
    colours = cv2.applyColorMap(level, cv2.COLORMAP_INFERNO)[..., ::-1]
    opacity = np.minimum(3 * level.astype(int), 230).astype(np.uint8)
    return {
        "image": data_address("image/png", encode_image(np.dstack([colours, opacity]), ".png")),
        "matrix": [grid.cell, 0, 0, grid.cell, *grid.origin.tolist()],
        "size": grid.shape[::-1],
        "peak": round(float(density.max()), 3),
    }


def history(archive: Archive, first: date, last: date) -> dict[str, Any]:
    days = (last - first).days + 1
    if not 0 < days <= _MOST_DAYS:
        raise InputError(f"ask for 1 to {_MOST_DAYS} days, with the first before the last")
    digest, faults = archive.read(first, last)
    hours = digest.history.by_hour() if days <= _MOST_DAYS_BY_HOUR else {}
    return {
        "first": first,
        "last": last,
        "days": [{"start": d, **t.figures()} for d, t in digest.history.by_day().items()],
        "hours": [{"start": hour.isoformat(), **t.figures()} for hour, t in hours.items()],
        "heat": _heat(digest),
        "faults": faults,
    }
