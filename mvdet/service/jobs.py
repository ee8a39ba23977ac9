"""`calibrate` and `adapt`, started from the page: one at a time, each in a process of its own."""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
import threading
from collections import deque
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from mvdet.errors import InputError
from mvdet.formats.files import read_json, read_text
from mvdet.pipeline.settings import FramesSettings
from mvdet.service.drawing import part, put
from mvdet.service.settings import ServeSettings
from mvdet.service.store import Conflict, SceneStore, write_like

log = logging.getLogger(__name__)

_BAR = re.compile(r"(?P<stage>[^:|]+): +(?:(?P<percent>\d+)%\|.*\| *)?(?P<count>[\d?/]+).*\[\d.*")
"""A line of tqdm's."""
_ESCAPES = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_KEPT_LINES = 20
_PATIENCE = 20
"""Seconds for a job to stop when it is told to."""


def _now() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"


def _take_calibration(changes: dict[str, Any], content: dict[str, Any]) -> None:
    for key, value in changes["keys"].items():
        put(content, key, value)
    for entry, own in zip(part(content, "cameras"), changes["cameras"], strict=True):
        for key, value in own.items():
            put(entry, key, value)


class Jobs:
    def __init__(self, store: SceneStore, settings: ServeSettings, out: Path) -> None:
        self._store = store
        self._settings = settings
        self._folder = out / "setup"
        self._scratch = out / ".job"
        """A job's temporary files, which may be pictures. Nothing in it outlasts the job."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        self.model = max(self._folder.glob("adapted-*Z.ckpt"), default=None)
        """The newest."""
        self.status: dict[str, Any] | None = None
        self._process: subprocess.Popen[str] | None = None
        self._thread: threading.Thread | None = None
        self._is_stopping = False
        self._lock = threading.Lock()

    @property
    def running(self) -> str | None:
        status = self.status
        return status["name"] if status and status["state"] == "running" else None

    def start(self, name: str) -> None:
        with self._lock:
            if self.running:
                raise Conflict(f"{self.running} is still running")
            self._store.opened()
            self._is_stopping = False
            self._scratch.mkdir(0o700, exist_ok=True)
            order = {
                "name": name,
                "scene": str(self._store.path),
                "settings": self._settings.plain(FramesSettings) | getattr(self._settings, name),
                "result": str(self._scratch / "result"),
            }
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-m", "mvdet.service.job"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                env=os.environ | {"TMPDIR": str(self._scratch.absolute())},
            )
            assert process.stdin
            with process.stdin:
                json.dump(order, process.stdin, default=os.fspath)
            self.status = {"name": name, "state": "running", "stage": "Starting", "lines": []}
            arguments = process, name, self._store.revision
            self._thread = threading.Thread(target=self._follow, args=arguments, daemon=True)
            self._thread.start()

    def stop(self) -> None:
        if self.running and self._process and self._thread:
            self._is_stopping = True
            self._process.terminate()
            self._thread.join(_PATIENCE)
            self._process.kill()
            self._thread.join()

    def _update(self, **changes: Any) -> None:
        self.status = (self.status or {}) | changes

    def _follow(self, process: "subprocess.Popen[str]", name: str, revision: str) -> None:
        lines: deque[str] = deque(maxlen=_KEPT_LINES)
        with process:
            for line in process.stdout or ():
                if bar := _BAR.fullmatch(text := _ESCAPES.sub("", line).strip()):
                    percent = bar["percent"] and int(bar["percent"])
                    self._update(stage=f"{bar['stage']}: {bar['count']}", percent=percent)
                elif text and not text.endswith("it/s]"):
                    lines.append(text)
                    self._update(lines=list(lines))
        state = ("stopped" if self._is_stopping else "failed") if process.returncode else "done"
        try:
            if not process.returncode:
                lines.append(self._keep_model() if name == "adapt" else self._keep_rig(revision))
        except (InputError, OSError) as error:
            state = "failed"
            lines.append(f"error: {error}")
        shutil.rmtree(self._scratch, ignore_errors=True)
        log.info("%s: %s. %s", name, state, lines[-1] if lines else "")
        self._update(state=state, stage=state.capitalize(), percent=None, lines=list(lines))

    def _keep_model(self) -> str:
        self._folder.mkdir(exist_ok=True)
        self.model = (self._scratch / "result").rename(self._folder / f"adapted-{_now()}.ckpt")
        if self._settings.checkpoint or self._settings.method != "model":
            return f"The model is {self.model}. To use it, start without checkpoint= or method="
        return f"The model is {self.model}, and is used from now on"

    def _keep_rig(self, revision: str) -> str:
        path = self._store.path
        earlier = self._folder / f"before-{_now()}-{path.name}"
        write_like(path, earlier, read_text(path))
        self._store.save(partial(_take_calibration, read_json(self._scratch / "result")), revision)
        return f"The calibration is saved. The scene as it was is in {earlier}"
