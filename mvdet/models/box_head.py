"""The head that fits boxes to people. `anchors.py` says what it reads, and what it answers."""

import torch
from torch import Tensor, nn

from mvdet.models.anchors import PROBES

_HIDDEN = 96


class BoxHead(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(len(PROBES) * features, _HIDDEN), nn.ReLU())
        self.out = nn.Linear(_HIDDEN, 5)
        # It starts as no change.
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, embeddings: Tensor) -> Tensor:
        """From the embeddings of `probes`, to (N, V, 5) as `offsets` gives them."""
        by_person = embeddings.unflatten(0, (embeddings.shape[0] // len(PROBES), len(PROBES)))
        hidden = self.hidden(by_person.transpose(1, 2).flatten(2))
        with torch.autocast(hidden.device.type, enabled=False):
            moves: Tensor = self.out(hidden.float())
        return moves
