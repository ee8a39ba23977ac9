"""A network with what training learnt beside its weights."""

import os
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Self

import torch

from mvdet.formats.checkpoint import read_checkpoint, write_checkpoint
from mvdet.formats.files import reading
from mvdet.models.blank_weights import BlankWeights
from mvdet.models.box_head import BoxHead
from mvdet.models.card import ModelCard
from mvdet.models.network import Network
from mvdet.models.scout import Scout
from mvdet.models.spec import ModelSpec
from mvdet.models.windows import Windows


@dataclass
class TrainedModel(ModelCard):
    network: Network = field(repr=False)
    _: KW_ONLY
    sampling: dict[str, Any] = field(default_factory=dict)
    """How its examples were drawn, so that they can be scored alike."""
    windows: Windows | None = None
    """After a monocular stage with no proposals, which makes it a detector of its own."""
    metrics: dict[str, float] = field(default_factory=dict)
    """The scores of the training that has just returned it. A checkpoint does not hold them."""

    @property
    def spec(self) -> ModelSpec:
        return self.network.spec

    @property
    def gives_boxes(self) -> bool:
        return self.network.box_head is not None

    def describe(self) -> dict[str, Any]:
        return self.describe_card(torch.from_numpy) | {
            "sampling": self.sampling,
            "windows": self.windows and list(self.windows),
            "weights": self.network.state_dict(),
            "int8": self.int8 and torch.frombuffer(bytearray(self.int8), dtype=torch.uint8),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        write_checkpoint(Path(path).expanduser(), self.describe())

    @classmethod
    def load(cls, path: Path) -> Self:
        content = read_checkpoint(path)
        with reading(path, "a whole mvdet checkpoint", RuntimeError):
            card = cls.parse_card(content)
            windows = content.get("windows")
            spec = ModelSpec.parse(content["spec"])
            with BlankWeights():
                network = Network(spec, len(card["cameras"]), moves=bool(windows))
                if any(key.startswith("scout.") for key in content["weights"]):
                    network.scout = Scout(network.sampler.features)
                if any(key.startswith("box_head.") for key in content["weights"]):
                    network.box_head = BoxHead(network.sampler.features)
            network.load_state_dict(content["weights"])
            int8 = content.get("int8")
            return cls(
                network.eval(),
                sampling=content["sampling"],
                windows=windows and Windows(*map(float, windows)),
                int8=None if int8 is None else int8.numpy().tobytes(),
                **card,
            )
