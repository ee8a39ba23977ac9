"""The scene file, as it is read again and written while the service runs."""

import hashlib
import json
import logging
import shutil
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mvdet.errors import InputError
from mvdet.footage.absent import NoFootage
from mvdet.formats.files import atomic
from mvdet.formats.yaml_editing import rewritten
from mvdet.formats.yaml_text import MAX_BYTES, parse_documents, read_yaml_text
from mvdet.scene import Scene
from mvdet.scene.file import SceneReader
from mvdet.scene.schema import SceneFile

log = logging.getLogger(__name__)


class Conflict(InputError):
    """The request is sound, but does not suit the service's present state."""


def _footage_keys(content: SceneFile) -> object:
    cameras = [(entry.name, entry.frames, entry.fps, entry.offset) for entry in content.cameras]
    return content.fps, content.start_time, cameras


def revision_of(content: SceneFile) -> str:
    """It changes with the scene, and tells nothing of the cameras' addresses."""
    keys = content.model_dump_json(exclude={"cameras": {"__all__": {"frames"}}})
    return hashlib.sha256(keys.encode()).hexdigest()[:16]


class SceneStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamp = self._stamp_now()
        self.reader = SceneReader(path)
        """Of the last sound version of the file."""
        self.revision = revision_of(self.reader.content)
        self.scene: Scene | None = None
        """None until its footage is open."""
        self.fault: str | None = None
        self._lock = threading.RLock()

    def _stamp_now(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.is_file() else None
        return status and (status.st_mtime_ns, status.st_size)

    def opened(self) -> Scene:
        if self.scene is None:
            raise Conflict("the cameras are not open yet")
        return self.scene

    def open(self) -> Scene:
        """Streams may take many seconds."""
        while (scene := self.scene) is None:
            scene = Scene.read_by(reader := self.reader)
            if isinstance(scene.footage, NoFootage):
                scene.footage.refuse()
            with self._lock:
                self.scene = scene
                if reader is not self.reader:  # The file has changed meanwhile.
                    self.close()
        return scene

    def close(self) -> None:
        if self.scene:
            self.scene.footage.close()
        self.scene = None

    def refresh(self) -> None:
        """Follow a change that was made in an editor. After a faulty one, all stays as it is."""
        with self._lock:
            stamp = self._stamp_now()
            if stamp == self._stamp:
                return
            self._stamp = stamp
            try:
                reader = SceneReader(self.path)
                self._take(reader, self._reread(reader))
            except InputError as error:
                self.fault = (
                    f"The scene file has a fault, so its last version stays in use: {error}"
                )
                log.error("%s", self.fault)

    def _suits_footage(self, reader: SceneReader) -> bool:
        return _footage_keys(reader.content) == _footage_keys(self.reader.content)

    def _reread(self, reader: SceneReader) -> Scene | None:
        """None if other footage has to be opened."""
        return self.scene.reread_by(reader) if self.scene and self._suits_footage(reader) else None

    def _take(self, reader: SceneReader, scene: Scene | None) -> None:
        self.reader = reader
        if scene is None:
            self.close()
        self.scene = scene
        self.revision = revision_of(reader.content)
        self.fault = None

    def save(self, change: Callable[[dict[str, Any]], None], revision: str) -> None:
        """`change` alters the file's keys. A result that is not sound is refused, unwritten."""
        with self._lock:
            self.refresh()
            if self.fault:
                raise Conflict(self.fault)
            if revision != self.revision:
                raise Conflict("the scene file has been changed meanwhile; discard, and try again")
            text = read_yaml_text(self.path)
            # Through JSON, so that keys which share an anchor are changed one by one.
            content = json.loads(json.dumps(parse_documents(text)[0]))
            change(content)
            text = rewritten(text, content)
            if len(text.encode()) > MAX_BYTES:
                raise InputError(f"a scene file may have {MAX_BYTES // 2**20} MiB at most")
            reader = self.reader.with_content(parse_documents(text)[0])
            scene = self.opened().reread_by(reader)
            write_like(self.path, self.path.resolve(), text)
            self._stamp = self._stamp_now()
            self._take(reader, scene if self._suits_footage(reader) else None)


def write_like(model: Path, path: Path, text: str) -> None:
    """With the permissions of `model` from the start, since a scene may hold passwords."""
    with atomic(path) as temporary:
        temporary.touch(0o600)
        temporary.write_text(text, encoding="utf-8")
        shutil.copymode(model, temporary)
