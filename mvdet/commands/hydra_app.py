"""Composing settings with Hydra, from the defaults in Python and the presets in conf/."""

import argparse
import difflib
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from mvdet.commands.arguments import Arguments
from mvdet.commands.catalogue import COMMANDS
from mvdet.commands.reference import chosen_presets, settings_of
from mvdet.errors import InputError
from mvdet.refinement.settings import RefineSettings
from mvdet.runtime.presets import CONF, DEFAULTS_SUFFIX

_NO_FILES_OF_HYDRAS = ("hydra/hydra_logging=none", "hydra/job_logging=none")
_NO_FOLDER_OF_HYDRAS = ("hydra.run.dir=.", "hydra.output_subdir=null")


def plain(config: DictConfig) -> dict[str, Any]:
    values: Any = OmegaConf.to_container(config, resolve=True)
    return dict(values)


def _unknown_key(name: str, key: str, arguments: Arguments) -> str:
    typed = [override.replace("mono/data=", "mono.data=") for override in arguments.overrides]
    known = settings_of(name, chosen_presets(name, typed))
    if key in known and key.startswith("refine."):
        return f"'{key}' needs refine=semantic."
    near = difflib.get_close_matches(key, known, n=1)
    if not near:  # The right word, in the wrong group.
        last = key.rpartition(".")[2]
        near = sorted((other for other in known if other.endswith(f".{last}")), key=len)
    hint = f" Did you mean '{near[0]}'?" if near and near[0] != key else ""
    return f"'{key}' is not a setting of {name}.{hint}"


@contextmanager
def as_input_errors(name: str, arguments: Arguments) -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        group, _, choice = str(error.missing_cfg_file).rpartition("/")
        if not group:
            folder = arguments.flags.get("--config-path", CONF)
            raise InputError(f"{folder} has no {choice.removesuffix('.yaml')}.yaml") from None
        options = ", ".join(error.options or [])
        raise InputError(f"{group.replace('/', '.')}={choice} is not one of: {options}") from None
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        cause = " ".join(str(error).split()) if isinstance(error, YAMLError) else str(error)
        cause = cause.strip().partition("\n")[0]
        if unknown := re.match(r"Could not override '(.+?)'", cause):
            cause = _unknown_key(name, unknown[1], arguments)
        raise InputError(f"{cause} See `mvdet {name} --help`") from None


@contextmanager
def _as_hydras_program(words: list[str]) -> Iterator[None]:
    """`hydra.main` reads sys.argv, and prints tracebacks and exits unless it is told otherwise."""
    with ExitStack() as undo:
        undo.callback(setattr, sys, "argv", sys.argv)
        sys.argv = [sys.argv[0], *words]
        if "HYDRA_FULL_ERROR" not in os.environ:
            undo.callback(os.environ.pop, "HYDRA_FULL_ERROR")
        os.environ["HYDRA_FULL_ERROR"] = "1"
        # Python 3.14 checks help texts, and Hydra 1.3 has one that fails the check.
        if check := getattr(argparse.ArgumentParser, "_check_help", None):
            undo.callback(setattr, argparse.ArgumentParser, "_check_help", check)
            argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
        yield


def launch(name: str, arguments: Arguments, job: Callable[[DictConfig], Any], *more: str) -> None:
    """Have Hydra call `job` for each run, or answer flags such as --cfg. `more` are overrides."""
    store = ConfigStore.instance()
    store.store(name + DEFAULTS_SUFFIX, COMMANDS[name].settings().defaults())
    store.store("refine" + DEFAULTS_SUFFIX, RefineSettings.defaults())
    words = arguments.for_hydra(*_NO_FILES_OF_HYDRAS, f"hydra.job.name={name}", *more)
    with as_input_errors(name, arguments), _as_hydras_program(words):
        hydra.main(str(CONF), name, version_base="1.3")(job)()


def compose(name: str, arguments: Arguments) -> dict[str, Any] | None:
    """The settings of one run; None if a flag has asked for something else.

    The run itself comes after Hydra has returned, since Lightning restarts the real command line.
    """
    composed: list[dict[str, Any]] = []

    def job(config: DictConfig) -> None:
        composed.append(plain(config))

    launch(name, arguments, job, *_NO_FOLDER_OF_HYDRAS)
    return composed[0] if composed else None
