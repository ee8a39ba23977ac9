"""Any timm model with feature maps.

Depth d is the map at stride 2^(d + 1) in most families, so `layer3` of a ResNet is 3. One more
than the last depth is that last map, averaged.
"""

from typing import Any

import timm
from torch import nn

from mvdet.errors import InputError
from mvdet.models.backbones import Trunk, checked_depth, load_weights, not_downloaded
from mvdet.models.backbones.narrowing import PLAIN_RESNETS, narrow
from mvdet.models.spec import ModelSpec


def build(spec: ModelSpec, weights: str | None) -> Trunk:
    name = spec.backbone.removeprefix("timm/")
    # A name with a source prefix would make a checkpoint reach for the network or the disk.
    if ":" in name or not timm.is_model(name):
        raise InputError(
            f"model.backbone={spec.backbone} is not googlenet, alexnet or a timm model"
        )
    try:
        whole = timm.create_model(name, features_only=True)
    except (RuntimeError, AttributeError) as error:
        raise InputError(f"model.backbone={name}: {error}") from None
    config = getattr(whole, "pretrained_cfg")  # noqa: B009
    _check_input_size(spec, config)
    last = len(whole.feature_info) - 1  # type: ignore[arg-type]
    depth = checked_depth(spec, range(1, last + 2))
    end = min(depth, last)
    indices = tuple(range(max(0, end + 1 - spec.levels), end + 1))
    try:
        layers = timm.create_model(
            name, pretrained=weights == "pretrained", features_only=True, out_indices=indices
        )
    except Exception as error:  # The hub's clients share no base class.
        raise not_downloaded(name, error) from None
    if spec.blocks:
        _keep_first_blocks(layers, spec.blocks)
    if weights != "pretrained":
        load_weights(layers, weights)
    if spec.widths and spec.blocks == 1 and name.partition(".")[0] in PLAIN_RESNETS:
        narrow(layers, spec.widths, has_learnt=weights is not None)
    channels_last = getattr(layers, "output_fmt", None) == "NHWC"
    return Trunk(layers, (config["mean"], config["std"]), depth > last, channels_last)


def _check_input_size(spec: ModelSpec, config: dict[str, Any]) -> None:
    side = config["input_size"][-1]
    fits = spec.sampler == "crops" and spec.crop.output == (side, side)
    if config.get("fixed_input_size") and not fits:
        raise InputError(
            f"model.backbone={spec.backbone} takes only {side}x{side} pictures. Choose another, "
            f"or use model=deepmcd model.crop.size={side} model.crop.narrow=0"
        )


def _keep_first_blocks(layers: nn.Module, count: int) -> None:
    """Later blocks of a ResNet stage only add corrections, and fine-tuning makes up for them."""
    for name, stage in layers.named_children():
        if name.startswith("layer") and isinstance(stage, nn.Sequential):
            setattr(layers, name, stage[:count])
