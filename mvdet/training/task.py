"""What the Lightning module needs from its data."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor

from mvdet.detections import Array
from mvdet.models.queries import Queries
from mvdet.models.trained import TrainedModel


class Batch(NamedTuple):
    inputs: Tensor
    """(I, H, W, 3) pictures or, if Psi is frozen and they were cached, (N, V, Q) embeddings."""
    queries: Queries
    target: Tensor
    """(N,) from 0 to 1."""
    weight: Tensor
    """(N,), scaled so that the loss is the weighted sum."""
    shape: tuple[int, int] | None = None
    """Rows and columns, if the queries are whole grids."""
    moves: Tensor | None = None
    """(N, 3) from each window onto its person; NaN where it is near nobody."""
    boxes: Tensor | None = None
    """(people, V, 5) for the box head, whose probes follow the N queries; NaN where unknown."""


class Verdict(NamedTuple):
    scores: dict[str, float]
    threshold: float | None = None
    picture: Array | None = None


class Task(Protocol):
    steps: int
    """Batches in an epoch."""

    def batch(self, step: int, with_validation: bool) -> Batch:
        """The same `step` gives the same batch, so a resumed run needs only what was mined."""

    def validate(self, model: TrainedModel, device: torch.device, shard: slice) -> list[Any]:
        """Results on this process's share of the validation data."""

    def judge(self, results: list[Any]) -> Verdict:
        """From the results of all processes."""


@runtime_checkable
class Mining(Protocol):
    """A task whose later epochs also train on the mistakes of the earlier ones."""

    def mine(self, model: TrainedModel, device: torch.device, epoch: int) -> Array:
        """A row of numbers for each mistake, which the checkpoint keeps."""

    def learn_from(self, mistakes: Array) -> None:
        """Add rows from `mine` to the later batches."""
