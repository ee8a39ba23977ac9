"""A run's settings in its folder, as a config from which Hydra can repeat it."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from mvdet.errors import InputError
from mvdet.formats.files import atomic, reading
from mvdet.runtime.settings import flattened, merged

OF_ONE_RUN = {"out": None, "overwrite": False, "resume": False}
"""The settings of one run's folder. They are saved so, lest a repeat go there unasked."""
_FREE_ON_RESUME = {
    *(*OF_ONE_RUN, "stop", "device", "workers", "shards", "other_site", "score_seen"),
    *("report", "mot", "trackeval", "mvdet_grid", "grid_cell"),
}


def _rewritten(flat: Mapping[str, Any], old: str, new: str) -> dict[str, Any]:
    return {k: v.replace(old, new) if isinstance(v, str) else v for k, v in flat.items()}


def save_settings(path: Path, flat: Mapping[str, Any]) -> None:
    """Hydra would take "${" for an interpolation."""
    values = {key: OF_ONE_RUN.get(key, value) for key, value in flat.items()}
    nested = merged({}, _rewritten(values, "${", r"\${"))
    with atomic(path) as temporary:
        text = yaml.safe_dump(nested, sort_keys=False, allow_unicode=True)
        temporary.write_text(text, encoding="utf-8")


def saved_settings(path: Path) -> dict[str, Any] | None:
    """With dotted keys. None if that is no such file."""
    with suppress(InputError), reading(path, "saved settings", yaml.YAMLError):
        saved = yaml.safe_load(path.read_text(encoding="utf-8"))
        if isinstance(saved, dict) and "overwrite" in saved:
            return _rewritten(flattened(saved), r"\${", "${")
    return None


def refuse_changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Settings that only one of two releases has are passed over."""
    for key in filter(before.__contains__, now):
        if key.rpartition(".")[2] not in _FREE_ON_RESUME and before[key] != now[key]:
            raise InputError(f"that run had {key}={before[key]}, not {now[key]}")
    was_refined, is_refined = ("refine.masks" in settings for settings in (before, now))
    if was_refined != is_refined:
        raise InputError(f"that run had refine={'semantic' if was_refined else 'null'}")
