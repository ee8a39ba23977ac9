"""Training under Slurm's variables, as its launchers set them."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import COMMAND, defaults, metrics, mvdet, refused

from mvdet import InputError
from mvdet.training import train as training
from mvdet.training.cluster import check_processes
from mvdet.training.settings import Schedule


@pytest.fixture
def train(site, monkeypatch):
    for key, value in {
        "JOB_ID": 7,
        "JOB_NAME": "job",
        "NTASKS": 1,
        "PROCID": 0,
        "LOCALID": 0,
    }.items():
        monkeypatch.setenv(f"SLURM_{key}", str(value))
    return (
        *("train", "experiment=scene", f"data.path={site.path}", "model.person_height=24"),
        *("trainer.epochs=1", "trainer.steps_per_epoch=2", "test_frames=1", "weights=random"),
    )


def test_one_task_with_several_devices_starts_them_all(train):
    command = [*COMMAND, *train, "trainer.accelerator=cpu", "trainer.devices=2", "out=out"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "epoch 1 of 1: step 1," in said  # Each process takes one of the two steps.
    assert "moda" in metrics("out")


def test_a_requeued_job_goes_on_and_a_stray_checkpoint_is_not_resumed(train, monkeypatch):
    Path("hpc_ckpt_1.ckpt").write_text("of another run")
    mvdet(*train)
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    before = Path("outputs/train-7/model.ckpt").stat().st_mtime_ns
    mvdet(*train)
    assert [path.stat().st_mtime_ns for path in Path("outputs").glob("*/model.ckpt")] == [before]


def test_tasks_that_do_not_match_the_devices_are_refused(train, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "2")
    assert "--ntasks-per-node" in refused(*train, "trainer.devices=4")


@pytest.mark.parametrize(("tasks", "devices"), [(1, 4), (4, 1)])
def test_a_sweep_needs_a_task_for_each_device(tasks, devices, train, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", str(tasks))
    schedule = Schedule(devices=devices)
    with pytest.raises(InputError, match="tasks_per_node"):
        check_processes([schedule], in_sweep=True)


def test_a_sweeps_further_tasks_read_no_results(train, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "2")
    monkeypatch.setenv("SLURM_PROCID", "1")
    untested = SimpleNamespace(metrics={})
    monkeypatch.setattr(training, "train_and_keep", lambda *_: untested)
    settings = defaults(*train, "trainer.devices=2", "out=run")
    assert training.train(sweep=Path(), **settings).metrics == {}
    assert not Path("run").exists()
