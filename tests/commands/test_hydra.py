"""Hydra's own flags, and the help that goes with the settings."""

import re
from pathlib import Path

import pytest
import yaml
from helpers import defaults, mvdet, refused, rows

from mvdet.commands.catalogue import COMMANDS
from mvdet.runtime.settings import flattened


@pytest.mark.parametrize("flag", [["--cfg"], ["--cfg", "job"], ["-c", "job"], ["--cfg=job"]])
def test_cfg_prints_the_settings_and_runs_nothing(flag, capsys):
    mvdet("detect", *flag, "step=5")
    assert yaml.safe_load(capsys.readouterr().out)["step"] == 5
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", ["train", "adapt"])
def test_an_experiment_outside_the_package(name):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/hall.yaml").write_text(
        "# @package _global_\ndefaults:\n  - override /model: fast\ntrainer:\n  epochs: 7\n"
    )
    settings = defaults(name, "--config-dir", "mine", "experiment=hall")
    assert (settings["trainer"]["epochs"], settings["model"]["sampler"]) == (7, "map")


def test_a_run_is_repeated_from_its_saved_settings(site, checkpoint):
    first = f"checkpoint={checkpoint}", f"data.path={site.path}", "start=95", "track=true"
    mvdet("detect", *first, "report=false", "out=first")
    mvdet("detect", "--config-path", "first", "--config-name", "detect")
    (again,) = Path("outputs").glob("detect-*")
    assert rows(again / "detections.csv") == rows("first/detections.csv")
    mvdet("detect", "--config-path", "first", "--config-name", "detect", "start=99", "out=short")
    assert len(rows("short/frames.csv")) == 1
    assert "nonesuch" in refused("detect", "--config-path", "first", "--config-name", "nonesuch")


def test_evaluate_sweeps():
    Path("found.csv").write_text("frame,x,y\n0,1.3,1\n")
    Path("labels.csv").write_text("frame,x,y\n0,1,1\n")
    files = "detections=found.csv", "labels=labels.csv", "report=false"
    mvdet("evaluate", "-m", *files, "radius=0.2,0.5", "out=out")
    assert [(row["radius"], float(row["moda"])) for row in rows("out/sweep.csv")] == [
        ("0.2", -100),
        ("0.5", 100),
    ]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_lists_the_keys_that_the_command_takes(name, capsys):
    mvdet(name, "--help")
    listed = set(re.findall(r"^  ([\w.]+)=", capsys.readouterr().out, re.MULTILINE))
    taken = {key for key in flattened(defaults(name)) if not key.endswith("_target_")}
    groups = {"data", "mono.data", "model", "experiment", "fusion"}
    assert taken <= listed
    assert {key for key in listed - taken if not key.startswith("refine.")} <= groups


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["detect", "max_gap=2"], "Did you mean 'tracker.max_gap'"),
        (["detect", "refine.masks=background"], "needs refine=semantic"),
        (["train", "trainer.epoch=2"], "Did you mean 'trainer.epochs'"),
        (["export", "track=true"], "not a setting of export"),
        (["detect", "-m", "step=1,2"], "-m is for train and evaluate"),
    ],
)
def test_a_wrong_key_is_answered_with_the_commands_own(arguments, words):
    assert words in refused(*arguments)
