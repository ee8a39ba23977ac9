"""A network with what training learnt beside its weights."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from mvdet.errors import InputError
from mvdet.formats.checkpoint import read_checkpoint, write_checkpoint
from mvdet.formats.files import reading
from mvdet.geometry.rig import Rig
from mvdet.models.network import Network
from mvdet.models.spec import ModelSpec


@dataclass
class TrainedModel:
    network: Network
    cameras: list[str]
    """The views that it was trained on, in order."""
    rig: dict[str, list[float]] = field(default_factory=dict)
    """That rig's signature; empty after monocular training."""
    threshold: float = 0.5
    """The score from which a detection counts, chosen on validation frames."""
    frames: list[int] = field(default_factory=list)
    """The first and last frame number that it was trained on."""
    sampling: dict[str, Any] = field(default_factory=dict)
    """How its examples were drawn, so that they can be scored alike."""

    @property
    def spec(self) -> ModelSpec:
        return self.network.spec

    def describe(self) -> dict[str, Any]:
        return {
            "spec": self.spec.model_dump(mode="json"),
            "cameras": self.cameras,
            "rig": self.rig,
            "threshold": float(self.threshold),
            "frames": self.frames,
            "sampling": self.sampling,
            "weights": self.network.state_dict(),
        }

    def save(self, path: Path) -> None:
        write_checkpoint(path, self.describe())

    @classmethod
    def load(cls, path: Path) -> Self:
        content = read_checkpoint(path)
        with reading(path, "a whole mvdet checkpoint", RuntimeError):
            cameras = [str(name) for name in content["cameras"]]
            network = Network(ModelSpec.parse(content["spec"]), len(cameras))
            network.load_state_dict(content["weights"])
            return cls(
                network.eval(),
                cameras,
                *(content[key] for key in ("rig", "threshold", "frames", "sampling")),
            )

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
