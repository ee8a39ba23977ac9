"""A file of named arrays, one set after another, which is written and read as a stream."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from mvdet.detections import Array
from mvdet.formats.files import atomic, reading

_LENGTH_BYTES = 8


def write_records(path: Path, records: Iterable[Mapping[str, Array]]) -> None:
    with atomic(path) as temporary, temporary.open("wb") as file:
        for record in records:
            content = save({name: np.asarray(array, order="C") for name, array in record.items()})
            file.write(len(content).to_bytes(_LENGTH_BYTES) + content)


def read_records(path: Path) -> Iterator[dict[str, Array]]:
    with reading(path, "a whole file of records", SafetensorError), path.open("rb") as file:
        while length := file.read(_LENGTH_BYTES):
            yield load(file.read(int.from_bytes(length)))
