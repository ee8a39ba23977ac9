"""What a calibration file says about one camera."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeVar

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError, RigError
from mvdet.geometry.camera import Camera, Size, same_shape
from mvdet.geometry.lens import FisheyeLens, Lens, OpenCVLens, TsaiLens

T = TypeVar("T")

_MOST_OFF_CENTRE = np.array([0.15, 0.35])
"""How far the principal point may lie from the middle, across and down, in half sides of the
picture. WILDTRACK's real ones reach 0.06 and 0.33."""
_USUAL_SIZES = np.array(
    [
        *([640, 360], [640, 480], [704, 576], [720, 480], [720, 576], [768, 576], [800, 600]),
        *([960, 540], [1024, 768], [1280, 720], [1280, 800], [1280, 960], [1280, 1024]),
        *([1600, 900], [1600, 1200], [1920, 1080], [1920, 1200], [2048, 1536], [2304, 1296]),
        *([2560, 1440], [2592, 1944], [2688, 1520], [3840, 2160]),
    ]
)
_WELL_CENTRED = 0.015
"""The share of half a picture within which a principal point counts as its middle."""
_OPENCV_MODELS = (
    *("opencv", "fullopencv", "plumbbob", "rationalpolynomial", "radtan", "brownconrady", "none"),
)


@dataclass(frozen=True, eq=False)
class Calibration:
    """OpenCV's conventions, world to camera, in the file's own unit. None is "not stated"."""

    K: Array | None = None
    lens: Lens | None = None
    R: Array | None = None
    t: Array | None = None
    size: Size | None = None
    needs: str | None = None
    """What this format's world lacks: "floor", or "floor and scale"."""
    free_form: bool | None = None
    """Whether R comes from keys that anyone may have filled in, with any camera axes."""
    centred: bool | None = None
    """Whether K counts pixels from the middle of the picture."""

    def __or__(self, other: Self) -> Self:
        stated = {field.name: getattr(other, field.name) for field in fields(other)}
        return replace(self, **{key: value for key, value in stated.items() if value is not None})

    def guessed_size(self) -> Size:
        """Twice the principal point; or full HD, where K counts from the middle."""
        if self.K is None or self.centred:
            return 1920, 1080
        return image_size(2 * self.K[:2, 2] + 1)

    def camera(
        self, name: str, metres: float = 1.0, frames: Size | None = None, stretched: bool = False
    ) -> Camera:
        """The camera in metres, in the pixels of frames of size `frames`."""
        if self.K is None:
            raise InputError("the calibration has no intrinsics; add K, or a second file with them")
        if self.R is None or self.t is None:
            raise InputError(
                "the calibration has no pose; add R and t, or a second file with them. "
                "`mvdet calibrate` finds the pose from points on the floor"
            )
        size = self.size or frames
        if size is None:
            raise InputError("the image size is unknown; add `size: [width, height]`")
        K = intrinsics(1, 1, *np.divide(size, 2)) @ self.K if self.centred else self.K
        camera = Camera.from_pose(name, K, self.R, self.t * metres, size, self.lens or Lens())
        camera = replace(camera, stretched=stretched)
        if frames is None:
            return camera
        if self.size is None:
            if stretched or not _suits(K, frames):
                raise RigError(
                    f"the calibration states no image size, and seems made for about "
                    f"{2 * K[0, 2]:.0f}x{2 * K[1, 2]:.0f}, not the frames' {frames[0]}x"
                    f"{frames[1]}. Add the size that was calibrated, as `size: [width, height]`"
                )
        elif not stretched and not same_shape(size, frames):
            raise RigError(
                f"its frames are {frames[0]}x{frames[1]}, but it was calibrated at "
                f"{size[0]}x{size[1]}, another shape. If they were resized, not cropped or "
                "turned, add `stretched: true` to the camera"
            )
        return camera.resized(frames)


def _suits(K: Array, frames: Size) -> bool:
    """Whether the principal point is about where it would be, had K been made for such frames."""
    off_centre = np.abs(2 * K[:2, 2] / frames - 1)
    centred_in_another = (np.abs(2 * K[:2, 2] / _USUAL_SIZES - 1) < _WELL_CENTRED).all(axis=1).any()
    if centred_in_another and off_centre.max() > 4 * _WELL_CENTRED:
        return False
    return bool((off_centre <= _MOST_OFF_CENTRE).all())


def numbers(values: Any, name: str, *shape: int) -> Array:
    """A finite array of `shape`, from nested lists or OpenCV's {rows, cols, data}."""
    try:
        array = np.array(values["data"] if isinstance(values, dict) else values, float)
        array = array.reshape(shape or -1)
    except (ValueError, TypeError, KeyError):
        count = " x ".join(map(str, shape)) or "a list of"
        raise InputError(f"{name} must be {count} numbers") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity")
    return array


def image_size(values: Any) -> Size:
    width, height = numbers(values, "the image size", 2)
    if min(width, height) < 1:
        raise InputError("the image size must be positive")
    return int(width), int(height)


def rotation(values: Any, name: str = "R") -> Array:
    """From a 3x3 matrix or a Rodrigues vector."""
    array = numbers(values, name)
    return cv2.Rodrigues(array)[0] if len(array) == 3 else numbers(array, name, 3, 3)


def lens(values: Any, model: str = "opencv") -> Lens:
    terms = numbers(values, "the distortion")
    if model in ("fisheye", "equidistant"):
        if len(terms) < 4 or terms[4:].any():
            raise InputError(f"a fisheye lens has 4 distortion terms, not {len(terms)}")
        return FisheyeLens(*terms[:4].tolist())
    if model == "tsai":
        return TsaiLens(*numbers(values, "a Tsai lens's dist", 1).tolist())
    if model.replace("_", "") not in _OPENCV_MODELS:
        raise InputError(f"the lens model '{model}' is not supported; use opencv or fisheye")
    if terms[8:].any():
        raise InputError("only OpenCV's first 8 distortion terms are supported")
    return OpenCVLens(*terms[:8].tolist())


def intrinsics(fx: float, fy: float, cx: float, cy: float) -> Array:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)


def pick(cameras: Sequence[tuple[Sequence[str], T]], wanted: str) -> T:
    """From a file of several cameras, each with the names it goes by, the one that is meant."""
    found = [camera for names, camera in cameras if wanted in names]
    if len(found) == 1 or len(cameras) == 1:
        return found[0] if found else cameras[0][1]
    known = ", ".join(names[0] for names, _ in cameras[:20])
    raise InputError(
        f"it has {len(found) or 'no'} cameras named '{wanted}'. "
        f"Add `camera:` beside `file:` with one of: {known}"
    )
