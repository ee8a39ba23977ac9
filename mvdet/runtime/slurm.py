"""What Slurm tells a process about its job."""

import os


def job() -> str:
    """Its id; empty outside Slurm."""
    return os.environ.get("SLURM_JOB_ID", "")


def tasks() -> int:
    """0 where Slurm does not say."""
    return int(os.environ.get("SLURM_NTASKS", 0))


def is_requeued() -> bool:
    return os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
