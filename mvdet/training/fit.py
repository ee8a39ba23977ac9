"""One stage of training, from start or from where a killed run stopped."""

import logging
import warnings
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.loggers import TensorBoardLogger
from pytorch_lightning.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from pytorch_lightning.plugins.io import TorchCheckpointIO
from pytorch_lightning.utilities import rank_zero_only
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from mvdet.backends.hardware import pick_device, uses_bf16
from mvdet.errors import InputError
from mvdet.formats.checkpoint import read_checkpoint, write_checkpoint
from mvdet.models.trained import TrainedModel
from mvdet.runtime import slurm
from mvdet.training.module import OccupancyModule
from mvdet.training.progress import Progress
from mvdet.training.settings import Schedule
from mvdet.training.task import Task

log = logging.getLogger(__name__)

LAST = "last.ckpt"


class _CheckpointFiles(TorchCheckpointIO):
    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        write_checkpoint(Path(path), checkpoint)

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))


def training_device(schedule: Schedule) -> torch.device:
    return pick_device("cuda" if schedule.accelerator == "gpu" else schedule.accelerator)


def _environment(schedule: Schedule) -> list[ClusterEnvironment]:
    """Left alone, Lightning takes Slurm's word on the processes, and requeues into the cwd."""
    if schedule.processes == 1:
        rank_zero_only.rank = 0  # type: ignore[attr-defined]
        return [LightningEnvironment()]
    if not slurm.tasks() or TorchElasticEnvironment.detect():
        return []
    return [SLURMEnvironment(auto_requeue=False) if slurm.tasks() > 1 else LightningEnvironment()]


def fit(model: TrainedModel, task: Task, schedule: Schedule, out: Path) -> dict[str, float]:
    """Train `model` in place, and return its last validation scores.

    `out/last.ckpt` is written after each epoch. If it exists, training goes on from it.
    """
    device = training_device(schedule)
    module = OccupancyModule(model, task, schedule)
    last = out / LAST
    if last.exists():
        log.info("resuming from %s", last)
    for chatty in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    saver = pl.callbacks.ModelCheckpoint(out, "last", enable_version_counter=False)
    with warnings.catch_warnings():
        # Its advice on DataLoaders, frozen modules and folders in use does not apply.
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", "Checkpoint directory|.*LeafSpec")
        try:
            trainer = pl.Trainer(
                accelerator=device.type,
                devices=schedule.devices,
                num_nodes=schedule.num_nodes,
                strategy="ddp" if schedule.processes > 1 else "auto",
                precision="bf16-mixed" if uses_bf16(device, schedule.precision) else "32-true",
                max_epochs=schedule.epochs,
                logger=TensorBoardLogger(out, "tensorboard", "", default_hp_metric=False),
                log_every_n_steps=10,
                callbacks=[saver, Progress()],
                enable_progress_bar=False,
                plugins=[_CheckpointFiles(), *_environment(schedule)],
                default_root_dir=out / "tensorboard",  # Any hpc_ckpt here would be resumed.
                enable_model_summary=False,
                use_distributed_sampler=False,
                reload_dataloaders_every_n_epochs=1,
            )
        except MisconfigurationException as error:
            raise InputError(f"trainer.devices={schedule.devices}: {error}") from None
        try:
            trainer.fit(module, ckpt_path=last if last.exists() else None, weights_only=True)
        except SystemExit:  # Lightning turns Ctrl-C into this.
            raise KeyboardInterrupt from None
    model.network.eval()
    return module.scores
