"""Noticing a camera that is frozen, covered, moved or swapped, and leaving it out meanwhile."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.footage import Shot
from mvdet.footage.backdrop import SIZE, Backdrop, glances
from mvdet.footage.motion import FloorMotion
from mvdet.geometry.camera import Camera, lift
from mvdet.scene import Site

log = logging.getLogger(__name__)


class _Patience(NamedTuple):
    """For how long a sign must last, to be a fault."""

    looks: int
    seconds: float


_PATIENCE = {
    "frozen": _Patience(3, 1.5),  # A slow camera repeats its picture for a second.
    "covered": _Patience(5, 8),  # A bus that fills the picture has passed by then.
    "moved": _Patience(2, 0.5),
    "swapped": _Patience(2, 0.5),
}
_LOOK_SECONDS = 0.5
_LOOK_FRAMES = 3
"""One look in each such slot of time, at most. While all is well they are so many frames apart too,
which bounds their cost."""
_SAME_PICTURE = 2
"""Grey levels by which a frozen picture's thumbnail varies, when it is encoded again."""
_HARMLESS_SHIFT = 0.25
"""Metres at the floor's usual distance. Up to there, a camera does more good than harm."""
_LEAST_SHIFT = 1.5
"""Pixels of a thumbnail. A pole sways by less."""
_ROLLS = (-10, -6, -3, 3, 6, 10)
"""Degrees that are tried. Each also matches its neighbours."""
_RECOGNISED = 0.15
"""The likeness that is left when a bus hides most of the picture, and chance does not reach."""
_PLAIN = 0.3
_CLEARLY_BETTER = 1.25
"""A likeness elsewhere is a sign of a fault if it reaches the first, and beats that in place by
the second as a factor."""
_FAR_BETTER = 1.8
"""That factor for another camera's backdrop, which may share a pattern of shadows or of text."""
_AS_USUAL = 0.7
"""The share of a camera's usual likeness, from which no other explanation is looked for."""
_MEMORY = 40
"""Looks over which a backdrop is averaged, so that it follows the furniture and the sun."""
_UNCOVERED = 2.0
"""A picture with edges so many times as strong as its backdrop's shows that one was a cover."""
_MOSTLY = 0.8
"""The share of what a lone witness sees move that a still camera must face, to be blamed."""


@dataclass
class _Watched:
    tolerance: float
    """Pixels of a thumbnail by which it may shift."""
    aspect: float
    backdrop: Backdrop | None = None
    matches: int = 0
    """Looks that have confirmed the backdrop."""
    usual_likeness: float = 1.0
    thumbnail: Array | None = None
    sign: str | None = None
    signs: int = 0
    since: float | None = None
    fault: str | None = None

    def note(self, sign: str | None, time: float | None) -> None:
        if sign != self.sign:
            self.sign = sign
            self.signs = 0
            self.since = time
        self.signs += 1
        lasted = math.inf if time is None or self.since is None else time - self.since
        if sign is None or (
            self.signs >= _PATIENCE[sign].looks and lasted >= _PATIENCE[sign].seconds
        ):
            self.fault = sign

    def learn(self, shown: Backdrop, likeness: float) -> None:
        assert self.backdrop is not None
        self.matches += 1
        share = 1 / min(self.matches + 1, _MEMORY)
        self.backdrop = self.backdrop.blended(shown, share)
        self.usual_likeness += share * (likeness - self.usual_likeness)

    def start_from(self, shown: Backdrop) -> None:
        self.backdrop = shown
        self.matches = 0


class Slots:
    """The frames that may be looked at. They are the same wherever a run has started."""

    def __init__(self) -> None:
        self._slot: float | None = None

    def begins_one(self, time: float | None) -> bool:
        before = self._slot
        self._slot = None if time is None else time // _LOOK_SECONDS
        return self._slot is None or self._slot != before


def without_faulty(shot: Shot, names: Sequence[str], faults: Mapping[str, str]) -> Shot:
    pairs = zip(names, shot.images, strict=True)
    return replace(
        shot, images=[None if n in faults else image for n, image in pairs], faults=faults
    )


class FaultWatch:
    def __init__(self, site: Site, backdrops: Mapping[str, Backdrop]) -> None:
        """`backdrops` are those that are known already, by camera. The rest are learnt."""
        places = site.places()
        self._names = site.rig.names
        self._motion = FloorMotion(site.rig, places)
        self._cameras = [
            _Watched(_tolerance(c, places), c.size[0] / c.size[1], backdrops.get(c.name))
            for c in site.rig
        ]
        self._frames_since_look = _LOOK_FRAMES
        self._slots = Slots()

    @property
    def faults(self) -> dict[str, str]:
        pairs = zip(self._names, self._cameras, strict=True)
        return {name: camera.fault for name, camera in pairs if camera.fault}

    def __call__(self, shot: Shot) -> Shot:
        """The shot without the pictures of faulty cameras."""
        self.judge(shot, partial(glances, shot.images))
        return without_faulty(shot, self._names, self.faults)

    def judge(self, shot: Shot, thumbnails: Callable[[], dict[int, Array]]) -> None:
        """Bring `faults` up to this shot. Its `glances` are asked for only if a look is due."""
        self._frames_since_look += 1
        is_due = self._frames_since_look >= _LOOK_FRAMES or any(c.sign for c in self._cameras)
        if self._slots.begins_one(shot.time) and is_due:
            before = self.faults
            self._look(shot.time, thumbnails())
            _tell(before, self.faults, shot.number)

    def catch_up(self, earlier: Iterable[Shot], faults: Mapping[str, str]) -> None:
        """From some shots of a stopped run, and the faults of its last frame."""
        for shot in earlier:
            self._slots.begins_one(shot.time)
            self._look(shot.time, glances(shot.images))
        for name, camera in zip(self._names, self._cameras, strict=True):
            camera.sign = camera.fault = faults.get(name)

    def _look(self, time: float | None, now: dict[int, Array]) -> None:
        self._frames_since_look = 0
        cameras = self._cameras
        still = [view for view in now if _is_same(cameras[view].thumbnail, now[view])]
        shown = {view: Backdrop.of(now[view]) for view in now if view not in still}
        signs = {view: self._sign(cameras[view], backdrop) for view, backdrop in shown.items()}
        for view in still:
            # Nothing new is no sign by itself, and no recovery either.
            if cameras[view].sign not in (None, "frozen"):
                signs[view] = cameras[view].sign
        witnesses = {view: now[view] for view in shown if not signs[view]}
        signs = dict.fromkeys(self._frozen(still, witnesses), "frozen") | signs

        covered = [view for view, sign in signs.items() if sign == "covered"]
        if 2 * len(covered) > len(now):  # It is the site that has changed, such as by its lights.
            for view in covered:
                cameras[view].start_from(Backdrop.of(now[view]))
                signs[view] = None
        for view, sign in signs.items():
            cameras[view].note(sign, time)
        for view in shown:
            cameras[view].thumbnail = now[view]

    def _sign(self, camera: _Watched, shown: Backdrop) -> str | None:
        """What is wrong with a picture, against the backdrops. A sound one is learnt from."""
        own = camera.backdrop = camera.backdrop or shown
        in_place, shifted = shown.likeness(own, camera.tolerance)
        enough = max(_PLAIN, _CLEARLY_BETTER * in_place)
        if shifted > enough:
            return "moved"
        if in_place < _AS_USUAL * camera.usual_likeness:
            others = (c.backdrop for c in self._cameras if c is not camera and c.backdrop)
            likenesses = (shown.likeness(other, camera.tolerance).in_place for other in others)
            if max(likenesses, default=0) > max(_PLAIN, _FAR_BETTER * in_place):
                return "swapped"
            rolled = (own.rolled(degrees, camera.aspect) for degrees in _ROLLS)
            if any(max(shown.likeness(other, camera.tolerance)) > enough for other in rolled):
                return "moved"
        if in_place >= _RECOGNISED:
            camera.learn(shown, in_place)
            return None
        if not camera.matches or shown.strength > _UNCOVERED * own.strength:
            camera.start_from(shown)
        return "covered"

    def _frozen(self, still: list[int], witnesses: Mapping[int, Array]) -> list[int]:
        """Those of the still cameras that face a place at which the others see someone move."""
        changes = {
            view: self._motion.changed(view, before, now)
            for view, now in witnesses.items()
            if still and (before := self._cameras[view].thumbnail) is not None
        }
        if not changes:
            return []
        votes = np.sum(list(changes.values()), axis=0)
        moving = (votes > 0) & (votes == self._motion.sees[list(changes)].sum(axis=0))
        faced = {view: moving & self._motion.sees[view] for view in still}
        return [
            view
            for view, places in faced.items()
            if (votes[places] > 1).any() or places.sum() > _MOSTLY * moving.sum()
        ]


def _is_same(before: Array | None, now: Array) -> bool:
    return before is not None and cv2.norm(before, now, cv2.NORM_INF) <= _SAME_PICTURE


def _tolerance(camera: Camera, places: Array) -> float:
    distance = np.median(np.linalg.norm(lift(places) - camera.centre, axis=1))
    focal = camera.resized(SIZE).K[0, 0]
    return float(max(_LEAST_SHIFT, focal * _HARMLESS_SHIFT / distance))


def _tell(before: Mapping[str, str], now: Mapping[str, str], number: int) -> None:
    for name, fault in now.items():
        if before.get(name) != fault:
            log.warning("camera '%s' is %s, and is left out from frame %d", name, fault, number)
    for name in before:
        if name not in now:
            log.warning("camera '%s' has recovered, and is used from frame %d", name, number)
