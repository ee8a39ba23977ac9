"""The whole model: pictures and queries in, logits out."""

import torch
from torch import Tensor, nn

from mvdet.errors import InputError
from mvdet.models.backbones import build_trunk
from mvdet.models.box_head import BoxHead
from mvdet.models.forest import ForestHead
from mvdet.models.heads import ConcatHead, GridResidual, Perceptron, PooledHead
from mvdet.models.queries import Queries
from mvdet.models.samplers import CropSampler, MapSampler, Sampler
from mvdet.models.scout import Scout
from mvdet.models.spec import ModelSpec


class Network(nn.Module):
    def __init__(
        self, spec: ModelSpec, views: int, weights: str | None = None, moves: bool = False
    ) -> None:
        """With `moves`, it also says how to move a box onto the person, as `Windows.moved` does."""
        super().__init__()
        self.spec = spec
        trunk = build_trunk(spec, weights)
        self.sampler: Sampler = (MapSampler if spec.sampler == "map" else CropSampler)(trunk, spec)
        self.head: Perceptron | ForestHead
        if spec.head == "pooled":
            self.head = PooledHead(self.sampler.features, spec.hidden)
        elif spec.head == "concat":
            self.head = ConcatHead(views, self.sampler.features, spec.hidden)
        else:
            self.head = ForestHead(spec.trees if spec.head == "forest" else None)
        self.residual = None
        if spec.grid_convs:
            if isinstance(self.head, ForestHead):
                raise InputError(f"model.head={spec.head} needs model.grid_convs=false")
            self.residual = GridResidual(self.head.features)
        self.scout: Scout | None = None
        self.box_head: BoxHead | None = None
        self.mover = None
        if moves and isinstance(self.head, Perceptron):
            self.mover = nn.Linear(self.head.features, 3)
            nn.init.zeros_(self.mover.weight)
        self.to(memory_format=torch.channels_last)

    def forward(
        self, images: Tensor, queries: Queries, shape: tuple[int, int] | None = None
    ) -> Tensor:
        """`images` is (I, H, W, 3) uint8. With `shape`, the queries are whole grids, row by row."""
        return self.classify(self.sampler(images, queries), queries.visible, shape)

    def classify(
        self, embeddings: Tensor, visible: Tensor, shape: tuple[int, int] | None = None
    ) -> Tensor:
        logits, hidden = self.head(embeddings, visible)
        return self.smooth(logits, hidden, shape)

    def moves(self, embeddings: Tensor, visible: Tensor) -> Tensor:
        """(N, 3), from a network that was built with `moves`."""
        assert self.mover is not None
        moves: Tensor = self.mover(self.head(embeddings, visible)[1])
        return moves.float()

    def smooth(self, logits: Tensor, hidden: Tensor, shape: tuple[int, int] | None) -> Tensor:
        if self.residual is None or shape is None:
            return logits
        corrected: Tensor = logits + self.residual(hidden, shape)
        return corrected
