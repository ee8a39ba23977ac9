"""The frames that a model was trained on, so that it is not scored on them."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np

from mvdet.detections import Array
from mvdet.footage import Shot
from mvdet.footage.recording import Recording, recorded
from mvdet.footage.selection import spread
from mvdet.geometry.same_site import Signature, match_cameras
from mvdet.scene import Scene

log = logging.getLogger(__name__)

_THUMBNAIL = (32, 24)
"""Pixels: enough to show that somebody stands there, and too few to show who."""
_KEPT = 12
"""Frames whose thumbnails are stored, so that a part of the footage is still recognised."""
_COMPARED = 3
"""Of those, the most that are decoded to tell."""
_SAME_PICTURE = 8
"""Grey levels. Compression moves a thumbnail's pixels by less, and a person by more."""


def _thumbnails(shot: Shot) -> Array:
    images = (image for image in shot.images if image is not None)
    small = (cv2.resize(image, _THUMBNAIL, interpolation=cv2.INTER_AREA) for image in images)
    return np.stack([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in small])


def _same_moment(own: Array, stored: Array) -> bool:
    """From (V, H, W) thumbnails, with the cameras in any order."""
    gaps = (own[:, None].astype(int) - stored).reshape(len(own), len(stored), -1)
    gaps = np.abs(gaps - np.median(gaps, axis=-1, keepdims=True)).max(axis=-1)
    return bool(2 * (gaps.min(axis=1) <= _SAME_PICTURE).sum() > min(len(own), len(stored)))


@dataclass(frozen=True)
class Seen:
    """One training's frames. Those between them look alike, so whole stretches count."""

    spans: list[list[int]]
    """The first and the last frame number of each."""
    rig: Signature
    thumbnails: dict[int, Array]
    """Of a few frames, to tell this footage from another day's with the same numbers."""

    @classmethod
    def of(cls, scene: Scene, frames: Iterable[int]) -> Self:
        numbers = sorted(set(frames))
        cut = scene.test_frames.start if scene.test_frames else np.inf
        parts = [n for n in numbers if n < cut], [n for n in numbers if n >= cut]
        footage = recorded(scene.footage, "training")
        shots = footage.shots(spread([n for n in numbers if n in footage], _KEPT))
        return cls(
            [[part[0], part[-1]] for part in parts if part],
            scene.rig.signature(),
            {shot.number: _thumbnails(shot) for shot in shots},
        )

    def describe(self, pack: Callable[[Array], Any]) -> dict[str, Any]:
        thumbnails = {number: pack(views) for number, views in self.thumbnails.items()}
        return {"spans": self.spans, "rig": self.rig, "thumbnails": thumbnails}

    @classmethod
    def parse(cls, content: dict[str, Any]) -> Self:
        thumbnails = {
            int(n): np.asarray(views, np.uint8) for n, views in content["thumbnails"].items()
        }
        return cls([[int(a), int(b)] for a, b in content["spans"]], content["rig"], thumbnails)

    def is_shown_in(self, footage: Recording) -> bool | None:
        """Whether it has the same pictures. None if it has no frame of those numbers."""
        shots = footage.shots(spread([n for n in self.thumbnails if n in footage], _COMPARED))
        same = [_same_moment(_thumbnails(shot), self.thumbnails[shot.number]) for shot in shots]
        return 2 * sum(same) > len(same) if same else None

    def is_of(self, scene: Scene, footage: Recording) -> bool:
        """With no picture to compare, any footage of the same site is taken to be the same."""
        is_shown = self.is_shown_in(footage)
        if is_shown is None:
            return match_cameras(scene.rig.signature(), self.rig) is not None
        return is_shown


def without_seen(scene: Scene, seen: Sequence[Seen]) -> Scene:
    """The scene, in which no frame is scored that one of these trainings saw."""
    footage = recorded(scene.footage, "scoring")
    test = scene.test_frames
    spans = []
    for training in seen:
        own = [range(first, last + 1) for first, last in training.spans]
        own = [s for s in own if test is None or (s.start < test.stop and test.start < s.stop)]
        if own and training.is_of(scene, footage):
            spans += own
    if spans:
        stretches = " and ".join(dict.fromkeys(f"{s.start} to {s.stop - 1}" for s in spans))
        log.warning(
            "the model was trained on frames %s, so they are not scored; score_seen=true would",
            stretches,
        )
    return replace(scene, unscored=(*scene.unscored, *spans)) if spans else scene
