"""What the service must know again after a restart."""

import logging
from collections.abc import Collection
from pathlib import Path

from mvdet.formats.files import read_json, reading, write_json

log = logging.getLogger(__name__)

_RESERVED_IDS = 1000
"""Identities are set aside so many at a time, so that none is used twice however a run ends."""


class Memory:
    def __init__(self, out: Path) -> None:
        self._path = out / ".serve.json"
        with reading(self._path, "the service's own notes"):
            saved = read_json(self._path) if self._path.exists() else {}
            self.next_id = self._free_id = int(saved.get("free_id", 1))
            self.raised = set(saved.get("raised", ()))
            """The names of the alerts that stand."""

    def note(self, next_id: int, raised: Collection[str]) -> None:
        self.next_id = next_id
        if next_id <= self._free_id and self.raised == set(raised):
            return
        self.raised = set(raised)
        self._free_id = max(self._free_id, next_id + _RESERVED_IDS)
        try:
            write_json(self._path, {"free_id": self._free_id, "raised": sorted(raised)})
        except OSError as error:
            log.error("%s: %s", self._path, error.strerror)
