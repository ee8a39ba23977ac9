"""A camera's pose, and its lens if need be, from points on the floor."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

import cv2
import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.geometry.camera import Camera, apply_affine, lift
from mvdet.geometry.lens import OpenCVLens

_MOST_FOCAL_DOUBT = 0.1
"""The relative standard error beyond which the points do not fix the focal length."""
_MOST_PLACE_DOUBT = 0.2
"""As shares of the value, and of the distance to the points, for clicks that are a pixel off."""
_FEWEST_POINTS = (5, 7)
"""To fit k1, and k2 as well. They leave two coordinates over, and five."""
_CLICK_ERROR = 1.0
"""Pixels. A lens that fits this well gets no further term."""
_WORTH_A_TERM = 0.5
"""A term is taken only if it brings the error below this share of what it was."""
_TRIED_K1 = (0.0, -0.25)
"""Where the fit starts from: a plain lens, and a wide one."""
_THINNEST = 0.01
"""The points' spread across their line, against that along it, below which they are a line."""
_TRIED_ZOOMS = (0.4, 1, 2.5)
"""Focal lengths, in picture widths, from which the fit starts: wide, usual and narrow."""


def _check_spread(points: Array, where: str) -> None:
    """A plane's pose needs four points of which no three lie on one line."""
    distinct = np.unique(points, axis=0)
    if len(distinct) < 4:
        raise InputError(f"4 or more different points are needed {where}, not {len(distinct)}")
    for left_out in range(len(distinct)):
        rest = np.delete(distinct, left_out, axis=0)
        long, short = np.linalg.svd(rest - rest.mean(axis=0), compute_uv=False)
        if short < _THINNEST * long:
            raise InputError(
                f"the points, or all but one, lie on one line {where}, which cannot fix a pose. "
                "Spread them over the floor"
            )


class _Fit:
    """Values are a turn, a centre, the logarithm of a zoom on the focal length, k1 and k2."""

    def __init__(self, lens: Camera, pixels: Array, points: Array) -> None:
        self.lens = lens
        self.pixels = pixels
        self.points = points

    def camera(self, values: Array) -> Camera:
        turn, centre, zoom, terms = np.split(values, [3, 6, 7])
        K = self.lens.K.copy()
        K[:2, :2] *= np.exp(zoom.sum())
        lens = OpenCVLens(*terms.tolist()) if len(terms) else self.lens.lens
        return replace(self.lens, K=K, R=cv2.Rodrigues(turn)[0], centre=centre, lens=lens)

    def _misfit(self, values: Array) -> Array:
        return (self.camera(values).project(self.points)[0] - self.pixels).ravel()

    def best(self, lenses: Iterable[Sequence[float]]) -> OptimizeResult:
        """From each of some first guesses at the lens's values."""
        fits = []
        for guess in lenses:
            first = self.camera(np.array([*np.zeros(6), *guess]))
            ideal = first.lens.undistort(apply_affine(np.linalg.inv(first.K), self.pixels))[0]
            # A plane has two poses that fit almost alike; refine both.
            _, turns, shifts, _ = cv2.solvePnPGeneric(
                self.points, ideal, np.eye(3), None, flags=cv2.SOLVEPNP_IPPE
            )
            for turn, shift in zip(turns, shifts, strict=True):
                centre = -cv2.Rodrigues(turn)[0].T @ shift
                start = np.concatenate([turn.ravel(), centre.ravel(), guess])
                if np.isfinite(start).all():
                    fits.append(least_squares(self._misfit, start, x_scale="jac", max_nfev=100))
        if not fits:
            raise InputError("no pose fits these points")
        return min(fits, key=lambda fit: fit.cost)


def is_checkable(points: int, free_lens: bool) -> bool:
    """Whether so many points would show it if the lens or one of them were wrong."""
    return points >= _FEWEST_POINTS[0] + free_lens


def solve_pose(lens: Camera, pixels: Array, floor: Array, free_focal: bool) -> Camera:
    """`lens` gives the intrinsics; its pose is not used. (N, 2) pixels show (N, 2) floor points.

    With `free_focal`, the focal length is found too, and k1 and k2 where the points call for them.
    """
    _check_spread(floor, "on the floor")
    _check_spread(pixels, "in the picture")
    middle = floor.mean(axis=0)
    fit = _Fit(lens, pixels, lift(floor - middle))
    zooms = np.log(_TRIED_ZOOMS)
    best = fit.best(zooms[:, None] if free_focal else [()])
    guesses: Iterable[Sequence[float]] = product(zooms, _TRIED_K1)
    for fewest in _FEWEST_POINTS if free_focal else ():
        if len(pixels) < fewest or np.sqrt(2 * best.cost / len(pixels)) < _CLICK_ERROR:
            break
        bent = fit.best(guesses)
        best = bent if bent.cost < _WORTH_A_TERM**2 * best.cost else best
        guesses = [[*bent.x[6:], 0]]
    doubt = np.sqrt(
        np.abs(np.diag(np.linalg.inv(best.jac.T @ best.jac + 1e-12 * np.eye(len(best.x)))))
    )
    if free_focal and doubt[6] > _MOST_FOCAL_DOUBT:
        raise InputError(
            "these points cannot fix the focal length: they are too close together, or the camera "
            "looks straight down. Add points near and far, or give intrinsics="
        )
    if np.linalg.norm(doubt[3:6]) > _MOST_PLACE_DOUBT * np.linalg.norm(best.x[3:6]):
        raise InputError("these points cannot fix the camera's position; spread them more widely")
    solved = fit.camera(best.x)
    return replace(solved, centre=solved.centre + lift(middle))
