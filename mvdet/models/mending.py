"""The calibrations and clocks that `adapt` mended. A checkpoint brings them to the scene."""

import logging
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from mvdet.footage.recording import Recording, Retiming
from mvdet.geometry.camera import Camera
from mvdet.geometry.lens import FisheyeLens, Lens, OpenCVLens, TsaiLens
from mvdet.geometry.rig import Rig
from mvdet.scene import Scene, Site

log = logging.getLogger(__name__)

_LENSES = {kind.__name__: kind for kind in (Lens, OpenCVLens, FisheyeLens, TsaiLens)}
_COMMON_SIZE = (1000, 1000)
"""Pixels. Calibrations are kept at one size, since the frames may have another later."""
_ROUNDING = 1e-3
"""Metres, radians, seconds and thousandths of a picture, within which numbers are the same."""


class _Calibration(NamedTuple):
    K: list[list[float]]
    R: list[list[float]]
    centre: list[float]
    lens: str
    terms: list[float]

    @classmethod
    def of(cls, camera: Camera) -> Self:
        K = camera.resized(_COMMON_SIZE).K / _COMMON_SIZE[0]
        lens = type(camera.lens).__name__, [float(term) for term in astuple(camera.lens)]
        return cls(K.tolist(), camera.R.tolist(), camera.centre.tolist(), *lens)

    def fits(self, camera: Camera) -> bool:
        own = self.of(camera)
        pairs = (own.K, self.K), (own.R, self.R), (own.centre, self.centre), (own.terms, self.terms)
        return own.lens == self.lens and all(np.allclose(a, b, 0, _ROUNDING) for a, b in pairs)

    def given_to(self, camera: Camera) -> Camera:
        mended = replace(
            camera,
            K=np.array(self.K) * _COMMON_SIZE[0],
            R=np.array(self.R),
            centre=np.array(self.centre),
            lens=_LENSES[self.lens](*self.terms),
            size=_COMMON_SIZE,
        )
        return replace(mended.resized(camera.size), ignore=camera.ignore)


@dataclass(frozen=True)
class Mending:
    """Each change holds for a camera only while the scene still says what it said then."""

    cameras: Mapping[str, tuple[_Calibration, _Calibration]] = field(default_factory=dict)
    """As given, and as mended."""
    clocks: Mapping[str, tuple[float, Retiming]] = field(default_factory=dict)
    """The time of the first picture as given, and the change."""

    @classmethod
    def between(cls, scene: Scene, cameras: list[Camera], changes: Mapping[int, Retiming]) -> Self:
        """`cameras` are those that have been mended, and `changes` go by view."""
        rig = scene.rig
        footage = scene.footage
        assert isinstance(footage, Recording)
        return cls(
            {c.name: (_Calibration.of(rig[rig.view(c.name)]), _Calibration.of(c)) for c in cameras},
            {rig[v].name: (float(footage.clocks[v][0]), change) for v, change in changes.items()},
        )

    def describe(self) -> dict[str, Any]:
        return {
            "cameras": {name: [c._asdict() for c in pair] for name, pair in self.cameras.items()},
            "clocks": {name: [first, *change] for name, (first, change) in self.clocks.items()},
        }

    @classmethod
    def parse(cls, content: Mapping[str, Any]) -> Self:
        cameras = content.get("cameras", {}).items()
        clocks = content.get("clocks", {}).items()
        return cls(
            {name: (_Calibration(**old), _Calibration(**new)) for name, (old, new) in cameras},
            {name: (first, Retiming(*change)) for name, (first, *change) in clocks},
        )

    def of_site(self, site: Site) -> Site:
        mended = {
            camera.name: self.cameras[camera.name][1].given_to(camera)
            for camera in site.rig
            if camera.name in self.cameras and self.cameras[camera.name][0].fits(camera)
        }
        if not mended:
            return site
        log.info("using the calibrations that adapt mended: %s", ", ".join(mended))
        return replace(site, rig=Rig(mended.get(c.name, c) for c in site.rig), cell_boxes=None)

    def of_clocks(self, scene: Scene) -> Scene:
        footage = scene.footage
        if not isinstance(footage, Recording) or footage.is_retimed:
            return scene
        changes = {
            view: self.clocks[name][1]
            for view, name in enumerate(footage.names)
            if name in self.clocks
            and abs(footage.clocks[view][0] - self.clocks[name][0]) < _ROUNDING
        }
        return scene.with_footage(footage.retimed(changes)) if changes else scene
