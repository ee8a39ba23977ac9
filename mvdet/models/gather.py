"""Weighted sums of table rows: bilinear sampling for many points at once."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from mvdet.models.taps import Taps


def gather(table: Tensor, taps: Taps) -> Tensor:
    """(all pairs, Q) from a (rows, Q) table."""
    if torch.compiler.is_exporting():
        return _portable(table, taps)
    if table.requires_grad and table.is_cpu:
        result: Tensor = _SparseGradient.apply(table, taps)
        return result
    return _bags(table, taps)


def _bags(table: Tensor, taps: Taps) -> Tensor:
    return functional.embedding_bag(
        taps.rows.view(-1),
        table,
        taps.offsets,
        mode="sum",
        per_sample_weights=taps.weight.view(-1),
        include_last_offset=True,
    )


def _portable(table: Tensor, taps: Taps) -> Tensor:
    """ONNX has no bags, and its translation of them loops over the rows."""
    count = taps.rows.shape[1]
    seen = table.new_zeros(())
    for tap in range(count):
        seen = seen + table.index_select(0, taps.rows[:, tap]) * taps.weight[:, tap, None]
    starts = taps.offsets[:-1]
    ends = taps.offsets[1:]
    return functional.pad(seen, (0, 0, 1, 0)).index_select(0, (ends // count) * (ends > starts))


class _SparseGradient(torch.autograd.Function):
    """On the CPU torch sorts the taps for this gradient, which is 14 times slower than SciPy."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, taps: Taps) -> Tensor:
        ctx.taps = taps
        ctx.rows = len(table)
        return _bags(table.detach(), taps)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        from scipy.sparse import csc_array

        index, weight, offsets = (part.numpy().ravel() for part in ctx.taps)
        transposed = csc_array((weight, index, offsets), shape=(ctx.rows, len(gradient)))
        return torch.from_numpy(transposed @ gradient.numpy()), None
