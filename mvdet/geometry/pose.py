"""A camera's pose, and its focal length if need be, from points on the floor."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.optimize import least_squares

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.geometry.camera import Camera, apply_affine, lift

_MOST_FOCAL_DOUBT = 0.1
_MOST_PLACE_DOUBT = 0.2
"""As shares of the value, and of the distance to the points, for clicks that are a pixel off."""


def _check_spread(points: Array, where: str) -> None:
    """A plane's pose needs four points of which no three lie on one line."""
    distinct = np.unique(points, axis=0)
    if len(distinct) < 4:
        raise InputError(f"4 or more different points are needed {where}, not {len(distinct)}")
    for left_out in range(len(distinct)):
        rest = np.delete(distinct, left_out, axis=0)
        long, short = np.linalg.svd(rest - rest.mean(axis=0), compute_uv=False)
        if short < 0.01 * long:
            raise InputError(
                f"the points, or all but one, lie on one line {where}, which cannot fix a pose. "
                "Spread them over the floor"
            )


def solve_pose(lens: Camera, pixels: Array, floor: Array, free_focal: bool) -> Camera:
    """`lens` gives the intrinsics; its pose is not used. (N, 2) pixels show (N, 2) floor points."""
    _check_spread(floor, "on the floor")
    _check_spread(pixels, "in the picture")
    middle = floor.mean(axis=0)
    points = lift(floor - middle)

    def camera(values: Array) -> Camera:
        K = lens.K.copy()
        K[:2, :2] *= np.exp(values[6]) if free_focal else 1
        return replace(lens, K=K, R=cv2.Rodrigues(values[:3])[0], centre=values[3:6])

    def misfit(values: Array) -> Array:
        return (camera(values).project(points)[0] - pixels).ravel()

    fits = []
    for zoom in (0.4, 1, 2.5) if free_focal else (1,):
        ideal = lens.lens.undistort(apply_affine(np.linalg.inv(lens.K), pixels))[0] / zoom
        # A plane has two poses that fit almost alike; refine both.
        _, turns, shifts, _ = cv2.solvePnPGeneric(
            points, ideal, np.eye(3), None, flags=cv2.SOLVEPNP_IPPE
        )
        for turn, shift in zip(turns, shifts, strict=True):
            centre = -cv2.Rodrigues(turn)[0].T @ shift
            start = np.concatenate([turn.ravel(), centre.ravel(), [np.log(zoom)] * free_focal])
            if np.isfinite(start).all():
                fits.append(least_squares(misfit, start, x_scale="jac"))
    if not fits:
        raise InputError("no pose fits these points")
    best = min(fits, key=lambda fit: fit.cost)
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
    solved = camera(best.x)
    return replace(solved, centre=solved.centre + lift(middle))
