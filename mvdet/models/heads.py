"""Phi: from (N, V, Q) embeddings to N logits, and the last hidden layer."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


def _weighted_sum(rows: Tensor, weights: Tensor) -> Tensor:
    """In fp32. ONNX Runtime is ten times slower with a vector than with a matrix of one column."""
    with torch.autocast(rows.device.type, enabled=False):
        return nn.functional.linear(rows.float(), weights[None]).flatten()


class Perceptron(nn.Module):
    def __init__(self, inputs: int, hidden: Sequence[int]) -> None:
        super().__init__()
        sizes = [inputs, *hidden]
        self.features = sizes[-1]
        self.hidden = nn.Sequential(
            *(
                part
                for pair in pairwise(sizes)
                for part in (nn.Linear(*pair), nn.ReLU(inplace=True))
            )
        )
        self.out = nn.Linear(self.features, 2)

    def classify(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.hidden(inputs)
        # The sigmoid of this difference is the softmax over "free" and "occupied".
        weight = self.out.weight
        bias = self.out.bias
        return _weighted_sum(hidden, weight[1] - weight[0]) + (bias[1] - bias[0]), hidden


class ConcatHead(Perceptron):
    """The paper's MLP over the views side by side. It is tied to their number and order."""

    def __init__(self, views: int, features: int, hidden: Sequence[int]) -> None:
        super().__init__(views * features, hidden)

    def forward(self, embeddings: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        return self.classify(embeddings.flatten(1))


class PooledHead(Perceptron):
    """An MLP over the mean and the maximum of the views that see the cell, and their number."""

    def __init__(self, features: int, hidden: Sequence[int]) -> None:
        super().__init__(2 * features + 1, hidden)

    def forward(self, embeddings: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        share = 1 / visible.sum(dim=1, keepdim=True).clamp(min=1)
        # On a CPU `amax` is the quicker, but its gradient takes a fifth of a training step.
        most = embeddings.max(dim=1).values if embeddings.requires_grad else embeddings.amax(dim=1)
        pooled = [embeddings.sum(dim=1) * share, most, share]
        return self.classify(torch.cat(pooled, dim=1))


class GridResidual(nn.Module):
    """Lets each cell see its neighbours, to sharpen peaks and part people who stand close."""

    def __init__(self, features: int, channels: int = 16) -> None:
        super().__init__()
        self.features = features
        self.layers = nn.Sequential(
            nn.Conv2d(features, channels, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, channels, 3, padding=2, dilation=2),
            nn.ReLU(inplace=True),
        )
        # It starts as no correction, so a model taught on sparse examples can carry it unused.
        self.out = nn.Parameter(torch.zeros(channels))

    def forward(self, hidden: Tensor, shape: tuple[int, int]) -> Tensor:
        maps = self.layers(hidden.view(-1, *shape, hidden.shape[1]).permute(0, 3, 1, 2))
        return _weighted_sum(maps.permute(0, 2, 3, 1).flatten(0, 2), self.out)
