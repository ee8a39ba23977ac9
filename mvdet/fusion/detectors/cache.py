"""Results of slow models, kept between runs and keyed by everything that they depend on."""

import hashlib
import io
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError


class Cache:
    def __init__(self, folder: str | None) -> None:
        home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
        self.path = Path(folder or f"{home}/mvdet").expanduser() / "boxes.sqlite"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._query("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB)")

    def _query(self, statement: str, *values: bytes) -> list[tuple[bytes]]:
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                return database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise InputError(
                f"{self.path}: {error}. It is only a cache, and can be deleted"
            ) from None

    def get(self, settings: bytes, image: Array, compute: Callable[[], Array]) -> Array:
        """The key holds the pixels themselves, so a changed file is never mistaken for the old."""
        digest = hashlib.sha256(settings + repr(image.shape).encode())
        digest.update(np.ascontiguousarray(image).data)
        for (value,) in self._query("SELECT value FROM results WHERE key = ?", digest.digest()):
            stored: Array = np.load(io.BytesIO(value))
            return stored
        result = compute()
        buffer = io.BytesIO()
        np.save(buffer, result)
        self._query(
            "INSERT OR REPLACE INTO results VALUES (?, ?)", digest.digest(), buffer.getvalue()
        )
        return result
