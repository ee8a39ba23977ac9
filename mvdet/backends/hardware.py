"""Where the network runs, and in which precision."""

import copy

import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse
from torch.fx.proxy import TraceError

from mvdet.errors import InputError
from mvdet.models.network import Network
from mvdet.models.samplers import MapSampler
from mvdet.runtime.settings import Precision


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError):
        raise InputError(f"device={name} is not available here; use cpu, cuda or auto") from None


def uses_bf16(device: torch.device, precision: Precision = "auto") -> bool:
    """Emulated bf16 is slower than fp32, so "auto" asks the hardware."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def for_inference(network: Network, device: torch.device, precision: Precision) -> Network:
    """A copy with batch norm folded away and the sampler in bf16. The head stays in fp32."""
    copied = copy.copy(network)
    copied._modules = dict(network._modules)  # The head can be gigabytes, and is only read.
    copied.sampler = sampler = copy.deepcopy(network.sampler).eval()
    sampler.trunk.layers = _folded(sampler.trunk.layers)
    if isinstance(sampler, MapSampler):
        sampler.mix = _folded(sampler.mix)  # type: ignore[assignment]
    dtype = torch.bfloat16 if uses_bf16(device, precision) else torch.float32
    stem_is_inside = (network.spec.depth or 4) >= network.spec.levels  # Else it is an output.
    if dtype == torch.bfloat16 and device.type == "cpu" and stem_is_inside:
        _pool_as_integers(sampler.trunk.layers)
    sampler.to(dtype=dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return copied.to(device)


def _folded(layers: nn.Module) -> nn.Module:
    try:
        return fuse(layers, inplace=True)
    except (TraceError, TypeError):
        return layers  # A backbone that cannot be traced gives the same numbers, more slowly.


class _ReluPool(nn.Module):
    """ReLU, then a 3x3 maximum at stride 2, on bf16. It is exact, and several times faster.

    Positive floats are ordered like their bits, and negative ones are negative as integers too.
    """

    def forward(self, maps: Tensor) -> Tensor:
        bits = maps.view(torch.int16)
        for _ in range(2):
            even = bits[:, :, ::2]
            odd = bits[:, :, 1::2]
            bits = even.clamp(min=0)
            bits[:, :, : odd.shape[2]].clamp_(min=odd)
            bits[:, :, 1:].clamp_(min=odd[:, :, : even.shape[2] - 1])
            bits = bits.transpose(2, 3)
        return bits.view(torch.bfloat16)


def _pool_as_integers(layers: nn.Module) -> None:
    """Swap it into a timm ResNet's stem, whose pooling would take a sixth of the trunk's time."""
    relu = getattr(layers, "act1", None)
    pool = getattr(layers, "maxpool", None)
    usual = isinstance(pool, nn.MaxPool2d) and (pool.kernel_size, pool.stride, pool.padding) == (
        3,
        2,
        1,
    )
    if usual and isinstance(relu, nn.ReLU):
        layers.act1 = nn.Identity()
        layers.maxpool = _ReluPool()
