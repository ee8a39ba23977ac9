"""A ResNet with fewer channels, which starts as close to the whole one as they allow.

Of each map, the channels are kept from which the others can best be told. The layers that read the
map then read that estimate.
"""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np
import torch
from scipy.linalg import qr
from torch import Tensor, nn

from mvdet.models.dead_leaves import dead_leaves

PLAIN_RESNETS = ("resnet18", "resnet34")
_PICTURES = (8, 192)
"""So many with that side: at stride 16, they have four times as many pixels as channels."""
_RIDGE = 1e-3
"""Against a channel's mean variance. It keeps the estimate from leaning on a dead channel."""


def _centred(maps: Tensor) -> Tensor:
    rows = maps.permute(0, 2, 3, 1).flatten(0, 2).double()
    return rows - rows.mean(dim=0)


def _telling(width: int | None, *maps: Tensor) -> Tensor:
    """The channels that span most of these maps."""
    rows = torch.cat([_centred(one) / one.numel() ** 0.5 for one in maps])
    pivots = qr(rows.numpy(), mode="r", pivoting=True)[1]
    return torch.from_numpy(np.sort(pivots[:width])).long()


def _keep(conv: nn.Conv2d, norm: Any, kept: Tensor) -> None:
    conv.weight = nn.Parameter(conv.weight[kept])
    norm.weight, norm.bias = nn.Parameter(norm.weight[kept]), nn.Parameter(norm.bias[kept])
    norm.running_mean, norm.running_var = norm.running_mean[kept], norm.running_var[kept]
    conv.out_channels = norm.num_features = len(kept)


def _read(conv: nn.Conv2d, maps: Tensor, kept: Tensor) -> None:
    """From the kept channels alone. The batch norm behind it takes up the change in the mean."""
    rows = _centred(maps)
    covariance = rows.T @ rows
    ridge = _RIDGE * covariance.diag().mean() * torch.eye(len(kept))
    estimate = torch.linalg.solve(covariance[kept][:, kept] + ridge, covariance[kept]).float()
    conv.weight = nn.Parameter(torch.einsum("oihw,ki->okhw", conv.weight, estimate).contiguous())
    conv.in_channels = len(kept)


@torch.no_grad()
def narrow(resnet: Any, widths: Sequence[int], has_learnt: bool) -> None:
    """Its stages have one block each. Unless it `has_learnt`, any channels will do."""
    resnet.eval()
    pictures = dead_leaves(*_PICTURES) if has_learnt else dead_leaves(1, 64)
    before = resnet.maxpool(resnet.act1(resnet.bn1(resnet.conv1(pictures))))
    kept_before = None
    stages = (stage for name, stage in resnet.named_children() if name.startswith("layer"))
    for (block,), width in zip(stages, chain(widths, repeat(None)), strict=False):
        inner = block.bn1(block.conv1(before)).relu()
        after = block(before)
        if kept_before is None:  # The stem's channels go straight on to this stage's.
            kept = kept_before = _telling(width, before, after)
            _keep(resnet.conv1, resnet.bn1, kept)
        else:
            kept = _telling(width, after)
            _read(block.downsample[0], before, kept_before)
            _keep(block.downsample[0], block.downsample[1], kept)
        kept_inner = _telling(width, inner)
        _read(block.conv1, before, kept_before)
        _keep(block.conv1, block.bn1, kept_inner)
        _read(block.conv2, inner, kept_inner)
        _keep(block.conv2, block.bn2, kept)
        before, kept_before = after, kept
    resnet.train()
