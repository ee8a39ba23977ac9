"""A network with what training learnt beside its weights."""

import os
import statistics
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from mvdet.errors import InputError
from mvdet.footage.backdrop import SIZE, Backdrop
from mvdet.footage.recording import recorded
from mvdet.formats.checkpoint import read_checkpoint, write_checkpoint
from mvdet.formats.files import reading
from mvdet.geometry.rig import Rig
from mvdet.geometry.same_site import Signature, match_cameras
from mvdet.models.box_head import BoxHead
from mvdet.models.geometry import Scale
from mvdet.models.mending import Mending
from mvdet.models.network import Network
from mvdet.models.scout import Scout
from mvdet.models.seen import Seen
from mvdet.models.spec import ModelSpec
from mvdet.models.windows import Windows
from mvdet.scene import Scene

_SAME_POSE = 1e-3
"""Metres and radians, which rounding a calibration stays within."""


@dataclass
class TrainedModel:
    network: Network = field(repr=False)
    cameras: list[str]
    """The views that it was trained on, in order."""
    rig: Signature = field(default_factory=dict)
    """That rig's signature; empty after monocular training."""
    threshold: float = 0.5
    """The score from which a detection counts, chosen on validation frames."""
    seen: list[Seen] = field(default_factory=list, repr=False)
    """The frames of its own training, and of each that it started from."""
    sampling: dict[str, Any] = field(default_factory=dict)
    """How its examples were drawn, so that they can be scored alike."""
    scale: Scale | None = None
    """Absent after monocular training, for crops, and in checkpoints of format 1."""
    windows: Windows | None = None
    """After a monocular stage with no proposals, which makes it a detector of its own."""
    backdrops: dict[str, Backdrop] = field(default_factory=dict, repr=False)
    """What each camera showed in training, by which it is known to have been moved or swapped."""
    mending: Mending = field(default_factory=Mending, repr=False)
    metrics: dict[str, float] = field(default_factory=dict)
    """The scores of the training that has just returned it. A checkpoint does not hold them."""

    @property
    def spec(self) -> ModelSpec:
        return self.network.spec

    def describe(self) -> dict[str, Any]:
        return {
            "spec": self.spec.model_dump(mode="json"),
            "cameras": self.cameras,
            "rig": self.rig,
            "threshold": float(self.threshold),
            "seen": [training.describe() for training in self.seen],
            "scale": self.scale and [list(self.scale.size), self.scale.focals],
            "sampling": self.sampling,
            "windows": self.windows and list(self.windows),
            "backdrops": {name: torch.from_numpy(b.edges) for name, b in self.backdrops.items()},
            "mending": self.mending.describe(),
            "weights": self.network.state_dict(),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        write_checkpoint(Path(path).expanduser(), self.describe())

    @classmethod
    def load(cls, path: Path) -> Self:
        content = read_checkpoint(path)
        with reading(path, "a whole mvdet checkpoint", RuntimeError):
            cameras = [str(name) for name in content["cameras"]]
            windows = content.get("windows")
            network = Network(ModelSpec.parse(content["spec"]), len(cameras), moves=bool(windows))
            if any(key.startswith("scout.") for key in content["weights"]):
                network.scout = Scout(network.sampler.features)
            if any(key.startswith("box_head.") for key in content["weights"]):
                network.box_head = BoxHead(network.sampler.features)
            network.load_state_dict(content["weights"])
            rig = content["rig"]
            scale = content.get("scale")
            seen = [Seen.parse(training) for training in content.get("seen", [])]
            if content.get("frames"):  # Format 1 has one span of numbers, and no pictures.
                seen.append(Seen([content["frames"]], rig, {}))
            backdrops = {
                name: Backdrop(edges.float().numpy().reshape(SIZE[::-1]))
                for name, edges in content.get("backdrops", {}).items()
            }
            return cls(
                network.eval(),
                cameras,
                rig,
                content["threshold"],
                seen,
                content["sampling"],
                scale and Scale(tuple(scale[0]), scale[1]),
                windows and Windows(*map(float, windows)),
                backdrops,
                Mending.parse(content.get("mending", {})),
            )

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
