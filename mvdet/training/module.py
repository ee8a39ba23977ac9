"""The Lightning module: loss, optimiser and logging around a plain network."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, distributed
from torch.nn import functional

from mvdet.errors import InputError
from mvdet.formats.checkpoint import FORMAT
from mvdet.models.trained import TrainedModel
from mvdet.runtime.threads import map_ahead
from mvdet.training.settings import Schedule
from mvdet.training.task import Batch, Mining, Task

_OPTIMIZERS: dict[str, Any] = {
    "sgd": torch.optim.SGD,
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "adadelta": torch.optim.Adadelta,
    "rmsprop": torch.optim.RMSprop,
}
_WARM_UP = 0.05
"""The share of a one-cycle schedule in which the rate rises."""
_MOVE_WEIGHT = 0.5
"""Of the loss on a window's move, beside that on its score."""
_SMALL_MOVE = 0.2
"""Below which that loss is squared: 3% of a window's height, or about two of its crop's pixels."""
_BOX_WEIGHT = 2.0
_SMALL_BOX_ERROR = 0.05
"""The same for the box head: a twentieth of a side is the 2D detector's own scatter."""
_TREND_EPOCHS = 3
_STILL_LEARNING = 1.0
"""Points of MODA by which the last so many validations beat as many before them."""


def is_still_learning(modas: list[float]) -> bool:
    if len(modas) < 2 * _TREND_EPOCHS:
        return False
    before = modas[-2 * _TREND_EPOCHS : -_TREND_EPOCHS]
    return fmean(modas[-_TREND_EPOCHS:]) - fmean(before) > _STILL_LEARNING


def occupancy_loss(logits: Tensor, target: Tensor, weight: Tensor, focal: float) -> Tensor:
    """Cross-entropy. `focal` above 0 turns down the queries that are already nearly right."""
    loss = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    if focal:
        loss = loss * (logits.sigmoid() - target).abs().pow(focal)
    return (loss * weight).sum()


def move_loss(moves: Tensor, target: Tensor, small: float) -> Tensor:
    """The mean over those that have a target. Below `small`, it is squared."""
    has_target = target.isfinite()
    loss = functional.smooth_l1_loss(moves, target.nan_to_num(), reduction="none", beta=small)
    return (loss * has_target).sum() / has_target.sum().clamp(min=1)


class _Epoch:
    """This process's batches for one epoch, made ahead on threads.

    A DataLoader's worker processes are no faster on whole frames, and slower on the small batches
    of a frozen backbone.
    """

    def __init__(self, task: Task, steps: range, with_validation: bool, workers: int) -> None:
        self.task = task
        self.steps = steps
        self.with_validation = with_validation
        self.workers = workers

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Batch]:
        return map_ahead(
            lambda n: self.task.batch(n, self.with_validation), self.steps, self.workers
        )


class OccupancyModule(pl.LightningModule):
    def __init__(self, model: TrainedModel, task: Task, schedule: Schedule) -> None:
        super().__init__()
        self.trained = model
        self.network = model.network
        self.task = task
        self.schedule = schedule
        self.scores: dict[str, float] = {}
        self.mistakes: list[Tensor] = []
        self.modas: list[float] = []
        self.added_epochs = 0
        """Each repeats the learning rates of the last epoch that is validated."""
        self.network.train()
        trunk = self.network.sampler.trunk
        for part in (trunk, trunk.stem):
            if not any(weight.requires_grad for weight in part.parameters()):
                part.eval()  # Its batch norms stay fixed too.

    @property
    def _steps(self) -> int:
        """Per process and epoch."""
        return -(-self.task.steps // self.trainer.world_size)

    @property
    def _validated_epochs(self) -> int:
        epochs = self.schedule.epochs
        return epochs - int(self.schedule.train_on_validation * epochs) + self.added_epochs

    @property
    def _trains_on_validation(self) -> bool:
        """In the last epochs the threshold is settled, and the validation data is trained on."""
        return self.current_epoch >= self._validated_epochs

    def _add_epochs(self, count: int) -> None:
        self.added_epochs += count
        self.trainer.fit_loop.max_epochs = self.schedule.epochs + self.added_epochs

    def train_dataloader(self) -> _Epoch:
        world = self.trainer.world_size
        first = self.current_epoch * self._steps * world
        steps = range(first + self.global_rank, first + self._steps * world, world)
        return _Epoch(self.task, steps, self._trains_on_validation, self.schedule.workers)

    def training_step(self, batch: Batch) -> Tensor:
        embeddings = batch.inputs
        visible = batch.queries.visible
        if batch.inputs.ndim == 4:
            embeddings = self.network.sampler(batch.inputs, batch.queries)
        count = len(batch.target)
        embeddings, probes = embeddings.split([count, len(embeddings) - count])
        visible = visible[:count]

        def loss_from(views: slice) -> Tensor:
            logits = self.network.classify(embeddings[:, views], visible[:, views], batch.shape)
            weight = batch.weight * visible[:, views].any(dim=1)
            return occupancy_loss(logits, batch.target, weight, self.schedule.focal)

        loss = loss_from(slice(None))
        if self.schedule.single_view and self.network.spec.head == "pooled":
            view = self.global_step % visible.shape[1]
            loss = loss + self.schedule.single_view * loss_from(slice(view, view + 1))
        if batch.moves is not None:
            moves = self.network.moves(embeddings, visible)
            loss = loss + _MOVE_WEIGHT * move_loss(moves, batch.moves, _SMALL_MOVE)
        if batch.boxes is not None and self.network.box_head:
            moves = self.network.box_head(probes)
            loss = loss + _BOX_WEIGHT * move_loss(moves, batch.boxes, _SMALL_BOX_ERROR)
        if self.schedule.penalty != "none":
            order = int(self.schedule.penalty[1])
            norms = [w.norm(order) for w in self.network.head.parameters() if w.ndim > 1]
            loss = loss + self.schedule.penalty_weight * torch.stack(norms).norm(order)
        if self.global_step % 10 == 0:
            self.log("train/loss", loss, prog_bar=True)
        return loss

    def on_train_epoch_end(self) -> None:
        if not all(weight.isfinite().all() for weight in self.parameters()):
            raise InputError("the training diverged; lower trainer.lr (or mono.trainer.lr)")
        if isinstance(self.task, Mining) and self.current_epoch + 1 < self.schedule.epochs:
            mistakes = self.task.mine(self.trained, self.device, self.current_epoch)
            self._learn_from(torch.from_numpy(mistakes))
        if not self._trains_on_validation:
            self._validate()
        is_last_validated = self.current_epoch + 1 == self._validated_epochs
        may_go_on = is_last_validated and self.added_epochs < self.schedule.extra_epochs
        if may_go_on and is_still_learning(self.modas):
            self._add_epochs(1)

    def _learn_from(self, mistakes: Tensor) -> None:
        assert isinstance(self.task, Mining)
        self.mistakes.append(mistakes)
        self.task.learn_from(mistakes.cpu().numpy())

    def _validate(self) -> None:
        # Lightning's own validation loop pads the shards, which counts frames twice.
        self.trainer.strategy.barrier()
        shard = slice(self.global_rank, None, self.trainer.world_size)
        shards = [self.task.validate(self.trained, self.device, shard)]
        if self.trainer.world_size > 1:
            shards *= self.trainer.world_size
            distributed.all_gather_object(shards, shards[0])
        verdict = self.task.judge([result for part in shards for result in part])
        self.scores = verdict.scores
        if "moda" in verdict.scores:
            self.modas.append(verdict.scores["moda"])
        if verdict.threshold:
            # A few dozen frames give a noisy best threshold, so the last epochs share the say.
            earlier = self.trained.threshold if self.current_epoch else verdict.threshold
            self.trained.threshold = round((earlier + verdict.threshold) / 2, 3)
        for name, value in verdict.scores.items():
            self.log(f"val/{name}", value, prog_bar=name in ("moda", "accuracy"), sync_dist=True)
        if verdict.picture is not None and self.logger is not None:
            board = self.logger.experiment  # type: ignore[attr-defined]
            board.add_image("val/occupancy", verdict.picture, self.global_step, dataformats="HWC")

    def configure_optimizers(self) -> Any:
        schedule = self.schedule
        options: dict[str, Any] = {"weight_decay": schedule.weight_decay}
        if schedule.lr is not None:
            options["lr"] = schedule.lr
        if schedule.optimizer == "sgd":
            options["momentum"] = schedule.momentum
        if schedule.optimizer.startswith("adam"):
            options["fused"] = True
        # A fixed stem keeps its place, so that a training which moved it can be resumed.
        stem = set() if schedule.freeze else set(self.network.sampler.trunk.stem.parameters())
        weights = [weight for weight in self.parameters() if weight.requires_grad or weight in stem]
        optimizer = _OPTIMIZERS[schedule.optimizer](weights, **options)
        if not schedule.one_cycle:
            return optimizer
        total = schedule.epochs * self._steps

        def rise_and_fall(step: int) -> float:
            step -= self.added_epochs * self._steps
            return min(
                (step + 1) / (_WARM_UP * total), (total - step) / ((1 - _WARM_UP) * total), 1
            )

        cycle = torch.optim.lr_scheduler.LambdaLR(optimizer, rise_and_fall)
        return [optimizer], [{"scheduler": cycle, "interval": "step"}]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(self.trained.describe(), mvdet_format=FORMAT, scores=self.scores)
        checkpoint.update(mistakes=self.mistakes, modas=self.modas, added_epochs=self.added_epochs)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.network.state_dict().keys() - checkpoint["weights"].keys():
            raise InputError(
                "this training was begun by a release that did not learn to move its boxes. Start "
                "a new run, with init= its last.ckpt to keep what it has learnt"
            )
        self.trained.threshold = checkpoint["threshold"]
        self.scores = checkpoint["scores"]
        self.modas = checkpoint.get("modas", [])
        self._add_epochs(checkpoint.get("added_epochs", 0))
        for mistakes in checkpoint.get("mistakes", []):
            self._learn_from(mistakes)
