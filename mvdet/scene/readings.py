"""From a scene file's calibrations to a site, or to the setting that makes sense of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from mvdet.errors import InputError, RigError, about
from mvdet.formats.calibration import Calibration
from mvdet.formats.cells import METRES
from mvdet.geometry.camera import Camera, Size
from mvdet.geometry.conventions import Convention
from mvdet.geometry.coverage import check_coverage, check_heights, default_area
from mvdet.geometry.grid import Grid
from mvdet.geometry.rig import Rig
from mvdet.geometry.soundness import aim, is_level, is_overhead, is_upright
from mvdet.scene.schema import CameraEntry, Floor, SceneFile
from mvdet.scene.shapes import check_ignored
from mvdet.scene.site import Site

_SOUND_AIM = 0.15
"""The least mean `aim` of a rig that is offered in place of the one that was written."""
_CLEARLY_BETTER = 1.6
"""The factor by which one reading's `aim` must beat another's to speak for it."""
_USUAL_HEIGHTS = (0.8, 40.0)
"""Metres. Narrower than what is accepted, since these only rank guesses."""
_MOST_TRIED_SINGLY = 16
"""In larger rigs, a camera's own convention is not searched for."""

_CHOICES: dict[str, tuple[object, ...]] = {
    "pose": (None, "camera_to_world", "position"),
    "axes": (None, "blender", "unity", "opencv"),
    "floor_axes": (None, ("x", "z"), ("x", "-z")),
    "units": (None, "m", "cm", "mm"),
}
_RARITY = {"camera_to_world": 1, "blender": 0.5, "position": 1.5, "unity": 1.2, "opencv": 1.1}
"""Breaks ties between readings that geometry cannot tell apart. Any other setting has 1."""
_AIM_WEIGHT = 3
"""A third more of the pictures put to use outweighs one more setting."""
_MEANINGS: dict[object, str] = {
    "camera_to_world": "the pose is inverted (camera to world)",
    "position": "t is the camera's position",
    "blender": "the camera has Blender's axes",
    "unity": "the camera has Unity's axes",
    "opencv": "the world is left-handed",
    ("x", "z"): "Y is up (positions are then X and Z)",
    ("x", "-z"): "Y is up (positions are then X and -Z)",
}


@dataclass(frozen=True)
class Written:
    """One camera as the scene file and its calibration files give it."""

    entry: CameraEntry
    calibration: Calibration
    frames: Size | None
    convention: Convention
    metres: float

    @classmethod
    def of(
        cls, scene: SceneFile, entry: CameraEntry, calibration: Calibration, frames: Size | None
    ) -> Self:
        convention = Convention(
            entry.pose or scene.pose, entry.axes or scene.axes, scene.floor_axes
        )
        metres = METRES[entry.units] if entry.units else scene.scale or METRES[scene.units]
        return cls(entry, calibration, frames, convention, metres)

    def changed(self, settings: dict[str, object]) -> Self:
        stated = {key: value for key, value in settings.items() if key != "units"}
        metres = METRES[str(settings["units"])] if "units" in settings else self.metres
        return replace(self, convention=replace(self.convention, **stated), metres=metres)  # type: ignore[arg-type]

    def camera(self, floor: Floor | None) -> Camera:
        calibration = self.calibration
        entry = self.entry
        if calibration.R is not None and calibration.t is not None:
            R, t = self.convention.to_opencv(calibration.R, calibration.t)
            calibration = replace(calibration, R=R, t=t)
        camera = calibration.camera(entry.name, self.metres, self.frames, entry.stretched)
        camera = replace(camera, ignore=tuple(np.array(polygon) for polygon in entry.ignore))
        return _on_floor(camera, floor, self.metres) if floor else camera

    @property
    def has_pose(self) -> bool:
        """Or a part of one, which is a fault."""
        return self.calibration.R is not None or self.calibration.t is not None

    def unposed(self) -> Camera:
        """With its own lens, or else with K as the identity."""
        calibration = replace(self.calibration, R=np.eye(3), t=np.zeros(3))
        if calibration.K is None:
            if self.frames is None:
                raise InputError("it has neither a calibration nor a picture")
            calibration = replace(calibration, K=np.eye(3), size=self.frames)
        camera = replace(self, calibration=calibration, convention=Convention()).camera(None)
        check_ignored(camera)
        return camera

    @property
    def is_mirror(self) -> bool:
        """A left-handed world does that, but so do a camera's axes that mirror its picture."""
        R = self.calibration.R
        return R is not None and self.convention.axes is None and bool(np.linalg.det(R) < 0)

    @property
    def has_opencv_axes(self) -> bool:
        axes = self.convention.axes
        return axes == "opencv" if axes else not self.calibration.free_form


def _on_floor(camera: Camera, floor: Floor, metres: float) -> Camera:
    origin, x, y = np.array([floor.origin, floor.x, floor.y]) * metres
    x = x - origin
    z = np.cross(x, y - origin)
    if np.linalg.norm(z) <= 1e-3 * np.linalg.norm(x) * np.linalg.norm(y - origin):
        raise InputError("the three points of `floor` lie on one line")
    axes = np.stack([x, np.cross(z, x), z])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    return replace(camera, R=camera.R @ axes.T, centre=axes @ (camera.centre - origin))


class _Rigs:
    """Builds the rig of one scene, under any settings."""

    def __init__(self, scene: SceneFile, written: Sequence[Written]) -> None:
        self.scene = scene
        self.written = written
        self.area = scene.grid

    def cameras(self, written: Sequence[Written]) -> list[Camera]:
        cameras = []
        for one in written:
            with about(f"camera '{one.entry.name}'"):
                cameras.append(one.camera(self.scene.floor))
        return cameras

    def upright(self, written: Sequence[Written]) -> Rig:
        for one in written:
            if one.is_mirror:
                raise RigError(
                    f"camera '{one.entry.name}': R is not a rotation, but a mirror (determinant "
                    "-1). Say which axes the camera has, with `axes:` opencv, blender or unity"
                )
        opencv_axes = all(one.has_opencv_axes for one in written)
        rig = Rig.upright(self.cameras(written), self.area, opencv_axes)
        check_heights(rig)
        return rig

    def _changes(self, view: int | None) -> Iterator[dict[str, object]]:
        """Settings for the whole scene, or for one camera, other than those that it has."""
        choices = dict(_CHOICES)
        if view is not None or self.scene.floor or self.scene.floor_axes:
            choices["floor_axes"] = (None,)
        if self.scene.scale:
            choices["units"] = (None,)
        own = self.written[view or 0]
        for key in ("pose", "axes"):
            choices[key] = (None,) if getattr(own.convention, key) else choices[key]
        choices["units"] = tuple(u for u in choices["units"] if METRES.get(str(u)) != own.metres)
        for values in product(*choices.values()):
            if settings := {k: v for k, v in zip(choices, values, strict=True) if v}:
                yield settings

    def _guess(self, view: int | None, settings: dict[str, object]) -> "_Guess | None":
        written = [
            one.changed(settings) if view in (None, index) else one
            for index, one in enumerate(self.written)
        ]
        try:
            rig = self.upright(written)
            changed = rig if view is None else [rig[view]]
            if not _is_usual(changed):
                return None
            if self.area:
                check_coverage(rig, self.area)
        except RigError:
            return None
        return _Guess(view, settings, changed, float(aim(rig, self.area).mean()))

    def best_guess(self, views: Sequence[int | None], units: bool) -> "_Guess | None":
        """Of the sound readings that no other clearly beats, the most usual."""
        trials = [(v, s) for v in views for s in self._changes(v) if units or "units" not in s]
        guesses = [guess for trial in trials if (guess := self._guess(*trial))]
        bar = max([_SOUND_AIM, *(guess.aim / _CLEARLY_BETTER for guess in guesses)])
        return min((g for g in guesses if g.aim >= bar), key=_Guess.oddness, default=None)


def _is_usual(cameras: Sequence[Camera]) -> bool:
    low, high = _USUAL_HEIGHTS
    mounted = all(low <= camera.centre[2] <= high and is_level(camera) for camera in cameras)
    return mounted and 2 * sum(map(is_upright, cameras)) >= len(cameras)


@dataclass(frozen=True)
class _Guess:
    view: int | None
    """The one camera that the settings are for; None for the whole scene."""
    settings: dict[str, object]
    cameras: Sequence[Camera]
    aim: float

    def oddness(self) -> tuple[float, ...]:
        askew = np.mean([not is_upright(camera) for camera in self.cameras])
        rarity = sum(_RARITY.get(str(value), 1) for value in self.settings.values())
        return float(askew), rarity - _AIM_WEIGHT * round(self.aim, 2)

    def advice(self) -> str:
        values = self.settings.values()
        reasons = " and ".join(_MEANINGS.get(value, "it is in another unit") for value in values)
        lines = " and ".join(
            f"`{key}: [{', '.join(value)}]`" if isinstance(value, tuple) else f"`{key}: {value}`"
            for key, value in self.settings.items()
        )
        camera = f"camera '{self.cameras[0].name}'"
        place = "the top of the scene file" if self.view is None else camera
        return f"The rig is sound if {reasons}: add {lines} to {place}, and run mvdet check"


def build_site(scene: SceneFile, written: Sequence[Written]) -> Site:
    rigs = _Rigs(scene, written)
    for camera in rigs.cameras(written):  # Faults that no convention could mend come first.
        with about(f"camera '{camera.name}'"):
            check_ignored(camera)
    try:
        rig = rigs.upright(written)
        site = _site_of(rig, scene)
    except RigError as fault:
        singly = range(len(written)) if 1 < len(written) <= _MOST_TRIED_SINGLY else ()
        best = rigs.best_guess([None], units=True) or rigs.best_guess(singly, units=True)
        if best is None:
            raise
        cause = str(fault).partition(". ")[0]
        raise RigError(f"{cause}. {best.advice()}") from None
    _refuse_if_misread(rigs, rig)
    return site


def _site_of(rig: Rig, scene: SceneFile) -> Site:
    if isinstance(scene.area, list):
        return Site.within(rig, np.array(scene.area))
    if scene.grid:
        return Site(rig, scene.grid)
    floor = default_area(rig)
    return Site(rig, Grid(floor.grid.x, floor.grid.y), floor)


def _refuse_if_misread(rigs: _Rigs, rig: Rig) -> None:
    """A misread pose may be possible by chance. Its cameras then hang askew, or look apart."""
    # Cameras that look straight down are sound in nearly every reading, so none speaks for one.
    if all(map(is_overhead, rig)) or all(one.convention.pose for one in rigs.written):
        return
    own = float(aim(rig, rigs.area).mean())
    askew = not all(map(is_level, rig))
    considered = any(one.convention != Convention() for one in rigs.written)
    if not askew and (considered or own * _CLEARLY_BETTER > 1):
        return
    best = rigs.best_guess([None], units=False)
    if best and best.aim > own * (1 / _CLEARLY_BETTER if askew else _CLEARLY_BETTER):
        sign = "hang askew" if askew else "hardly look at the same floor"
        raise RigError(
            f"as written, the cameras {sign}. {best.advice()}. "
            "If they are right as they are, say so there with pose: world_to_camera"
        )
