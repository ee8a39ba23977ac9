"""What a model knows beside its weights. An exported model has it too, so it needs no torch."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.footage.backdrop import SIZE, Backdrop
from mvdet.footage.recording import recorded
from mvdet.geometry.rig import Rig
from mvdet.geometry.same_site import Signature, match_cameras
from mvdet.models.geometry import Scale
from mvdet.models.mending import Mending
from mvdet.models.seen import Seen
from mvdet.models.spec import ModelSpec
from mvdet.scene import Scene

_SAME_POSE = 1e-3
"""Metres and radians, which rounding a calibration stays within."""


@dataclass(kw_only=True)
class ModelCard:
    cameras: list[str]
    """The views that it was trained on, in order."""
    rig: Signature = field(default_factory=dict)
    """That rig's signature; empty after monocular training."""
    threshold: float = 0.5
    """The score from which a detection counts, chosen on validation frames."""
    seen: list[Seen] = field(default_factory=list, repr=False)
    """The frames of its own training, and of each that it started from."""
    scale: Scale | None = None
    """Absent after monocular training, for crops, and in checkpoints of format 1."""
    backdrops: dict[str, Backdrop] = field(default_factory=dict, repr=False)
    """What each camera showed in training, by which it is known to have been moved or swapped."""
    mending: Mending = field(default_factory=Mending, repr=False)
    int8: bytes | None = field(default=None, repr=False)
    """From pictures to feature maps, as a quantised ONNX graph, if it is as accurate."""

    @property
    def spec(self) -> ModelSpec:
        raise NotImplementedError

    @property
    def gives_boxes(self) -> bool:
        raise NotImplementedError

    def describe_card(self, pack: Callable[[Array], Any]) -> dict[str, Any]:
        """Plain values, but for `int8`. `pack` makes of an array what the file can hold."""
        return {
            "spec": self.spec.model_dump(mode="json"),
            "cameras": self.cameras,
            "rig": self.rig,
            "threshold": float(self.threshold),
            "seen": [training.describe(pack) for training in self.seen],
            "scale": self.scale and [list(self.scale.size), self.scale.focals],
            "backdrops": {name: pack(backdrop.edges) for name, backdrop in self.backdrops.items()},
            "mending": self.mending.describe(),
        }

    @staticmethod
    def parse_card(content: Mapping[str, Any]) -> dict[str, Any]:
        """The fields that `describe_card` has written."""
        scale = content.get("scale")
        seen = [Seen.parse(training) for training in content.get("seen", [])]
        if content.get("frames"):  # Format 1 has one span of numbers, and no pictures.
            seen.append(Seen([content["frames"]], content["rig"], {}))
        return {
            "cameras": [str(name) for name in content["cameras"]],
            "rig": content["rig"],
            "threshold": content["threshold"],
            "seen": seen,
            "scale": scale and Scale(tuple(scale[0]), scale[1]),
            "backdrops": {
                name: Backdrop(np.asarray(edges, np.float32).reshape(SIZE[::-1]))
                for name, edges in content.get("backdrops", {}).items()
            },
            "mending": Mending.parse(content.get("mending", {})),
        }

    def knows(self, rig: Rig) -> bool:
        """Whether these are the cameras that it was trained on. A monocular model knows no site."""
        return not self.rig or match_cameras(rig.signature(), self.rig) is not None

    def mended(self, scene: Scene) -> Scene:
        """As it was trained on. A lag is one recording's, so other footage keeps its clocks."""
        retimed = self.mending.of_clocks(scene)
        if retimed is not scene:
            footage = recorded(retimed.footage, "a mended clock")
            if any(training.is_shown_in(footage) for training in self.seen):
                scene = retimed
        site = self.mending.of_site(scene.site)
        return scene if site is scene.site else replace(scene, site=site)

    def backdrops_for(self, rig: Rig) -> dict[str, Backdrop]:
        """A camera with a new calibration may rightly have been moved, so it has none."""
        return {
            name: self.backdrops[name]
            for name, pose in rig.signature().items()
            if name in self.backdrops and np.allclose(pose, self.rig[name], rtol=0, atol=_SAME_POSE)
        }

    def scale_for(self, rig: Rig) -> Scale | None:
        """The scale of its training, for each of these cameras. None at another site."""
        names = match_cameras(rig.signature(), self.rig) if self.scale else None
        if self.scale is None or names is None:
            return None
        focals = dict(zip(self.rig, self.scale.focals, strict=True))
        usual = statistics.median(self.scale.focals)
        return Scale(self.scale.size, [focals[name] if name else usual for name in names])

    def view_order(self, rig: Rig) -> list[int]:
        """The rig's views in the order in which the head takes them."""
        if self.spec.head == "pooled":
            # Any order would do; a fixed one also makes the sums round alike.
            return sorted(range(len(rig)), key=lambda view: rig[view].R[2].round(3).tolist())
        if sorted(rig.names) != sorted(self.cameras):
            raise InputError(
                f"this model (model.head={self.spec.head}) needs the cameras "
                f"{', '.join(self.cameras)}, but the scene has {', '.join(rig.names)}. Give them "
                "those names, or train on this rig with init=CHECKPOINT"
            )
        return [rig.view(name) for name in self.cameras]
