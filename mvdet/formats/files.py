"""Reading and writing whole files."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ftfy

from mvdet.errors import InputError


@contextmanager
def reading(path: Path, kind: str, *faults: type[Exception]) -> Iterator[None]:
    """Turn whatever goes wrong in parsing `path` into one InputError that names it."""
    malformed: tuple[type[Exception], ...] = (
        ValueError,
        TypeError,
        IndexError,
        AttributeError,
        SyntaxError,
        *faults,
    )
    try:
        yield
    except InputError as error:
        named = str(error).startswith(str(path))
        raise InputError(str(error) if named else f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except KeyError as error:
        raise InputError(f"{path}: not {kind}: {error} is missing") from None
    except RecursionError:
        raise InputError(f"{path}: not {kind}: nested too deeply") from None
    except malformed as error:
        raise InputError(f"{path}: not {kind}: {' '.join(str(error).split())}") from None


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 or Windows-1252, with every line ending as "\\n"."""
    text, _ = ftfy.guess_bytes(path.read_bytes())
    return re.sub(r"\r+\n?", "\n", text.removeprefix("\N{BYTE ORDER MARK}"))


def read_json(path: Path) -> Any:
    with reading(path, "valid JSON"):
        return json.loads(read_text(path))


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a temporary name to write to. It replaces `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


class GrowingFile:
    """A file that only ever ends on a whole piece, even when the disk fills up."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("ab", buffering=0)

    @property
    def size(self) -> int:
        return self._file.tell()

    def append(self, data: bytes) -> None:
        size = self.size
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            self._file.truncate(size)
            raise InputError(f"{self.path}: {error.strerror}") from None

    def close(self) -> None:
        self._file.close()


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
