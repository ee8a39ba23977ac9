"""The processes of a distributed training, and who starts them."""

import os
from collections.abc import Iterable

from mvdet.errors import InputError
from mvdet.runtime import slurm
from mvdet.training.settings import Schedule


def rank(*schedules: Schedule) -> int | None:
    """0 for the process that writes. None if all these stages run in one process.

    Only then do the launchers' variables mean anything: a shell may have them for any reason.
    """
    if all(schedule.processes == 1 for schedule in schedules):
        return None
    keys = "RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID"
    return max(int(os.environ.get(key, 0)) for key in keys)


def check_processes(schedules: Iterable[Schedule], in_sweep: bool = False) -> None:
    """Refuse stages whose processes could not all be started, or would get in each other's way."""
    stages = list(schedules)
    counts = {schedule.processes for schedule in stages}
    tasks = max(slurm.tasks(), 1)
    most = max(counts, default=1)
    if len(counts - {1}) > 1:
        raise InputError("trainer.devices and mono.trainer.devices must be equal, or one of them 1")
    if in_sweep and most > 1 and not slurm.job():
        raise InputError(
            "outside Slurm, each run of a sweep takes one device; "
            "run them side by side with hydra/launcher=joblib"
        )
    on_several_nodes = slurm.tasks() and any(s.num_nodes > 1 for s in stages)
    needs_tasks = in_sweep or on_several_nodes or (tasks > 1 and most > 1)
    if needs_tasks and counts != {tasks}:
        setting = "hydra.launcher.tasks_per_node" if in_sweep else "srun's --ntasks-per-node"
        raise InputError(
            f"Slurm has started {tasks} tasks, but the training takes "
            f"{' and '.join(map(str, sorted(counts)))} processes. Make {setting} equal to "
            "trainer.devices, and to mono.trainer.devices if there is a monocular stage"
        )
