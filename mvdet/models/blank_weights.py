"""Building a network whose weights are about to be replaced."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_DRAWS = {"uniform_", "normal_", "kaiming_uniform_"}
"""The rest of `torch.nn.init` draws through these."""
_BLANK = 0.01
"""Not 0, since narrowing a backbone needs maps that vary."""


class BlankWeights(TorchFunctionMode):
    """Within it, this thread's layers draw no random weights, which is most of their cost."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func.__name__ not in _DRAWS:
            return func(*args, **kwargs)
        with torch.no_grad():
            return (args[0] if args else kwargs["tensor"]).fill_(_BLANK)
