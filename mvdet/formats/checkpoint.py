"""Checkpoint files: plain containers and tensors, with a format version."""

import pickle
from pathlib import Path
from typing import Any

import torch

from mvdet.errors import InputError
from mvdet.formats.files import atomic

FORMAT = 2
OLDEST_FORMAT = 1


def write_checkpoint(path: Path, content: dict[str, Any]) -> None:
    with atomic(path) as temporary, temporary.open("wb") as file:
        torch.save(content | {"mvdet_format": FORMAT}, file)


def read_tensors(path: Path) -> Any:
    """Load a torch file without running any code from it."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(f"{path}: not a file of plain tensors, so it is not loaded") from None
    except Exception:  # A damaged archive can fail with any exception.
        raise InputError(f"{path}: not a PyTorch file, or cut short") from None


def read_checkpoint(path: Path) -> dict[str, Any]:
    content = read_tensors(path)
    if not isinstance(content, dict) or "mvdet_format" not in content:
        raise InputError(f"{path}: not an mvdet checkpoint")
    if content["mvdet_format"] not in range(OLDEST_FORMAT, FORMAT + 1):
        raise InputError(
            f"{path}: checkpoint format {content['mvdet_format']}, but this release reads "
            f"formats {OLDEST_FORMAT} to {FORMAT}; upgrade mvdet"
        )
    return content
