"""What earlier runs wrote in a folder, so that nothing else in it is ever replaced."""

import itertools
import shutil
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from enum import Enum
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from mvdet.formats.files import digest, read_json, reading, write_json

_LITTER = ("thumbs.db", "desktop.ini")


@dataclass
class Ledger:
    """One command's, kept beside its results as `.<command>.run`."""

    writes: list[str]
    """Patterns for the names of its files and folders."""
    digests: dict[str, str] = field(default_factory=dict)
    """Of its files, as it left them."""
    facts: dict[str, str] = field(default_factory=dict)
    """Digests of what the results depend on, beside the settings."""
    cut_off: bool = True
    """It has not ended, or was killed. It may then have files that have no digest."""

    @classmethod
    def read_all(cls, folder: Path) -> dict[str, Self]:
        ledgers = {}
        for path in folder.glob(".*.run"):
            with reading(path, "mvdet's record of a run"):
                ledgers[path.name[1:].removesuffix(".run")] = cls(**read_json(path))
        return ledgers

    @staticmethod
    def path(folder: Path, command: str) -> Path:
        return folder / f".{command}.run"

    def write(self, folder: Path, command: str) -> None:
        write_json(self.path(folder, command), asdict(self))

    def covers(self, entry: Path) -> bool:
        return any(fnmatchcase(entry.name, pattern) for pattern in self.writes)


def entries(folder: Path, patterns: Iterable[str]) -> list[Path]:
    """The files and folders directly in `folder` that match."""
    return list(dict.fromkeys(p for pattern in patterns for p in sorted(folder.glob(pattern))))


def files_of(entry: Path) -> dict[str, Path]:
    """By their name in a ledger. Hidden files are the tools' own, and come and go."""
    paths = entry.rglob("*") if entry.is_dir() and not entry.is_symlink() else [entry]
    named = {
        p.relative_to(entry.parent).as_posix(): p for p in paths if p.is_symlink() or p.is_file()
    }
    return {n: p for n, p in named.items() if "/." not in n and p.name.lower() not in _LITTER}


class Origin(Enum):
    INTACT = "is as an earlier run left it"
    UNSURE = "is from a run that left no record of its content"
    EDITED = "has been changed since it was written"
    FOREIGN = "is not from an earlier"


def origin_of(entry: Path, ledgers: Collection[Ledger]) -> tuple[Origin, Path]:
    """The worst that can be said of any of its files, and that file."""
    owners = [ledger for ledger in ledgers if ledger.covers(entry)]
    if not owners:
        return Origin.FOREIGN, entry
    worst = Origin.INTACT
    for name, path in files_of(entry).items():
        known = {ledger.digests[name] for ledger in owners if name in ledger.digests}
        if known and path.is_file() and digest(path) in known:
            continue
        if not any(ledger.cut_off and name not in ledger.digests for ledger in owners):
            return Origin.EDITED if known else Origin.FOREIGN, path
        worst = Origin.UNSURE
    return worst, entry


def remove(entry: Path) -> None:
    if entry.is_dir() and not entry.is_symlink():
        shutil.rmtree(entry)
    else:
        entry.unlink(missing_ok=True)


def new_folder(wanted: Path) -> Path:
    """Make `wanted` or, if that exists, `wanted-2` and so on."""
    for attempt in itertools.count(1):
        path = wanted if attempt == 1 else wanted.with_name(f"{wanted.name}-{attempt}")
        try:
            path.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return path
