"""The settings that every command has."""

import os
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import Field, StrictBool

from mvdet.runtime import presets
from mvdet.runtime.settings import REQUIRED, Settings

PATH_KEYS = {
    *("path", "out", "checkpoint", "init", "labels", "detections", "weights", "files", "cache"),
    *("boxes", "proposals", "points", "intrinsics", "segmenter", "label_images"),
    *("camera", "view", "detector.model", "refine.area"),
}
"""Settings that may name a file, by their whole name or their last word."""


def is_path(key: str) -> bool:
    return key in PATH_KEYS or key.rpartition(".")[2] in PATH_KEYS


class CommandSettings(Settings):
    is_command = True
    command: ClassVar[str]
    """Its name, and that of its file in conf/."""
    secrets: ClassVar[tuple[str, ...]] = ()
    """Settings that are never printed or saved."""
    jobs: ClassVar[tuple[str, ...]] = ()
    """Commands that it starts. Each has a group of settings under its own name."""

    @classmethod
    def compose(cls, given: Mapping[str, Any]) -> Self:
        """From keyword arguments, as Hydra composes the same from a command line."""
        values = presets.compose(cls.command, cls.defaults(), given)
        return cls.parse({key: value for key, value in values.items() if value != REQUIRED})

    def plain(self, shared_with: type[Settings] | None = None) -> dict[str, Any]:
        """As nested plain values; or just those that another class has too."""
        keys = set((shared_with or type(self)).model_fields)
        return self.model_dump(mode="json", include=keys)


class OutputSettings(CommandSettings):
    out: str | None = None
    """The folder for the results. By default a command makes a new one in outputs/, and a function
    writes nothing."""
    overwrite: StrictBool = False
    """Replace earlier results in `out`, once the new ones are whole."""


class DataSettings(CommandSettings):
    data: dict[str, Any] = Field(default_factory=dict)
    """The scene file, or a data set. In Python, the first argument takes its place."""


IN_MEMORY = "(in memory)"


def take_object(settings: dict[str, Any], key: str) -> Any:
    """In Python, a setting that names a file may be the thing itself. Take that out, if it is."""
    value = settings.get(key)
    if value is None or isinstance(value, str | os.PathLike | Mapping):
        return None
    settings[key] = IN_MEMORY
    return value
