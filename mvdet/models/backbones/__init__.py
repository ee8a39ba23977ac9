"""Psi: an ImageNet network, cut at a depth d.

A module in this folder with a `build(spec, weights)` function is a backbone of that name. Any
other name is looked up in timm.
"""

import importlib
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mvdet.errors import InputError
from mvdet.formats.checkpoint import read_tensors
from mvdet.models.spec import ModelSpec

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Trunk(nn.Module):
    """Takes (I, H, W, 3) uint8 pictures, and gives feature maps from fine to coarse."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        layers: nn.Module,
        statistics: Sequence[Sequence[float]] = IMAGENET,
        pool: bool = False,
        channels_last: bool = False,
    ) -> None:
        """`channels_last` says that `layers` give their maps as (I, H, W, C)."""
        super().__init__()
        self.layers = layers
        self.pool = pool
        self.channels_last = channels_last
        for name, values in zip(("mean", "std"), statistics, strict=True):
            self.register_buffer(name, 255 * torch.tensor(values).view(1, 3, 1, 1))

    @property
    def stem(self) -> nn.ModuleList:
        """A ResNet's first convolution and its norm. It is empty for other networks."""
        layers = dict(self.layers.named_children())
        has_stem = {"conv1", "bn1", "maxpool"} <= layers.keys()
        return nn.ModuleList([layers["conv1"], layers["bn1"]] if has_stem else [])

    def normalise(self, images: Tensor) -> Tensor:
        # Whole rows at a time: broadcasting over three channels does not vectorise.
        mean, std = (values.flatten().repeat(images.shape[2]) for values in (self.mean, self.std))
        rows = images.flatten(2).to(mean.dtype).sub_(mean).mul_(1 / std)
        return rows.view(images.shape).permute(0, 3, 1, 2)

    def forward(self, normalised: Tensor) -> list[Tensor]:
        maps = self.layers(normalised)
        maps = [maps] if isinstance(maps, Tensor) else list(maps)
        if self.channels_last:
            maps = [level.permute(0, 3, 1, 2) for level in maps]
        return [maps[-1].mean(dim=(2, 3), keepdim=True)] if self.pool else maps

    @torch.no_grad()
    def shapes(self, width: int, height: int) -> list[torch.Size]:
        """(channels, height, width) of each map, for a picture of that size."""
        training = self.training
        try:
            maps = self.eval()(torch.zeros(1, 3, height, width))
        except (RuntimeError, AssertionError):
            raise InputError(f"this backbone cannot take a {width}x{height} input") from None
        finally:
            self.train(training)
        return [level.shape[1:] for level in maps]


def build_trunk(spec: ModelSpec, weights: str | None) -> Trunk:
    """`weights` is "pretrained", a local file, or None for random weights."""
    own = {module.name for module in pkgutil.iter_modules(__path__)}
    name = spec.backbone if spec.backbone in own else "timm_models"
    trunk: Trunk = importlib.import_module(f"{__name__}.{name}").build(spec, weights)
    return trunk


def checked_depth(spec: ModelSpec, valid: Sequence[int]) -> int:
    """No depth means the whole network."""
    if spec.depth is not None and spec.depth not in valid:
        raise InputError(
            f"model.depth={spec.depth} is not a depth of {spec.backbone}; "
            f"choose from {', '.join(map(str, valid))}"
        )
    return valid[-1] if spec.depth is None else spec.depth


def not_downloaded(name: str, error: Exception) -> InputError:
    return InputError(
        f"the pretrained weights of {name} could not be downloaded ({type(error).__name__}). "
        "Give a local file with weights=FILE, or train from nothing with weights=random"
    )


def _plain_key(key: str) -> str:
    """To give feature maps, timm wraps a model, or renames `stem.0` as `stem_0`."""
    return key.removeprefix("model.").replace("_", ".")


def load_weights(network: nn.Module, weights: str | None, published: Any = None) -> None:
    """Fill a whole classifier from a file, or from `published`, a member of torchvision's enums."""
    if weights is None:
        return
    if weights == "pretrained":
        try:
            state = published.get_state_dict(check_hash=True, weights_only=True)
        except (OSError, RuntimeError) as error:
            raise not_downloaded(type(network).__name__, error) from None
    elif weights.endswith(".safetensors"):
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        try:
            state = load_file(Path(weights).expanduser())
        except (OSError, SafetensorError) as error:
            raise InputError(f"{weights}: {error}") from None
    else:
        state = read_tensors(Path(weights).expanduser())
    try:
        own = {_plain_key(key): key for key in network.state_dict()}
        state = {own.get(_plain_key(key), key): value for key, value in state.items()}
        missing = network.load_state_dict(state, strict=False).missing_keys
    except (RuntimeError, TypeError, AttributeError):
        raise InputError(f"{weights}: its tensors do not fit this backbone") from None
    if missing := [key for key in missing if not key.endswith("num_batches_tracked")]:
        raise InputError(f"{weights}: not the weights of this backbone; {missing[0]} is missing")
