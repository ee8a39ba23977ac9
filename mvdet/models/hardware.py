"""Where the network runs, and in which precision."""

import copy

import torch
from torch import nn
from torch.fx.experimental.optimization import fuse
from torch.fx.proxy import TraceError

from mvdet.errors import InputError
from mvdet.models.network import Network
from mvdet.models.samplers import MapSampler
from mvdet.settings import Precision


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
    sampler.to(dtype=dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return copied.to(device)


def _folded(layers: nn.Module) -> nn.Module:
    try:
        return fuse(layers, inplace=True)
    except (TraceError, TypeError):
        return layers  # A backbone that cannot be traced gives the same numbers, more slowly.
