"""From what a user types to what Hydra's grammar takes."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hydra.core.override_parser.types import Quote, QuotedString

from mvdet.commands.catalogue import COMMANDS
from mvdet.errors import InputError
from mvdet.formats.addresses import looks_like_address, origin
from mvdet.runs.settings import is_path
from mvdet.runtime import presets

_SHORT = {"-m": "--multirun", "-c": "--cfg", "-p": "--package", "-i": "--info"}
_SHORT |= {"-cp": "--config-path", "-cn": "--config-name", "-cd": "--config-dir"}
_FOLDER_FLAGS = ("--config-path", "--config-dir")
_VALUE_FLAGS = (*_FOLDER_FLAGS, "--config-name", "--package")
_OPTIONAL_VALUES = {"--cfg": "job", "--info": "all"}
_SWITCHES = ("--multirun", "--resolve", "--hydra-help")


class Arguments(NamedTuple):
    flags: dict[str, str | None]
    """Hydra's own, by their long names."""
    overrides: list[str]
    secrets: Mapping[str, str]
    """Settings that Hydra is not shown, since it prints what it cannot parse."""

    @property
    def is_sweep(self) -> bool:
        return "--multirun" in self.flags

    def for_hydra(self, *more: str) -> list[str]:
        flags = (flag if value is None else f"{flag}={value}" for flag, value in self.flags.items())
        return [*flags, *self.overrides, *more]


def _refuse_addresses(arguments: Sequence[str]) -> None:
    """No other setting is an address. One that got past here would be printed, and saved."""
    for argument in arguments:
        key = re.match(r"[\w./+~@-]*=|", argument)[0]  # type: ignore[index]
        value = argument.removeprefix(key).lstrip("'\"[")
        if looks_like_address(value) and not os.path.exists(value):
            raise InputError(
                f"{key}{origin(value)} is not a file. "
                "A stream's address goes in the scene file, as its camera's `frames`"
            )


def quoted(text: str) -> str:
    return str(QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes())


def _override(name: str, argument: str, is_sweep: bool) -> str:
    """Protect a path from Hydra's grammar, which trips on commas, '=', accents and brackets."""
    key, _, value = argument.partition("=")
    if key == "mono.data":
        return f"mono/data={value}"
    if key == "experiment" and key not in presets.groups(name):
        return f"+{argument}"
    job, _, own = argument.partition(".")
    if job in COMMANDS[name].settings().jobs:
        return f"++{job}.{_override(job, own, is_sweep)}"
    names_a_file = is_path(key) or (name, key) == ("calibrate", "frames")
    if not names_a_file or value == "null" or re.fullmatch(r"""(['"]).*\1""", value):
        return argument
    is_several = is_sweep and key != "out" and not Path(value).expanduser().exists()
    return f"{key}={','.join(map(quoted, value.split(',') if is_several else [value]))}"


def parse(name: str, arguments: Sequence[str]) -> Arguments:
    pairs = [argument.partition("=")[::2] for argument in arguments]
    secrets = {key: value for key, value in pairs if key in COMMANDS[name].settings().secrets}
    arguments = [argument for argument in arguments if argument.partition("=")[0] not in secrets]
    _refuse_addresses(arguments)
    flags: dict[str, str | None] = {}
    settings = []
    waiting = list(arguments)
    while waiting:
        argument = waiting.pop(0)
        flag, _, value = argument.partition("=")
        flag = _SHORT.get(flag, flag)
        if flag in _SWITCHES:
            flags[flag] = None
        elif flag in _OPTIONAL_VALUES:
            is_next = not value and waiting and re.fullmatch(r"\w[\w-]*", waiting[0])
            flags[flag] = waiting.pop(0) if is_next else value or _OPTIONAL_VALUES[flag]
        elif flag in _VALUE_FLAGS and (value or waiting):
            flags[flag] = value or waiting.pop(0)
        elif argument.startswith("-") or not ("=" in argument or argument.startswith("~")):
            raise InputError(
                f"'{argument}' is not of the form key=value. See `mvdet {name} --help`"
            )
        else:
            settings.append(argument)
    _check_flags(name, flags)
    overrides = [_override(name, text, "--multirun" in flags) for text in settings]
    return Arguments(flags, overrides, {k: v for k, v in secrets.items() if v != "null"})


def _check_flags(name: str, flags: dict[str, str | None]) -> None:
    if "--multirun" in flags and not COMMANDS[name].sweeps:
        sweeping = " and ".join(key for key, command in COMMANDS.items() if command.sweeps)
        raise InputError(f"-m is for {sweeping}, not for {name}")
    for flag in _FOLDER_FLAGS:
        if folder := flags.get(flag):
            if not Path(folder).expanduser().is_dir():
                raise InputError(f"{flag} {folder}: no such folder")
            # Hydra would start from the folder of its caller's code.
            flags[flag] = str(Path(folder).expanduser().absolute())
