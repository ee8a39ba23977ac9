"""From arguments to plain settings, through Hydra."""

import difflib
import inspect
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

from hydra import compose, initialize_config_dir
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from hydra.utils import get_method
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError, validate_call

from mvdet.commands import CONF
from mvdet.errors import InputError, about
from mvdet.examples import ImageSet
from mvdet.formats.addresses import looks_like_address, origin
from mvdet.scene import Scene
from mvdet.settings import Settings

Config: TypeAlias = dict[str, Any]
S = TypeVar("S", bound=Settings)

PATH_KEYS = {
    *("path", "out", "checkpoint", "init", "labels", "detections", "weights", "files", "cache"),
    *("boxes", "proposals", "points", "intrinsics", "segmenter", "label_images"),
    *("camera", "view", "detector.model", "refine.area"),
}


def quote(argument: str, sweep: bool = False, extra: tuple[str, ...] = ()) -> str:
    """Protect a path from Hydra's grammar, which trips on commas, '=', accents and brackets."""
    key, equals, value = argument.partition("=")
    if key == "mono.data":
        return f"mono/data={value}"
    is_path = {key, key.rpartition(".")[2]} & {*PATH_KEYS, *extra}
    if not (equals and is_path) or value == "null" or re.fullmatch(r"""(['"]).*\1""", value):
        return argument
    several = sweep and key != "out" and not Path(value).expanduser().exists()
    parts = value.split(",") if several else [value]
    quoted = (
        QuotedString(part.replace("${", r"\${"), Quote.single).with_quotes() for part in parts
    )
    return f"{key}={','.join(quoted)}"


@contextmanager
def hydra_errors(command: str) -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        raise InputError(
            f"{group}={name} is not one of: {', '.join(error.options or [])}"
        ) from None
    except (HydraException, OmegaConfBaseException) as error:
        cause = str(error).strip().partition("\n")[0]
        if unknown := re.match(r"Could not override '(.+?)'", cause):
            near = difflib.get_close_matches(unknown[1], _known_keys(), n=1)
            hint = f" Did you mean '{near[0]}'?" if near and near[0] != unknown[1] else ""
            cause = f"'{unknown[1]}' is not a setting here.{hint}"
        raise InputError(f"{cause} See `mvdet {command} --help`, or add --cfg") from None


def _known_keys() -> set[str]:
    keys = set()
    for file in CONF.rglob("*.yaml"):
        text = file.read_text(encoding="utf-8")
        group = "" if file.parent == CONF or "_global_" in text else f"{file.parent.name}."
        keys |= {group + key for key in re.findall(r"^(\w+):", text, re.MULTILINE)}
    return keys


def plain(config: DictConfig) -> Config:
    values: Any = OmegaConf.to_container(config, resolve=True)
    return dict(values)


def load(command: str, arguments: list[str]) -> Config:
    extra = ("frames",) if command == "calibrate" else ()
    with hydra_errors(command), initialize_config_dir(str(CONF), version_base="1.3"):
        return plain(compose(command, [quote(argument, extra=extra) for argument in arguments]))


def _refuse_addresses(arguments: list[str]) -> None:
    """No setting is an address. One that got past here would be printed, and saved."""
    for argument in arguments:
        key, value = re.match(r"([\w./+~@-]*=)?['\"\[]*(.*)", argument, re.DOTALL).groups("")  # type: ignore[union-attr]
        if looks_like_address(value) and not os.path.exists(value):
            raise InputError(
                f"{key}{origin(value)} is not a file. "
                "A stream's address goes in the scene file, as its camera's `frames`"
            )


def dispatch(command: str, arguments: list[str], module: Callable[[], ModuleType]) -> int:
    _refuse_addresses(arguments)
    flags = {argument for argument in arguments if argument.startswith("-")}
    settings = [argument for argument in arguments if argument not in flags]
    sweep = flags & {"-m", "--multirun"} if command == "train" else set()
    for argument in arguments:
        if argument not in {"--cfg", *sweep} and (argument in flags or "=" not in argument):
            raise InputError(
                f"'{argument}' is not of the form key=value. See `mvdet {command} --help`"
            )
    if "--cfg" in flags:
        print(OmegaConf.to_yaml(load(command, settings)))
        return 0
    if sweep:
        from mvdet.commands.sweep import run_sweep

        return run_sweep(settings)
    config = load(command, settings)
    return int(module().run(config) or 0)


def options(kind: type[S], config: Config) -> S:
    """The keys of `config` that `kind` has, checked."""
    for key in kind.model_fields:
        if config.get(key) == "???":
            raise InputError(f"{key}= is needed")
    return kind.parse({key: config[key] for key in kind.model_fields if key in config})


def open_data(data: Config) -> Scene | ImageSet:
    """Call the reader that a file in conf/data names."""
    arguments = {key: value for key, value in data.items() if key != "_target_"}
    if arguments.get("path") == "???":
        raise InputError("data.path= is needed: a scene file, or a folder with data=NAME")
    reader = get_method(data["_target_"])
    try:
        result: Scene | ImageSet = validate_call(reader)(**arguments)
    except ValidationError as error:
        first = error.errors()[0]
        known = ", ".join(inspect.signature(reader).parameters)
        with about(f"data.{first['loc'][0]}"):
            raise InputError(f"{first['msg']} (the settings are {known})") from None
    return result


def open_scene(data: Config) -> Scene:
    scene = open_data(data)
    if not isinstance(scene, Scene):
        raise InputError("that data set has single images; it serves as mono.data, not as data")
    return scene
