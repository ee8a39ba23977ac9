"""One definition of each setting, for Python and for Hydra."""

import sys

import pytest
from helpers import defaults, in_subprocess

from mvdet import InputError
from mvdet.commands.catalogue import COMMANDS
from mvdet.pipeline.settings import DetectSettings
from mvdet.runtime import presets
from mvdet.training.settings import TrainSettings


def each_preset():
    for name in COMMANDS:
        yield name, {}
    for name in ("train", "detect"):
        for group in presets.groups(name):
            for choice in presets.choices(group):
                yield name, {group.replace("/", "."): choice}
    yield "train", {"experiment": "deepmcd_demo", "model": "fast", "model.depth": 3}
    yield "train", {"experiment": "terrace", "data": "pets", "trainer.epochs": 2}


@pytest.mark.parametrize(("name", "given"), list(each_preset()), ids=str)
def test_python_composes_what_hydra_does(name, given):
    kind = COMMANDS[name].settings()
    by_hydra = defaults(name, *(f"{key}={value}" for key, value in given.items()))
    by_python = presets.compose(name, kind.defaults(), given)
    if "refine" in given:  # Its keys get their defaults when it is checked.
        assert kind.parse(by_python) == kind.parse(by_hydra)
    else:
        assert by_python == by_hydra


def test_a_group_keeps_the_defaults_that_are_not_given():
    settings = TrainSettings.compose({"mono": {"trainer": {"epochs": 3}}})
    assert (settings.mono.trainer.epochs, settings.mono.trainer.optimizer) == (3, "sgd")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"chekpoint": "a"}, "did you mean 'checkpoint'"),
        ({"tracker": {"maxgap": 1}}, "did you mean 'max_gap'"),
        ({"fusion": "papers"}, "paper"),
        ({"step": 0}, "step"),
    ],
)
def test_wrong_settings_are_named(given, words):
    with pytest.raises(InputError, match=words):
        DetectSettings.compose(given)


def test_an_endless_wait_for_the_hub_is_cut_to_one_that_a_socket_takes(monkeypatch):
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1500000000")
    script = "import mvdet, os; print(os.environ['HF_HUB_ETAG_TIMEOUT'])"
    assert 86400 < int(in_subprocess("-c", script, start=[sys.executable])) < 2**31 / 1000
