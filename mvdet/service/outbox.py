"""The events that the broker has yet to confirm, on disk, so that a restart loses none."""

import logging
import sqlite3
from collections.abc import Iterable
from pathlib import Path

log = logging.getLogger(__name__)

_MOST_EVENTS = 500_000
"""About 100 MB. Beyond that, the oldest are dropped; they stay in the day's files."""


class Outbox:
    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._db.executescript("""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS events
                (id INTEGER PRIMARY KEY AUTOINCREMENT, topic, payload);
            CREATE TABLE IF NOT EXISTS retained (topic PRIMARY KEY);
        """)
        (self.waiting,) = self._db.execute("SELECT count(*) FROM events").fetchone()
        self._has_overflowed = False

    def add(self, topic: str, payload: str) -> None:
        self._db.execute("INSERT INTO events (topic, payload) VALUES (?, ?)", (topic, payload))
        self.waiting += 1
        if self.waiting > _MOST_EVENTS:
            if not self._has_overflowed:
                log.error("%d events wait for the broker; the oldest are dropped", _MOST_EVENTS)
            self._has_overflowed = True
            self.remove(self.oldest(0, 1)[0][0])

    def oldest(self, after: int, count: int) -> list[tuple[int, str, str]]:
        """Numbers, topics and payloads."""
        query = "SELECT id, topic, payload FROM events WHERE id > ? ORDER BY id LIMIT ?"
        return self._db.execute(query, (after, count)).fetchall()

    def remove(self, number: int) -> None:
        self.waiting -= self._db.execute("DELETE FROM events WHERE id = ?", (number,)).rowcount

    def retained(self) -> list[str]:
        """The topics that the broker holds a value of, which a later scene may no longer have."""
        return [topic for (topic,) in self._db.execute("SELECT topic FROM retained")]

    def note_retained(self, topics: Iterable[str]) -> None:
        self._db.execute("DELETE FROM retained")
        self._db.executemany("INSERT INTO retained VALUES (?)", ((topic,) for topic in topics))

    def close(self) -> None:
        self._db.close()
