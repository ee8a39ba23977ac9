"""The folder that a command writes to."""

import itertools
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from mvdet.commands.config import PATH_KEYS, Config
from mvdet.errors import InputError
from mvdet.formats.files import atomic, reading, write_json
from mvdet.parallel import is_worker

_SHARED_FOLDER = "MVDET_PARENT_OUT"
_FREE_ON_RESUME = {"out", "overwrite", "resume", "stop", "device", "report", "mot", "workers"}


def file_names(cameras: Sequence[str]) -> list[str]:
    """Camera names made safe as file names, and still distinct."""
    safe = [re.sub(r"[^\w-]", "_", name) for name in cameras]
    return [
        s if s == name else f"{s}.{n + 1}"
        for n, (s, name) in enumerate(zip(safe, cameras, strict=True))
    ]


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


class Output:
    """Refuses at once to overwrite results, but touches nothing until `open`."""

    def __init__(self, command: str, config: Config, writes: Sequence[str]) -> None:
        self.command, self.config = command, config
        self.writes, self.resume = (f"{command}.yaml", *writes), config.get("resume", False)
        if not isinstance(self.resume, bool) or not isinstance(config["overwrite"], bool):
            raise InputError("resume and overwrite are true or false")
        self.given = config["out"] or (is_worker() and os.environ.get(_SHARED_FOLDER))
        stamp = os.environ.get("SLURM_JOB_ID") or f"{datetime.now():%Y-%m-%d-%H%M%S}"
        self.path = (
            Path(self.given).expanduser() if self.given else Path("outputs", f"{command}-{stamp}")
        )
        if is_worker():
            return
        if self.path.is_file():
            raise InputError(f"out={self.path} is a file, not a folder")
        if self.resume:
            self._check_resume()
        elif self.given and (found := self.written()):
            if not config["overwrite"]:
                more = ", or resume=true to go on" if "resume" in config else ""
                raise InputError(
                    f"{found[-1]} exists already. Choose another out=, or add overwrite=true{more}"
                )
            self._check_inputs_survive(found)

    def written(self) -> list[Path]:
        return [path for pattern in self.writes for path in sorted(self.path.glob(pattern))]

    def _check_resume(self) -> None:
        saved = self.path / self.writes[0]
        if not self.given or not saved.exists():
            raise InputError(
                f"resume=true needs out= to name the folder of an earlier {self.command}"
            )
        with reading(saved, "saved settings", yaml.YAMLError):
            before = yaml.safe_load(saved.read_text(encoding="utf-8"))
            for key, value in _flat(self.config):
                if key.rpartition(".")[2] not in _FREE_ON_RESUME and before.get(key) != value:
                    raise InputError(f"that run had {key}={before.get(key)}, not {value}")

    def _check_inputs_survive(self, doomed: list[Path]) -> None:
        if not (self.path / self.writes[0]).exists() and any(path.is_dir() for path in doomed):
            folder = next(path for path in doomed if path.is_dir())
            raise InputError(f"{folder} is not from an earlier {self.command}; choose another out=")
        for key, value in _flat(self.config):
            if key != "out" and key.rpartition(".")[2] in PATH_KEYS and isinstance(value, str):
                source = Path(value).expanduser().resolve()
                if any(source.is_relative_to(path.resolve()) for path in doomed):
                    raise InputError(
                        f"overwrite=true would delete {key}={value}; choose another out="
                    )

    def open(self) -> Path:
        """Call it once the inputs have proved readable."""
        if is_worker():
            return self.path
        if self.given:
            for path in [] if self.resume else self.written():
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
            self.path.mkdir(parents=True, exist_ok=True)
        else:
            base = self.path
            for attempt in itertools.count(2):
                try:
                    self.path.mkdir(parents=True)
                    break
                except FileExistsError:
                    self.path = base.with_name(f"{base.name}-{attempt}")
        os.environ[_SHARED_FOLDER] = str(self.path)
        with atomic(self.path / self.writes[0]) as temporary:
            text = yaml.safe_dump(dict(_flat(self.config)), sort_keys=False, allow_unicode=True)
            temporary.write_text(text, encoding="utf-8")
        return self.path

    def finish(self, metrics: Mapping[str, float] | None = None) -> None:
        if metrics is not None:
            write_json(self.path / "metrics.json", metrics)
            for key, value in metrics.items():
                print(
                    f"  {key:24} {value:.3f}" if isinstance(value, float) else f"  {key:24} {value}"
                )
        print("Wrote:", *(f"  {path}" for path in self.written()), sep="\n")
