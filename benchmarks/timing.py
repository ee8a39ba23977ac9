"""The clock, and the baseline B that times are given against."""

import contextlib
import gc
import io
import statistics
import time
from collections.abc import Callable

from mvdet.commands.entry import main as mvdet


def median_time(function: Callable[[], object], repeats: int) -> float:
    function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def baseline() -> float:
    """ResNet-18 up to layer3, on 7x3x720x1280, in fp32. Every peer runs at least that."""
    import torch
    from torchvision.models import resnet18

    trunk = torch.nn.Sequential(*list(resnet18().children())[:7]).eval()
    batch = torch.rand(7, 3, 720, 1280)
    with torch.no_grad():
        return median_time(lambda: trunk(batch), 3)


def command(*arguments: object) -> float:
    gc.collect()  # What an earlier command has left is no part of this one's memory.
    start = time.perf_counter()
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        if mvdet([*map(str, arguments), "overwrite=true"]):
            raise SystemExit(errors.getvalue())
    return time.perf_counter() - start


def against(seconds: float, unit: float) -> str:
    return f"B/{unit / seconds:.1f}" if seconds < unit else f"{seconds / unit:.1f} B"
