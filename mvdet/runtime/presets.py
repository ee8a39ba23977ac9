"""The named presets in conf/, such as `model=fast`, for callers that have no Hydra.

It reads as much of Hydra's syntax as those files use, and a test holds the two to one result.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from mvdet.errors import require_choice
from mvdet.runtime.settings import flattened, merged

_PACKAGE = Path(__file__).resolve().parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
DEFAULTS_SUFFIX = "_defaults"
"""Ends the name under which a class's defaults enter a list in conf/. No file has that name."""
_GLOBAL = "# @package _global_"


def _read(name: str) -> tuple[list[Any], dict[str, Any], bool]:
    """A file's defaults list, its values, and whether they are for the top level."""
    text = (CONF / f"{name}.yaml").read_text(encoding="utf-8")
    values = yaml.safe_load(text) or {}
    return values.pop("defaults", []), values, text.startswith(_GLOBAL)


def choices(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


def groups(name: str) -> dict[str, str | None]:
    """The presets that a command or an experiment chooses, by their group."""
    entries = [entry for entry in _read(name)[0] if isinstance(entry, dict)]
    pairs = [pair for entry in entries for pair in entry.items()]
    return {group.removeprefix("override ").lstrip("/"): choice for group, choice in pairs}


def preset(group: str, name: str) -> dict[str, Any]:
    """Its values, from the top level down."""
    require_choice(group.replace("/", "."), name, choices(group))
    return _values(f"{group}/{name}", group)


def _values(name: str, package: str) -> dict[str, Any]:
    entries, own, is_global = _read(name)
    values: dict[str, Any] = {}
    for entry in entries:
        included = entry.removesuffix("@_here_") if isinstance(entry, str) else "_self_"
        if included != "_self_" and not included.endswith(DEFAULTS_SUFFIX):
            path = included[1:] if included[0] == "/" else f"{name.rpartition('/')[0]}/{included}"
            values = merged(values, _values(path, package))
    return merged(values, own if is_global else {package.replace("/", "."): own})


def compose(command: str, defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults, then the presets, then `given`, in which a group's key may name a preset."""
    values = dict(defaults)
    chosen = groups(command)
    flat = flattened(given)
    asked = {group: _take_choice(flat, group) for group in chosen}
    changes = merged({}, flat)
    if experiment := asked.get("experiment") or chosen.get("experiment"):
        require_choice("experiment", experiment, choices("experiment"))
        chosen |= groups(f"experiment/{experiment}")
    for group, usual in chosen.items():
        name = asked[group] or usual
        # Settings that name a reader are complete, and another data set's would not fit in.
        if name and f"{group.replace('/', '.')}._target_" not in flat:
            values = merged(values, preset(group, name))
    return merged(values, changes)


def _take_choice(flat: dict[str, Any], group: str) -> str | None:
    key = group.replace("/", ".")
    return flat.pop(key) if isinstance(flat.get(key), str) else None
