"""Where people were, as a density."""

from scipy.ndimage import gaussian_filter

from mvdet.detections import Array
from mvdet.geometry.grid import Grid

_BODY = 0.25
"""Metres over which a position is spread."""
_LEAST_SPREAD = 0.8
"""Cells, so that a coarse grid does not show."""


def density_of(grid: Grid, people_per_frame: Array) -> Array:
    """People per square metre."""
    return gaussian_filter(people_per_frame, max(_BODY / grid.cell, _LEAST_SPREAD)) / grid.cell**2
