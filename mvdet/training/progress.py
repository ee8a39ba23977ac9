"""How far a training has come: one bar on a terminal, and elsewhere a line for each epoch."""

import logging
from typing import Any

import pytorch_lightning as pl
from tqdm import tqdm

log = logging.getLogger(__name__)


class Progress(pl.Callback):
    def __init__(self) -> None:
        self._bar: tqdm[Any] | None = None

    def on_train_epoch_start(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        steps = int(trainer.num_training_batches)
        if self._bar is None:
            hidden = None if trainer.is_global_zero else True
            done = trainer.current_epoch * steps
            self._bar = tqdm(desc="Training", initial=done, mininterval=1, disable=hidden)
        else:
            self._report(trainer)
        self._bar.total = (trainer.max_epochs or 0) * steps  # It grows while the model improves.

    def on_train_batch_end(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.update()

    def on_train_end(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        if self._bar is not None:
            self._report(trainer)
            self._bar.close()

    def _report(self, trainer: pl.Trainer) -> None:
        """On the epoch that has ended, whose validation comes after the callbacks' own hook."""
        assert self._bar is not None
        scores = ", ".join(f"{k} {v:.3g}" for k, v in trainer.progress_bar_metrics.items())
        if not self._bar.disable:
            self._bar.set_postfix_str(scores, refresh=False)
        elif trainer.is_global_zero:
            epochs = f"epoch {trainer.current_epoch} of {trainer.max_epochs}"
            log.info("%s: step %d, %s", epochs, trainer.global_step, scores)
