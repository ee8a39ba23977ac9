"""The folder that a run writes to."""

import os
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any, Self, TypeAlias

from filelock import FileLock, Timeout

from mvdet.errors import InputError
from mvdet.footage.recording import Recording
from mvdet.formats.files import digest, write_json
from mvdet.runs import fingerprints
from mvdet.runs.ledger import Ledger, Origin, entries, files_of, origin_of, remove
from mvdet.runs.replacing import drop_unfinished_run, publish
from mvdet.runs.saved import refuse_changes, save_settings, saved_settings
from mvdet.runs.settings import is_path
from mvdet.runtime import slurm
from mvdet.runtime.settings import flattened
from mvdet.runtime.signals import uninterrupted
from mvdet.scene import Scene

Writes: TypeAlias = Mapping[str, str | None]
"""Patterns for what a command writes, each with the setting that asks for it, if there is one."""

SHARED_FOLDER = "MVDET_PARENT_OUT"
"""The variable through which the processes that a training starts learn its folder."""
_FIXED_FILES = ("checkpoint", "init", "weights", "detector.weights", "refine.area")
"""Settings that name a file whose content a resumed run depends on."""
_JOB = "job"


def _asked_for(writes: Writes, settings: Mapping[str, Any]) -> list[str]:
    return [pattern for pattern, key in writes.items() if key is None or settings.get(key)]


def _refuse_if_users(origin: Origin, path: Path, command: str) -> None:
    if origin in (Origin.EDITED, Origin.FOREIGN):
        cause = f"{origin.value} {command}" if origin is Origin.FOREIGN else origin.value
        raise InputError(f"{path} {cause}, so it is not replaced. Move it, or choose another out=")


def lock_folder(folder: Path) -> AbstractContextManager[object]:
    """It is held at once."""
    try:
        return FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"another run is writing to {folder}. Stop it first, or choose another out="
        ) from None


class Output(ExitStack):
    """Holds the folder for one run. It refuses early, but writes nothing until `open`.

    A run that replaces earlier results works in a folder of its own, until `finish`. A run with no
    `out` works in a temporary one.
    """

    def __init__(
        self,
        command: str,
        settings: Mapping[str, Any],
        writes: Writes | Sequence[str],
        kept: Collection[str] = (),
        rank: int | None = None,
    ) -> None:
        """`kept` are files that a resumed run goes on from, edited or not.

        `rank` is that of this process in a distributed training, where only the first writes.
        """
        super().__init__()
        self.command = command
        self.settings = flattened(settings)
        self.rank = rank
        self.is_wanted = bool(settings["out"])
        self.resume: bool = settings.get("resume", False)
        self._kept = kept
        self._settings_file = f"{command}.yaml"
        patterns = writes if isinstance(writes, Mapping) else dict.fromkeys(writes)
        self._all_writes = {self._settings_file: None, **patterns}
        self.ledger = Ledger(_asked_for(self._all_writes, self.settings), facts={_JOB: slurm.job()})
        self._inputs = {
            f"{key}={value}": Path(value).expanduser()
            for key, value in self.settings.items()
            if key != "out" and is_path(key) and isinstance(value, str)
        }
        self._earlier_writes: list[str] = []
        self._is_held = self._is_open = False

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            folder = self.settings["out"] or self.enter_context(tempfile.TemporaryDirectory())
            self.path = self.work = Path(folder).expanduser()
            self._staging = self.path / f"{self.command}-unfinished"
            self.resume = self.resume or self._is_requeued()
            if self.rank:
                self.work = Path(os.environ.get(SHARED_FOLDER) or self._work_of_first_process())
            elif self.path.is_file():
                raise InputError(f"out={self.path} is a file, not a folder")
            elif self.resume or self.path.exists():
                self._hold()
            on_failure.pop_all()
        return self

    def _is_requeued(self) -> bool:
        if not slurm.is_requeued() or "resume" not in self.settings:
            return False
        own = Ledger.read_all(self._staging if self._staging.is_dir() else self.path)
        return self.command in own and own[self.command].facts.get(_JOB) == slurm.job()

    def _work_of_first_process(self) -> Path:
        is_staged = self._staging.is_dir() if self.resume else self.settings["overwrite"]
        return self._staging if is_staged else self.path

    def _hold(self) -> None:
        """Lock the folder, and refuse whatever stands in the way."""
        if not self.path.is_dir():
            raise self._nothing_to_resume()
        self.enter_context(lock_folder(self.path))
        self._is_held = True
        if self.resume:
            self.work = self._work_of_first_process()
            self._take_over()
        if not self.resume or self.work == self._staging:
            self._check_replaceable()

    def _check_replaceable(self) -> None:
        found = entries(self.path, self.ledger.writes)
        overwrite = self.settings["overwrite"]
        if found and not (overwrite or self.resume):
            more = ", or resume=true to go on" if "resume" in self.settings else ""
            raise InputError(
                f"{found[-1]} exists already. Choose another out=, or add overwrite=true{more}"
            )
        ledgers = self._ledgers(self.path)
        # Folders first: that one of them is the user's matters more than any one file.
        for entry in sorted(found, key=Path.is_file):
            if entry.is_file():
                self._refuse_input(entry)
            _refuse_if_users(*origin_of(entry, ledgers.values()), self.command)
        has_earlier = found or self.command in ledgers or self._staging.exists()
        # The processes of a cluster cannot see what the first has found, so they always stage.
        if overwrite and not self.resume and (has_earlier or self.rank is not None):
            self.work = self._staging

    def _nothing_to_resume(self) -> InputError:
        return InputError(f"resume=true needs out= to name the folder of an earlier {self.command}")

    def _ledgers(self, folder: Path) -> dict[str, Ledger]:
        ledgers = Ledger.read_all(folder)
        if self.command not in ledgers and (saved := saved_settings(folder / self._settings_file)):
            # Release 0.1 kept no ledger, but its settings tell which files it wrote.
            ledgers[self.command] = Ledger(_asked_for(self._all_writes, saved))
        return ledgers

    def _input_in(self, entry: Path) -> str | None:
        place = entry.resolve()
        return next((n for n, p in self._inputs.items() if p.resolve().is_relative_to(place)), None)

    def _refuse_input(self, entry: Path) -> None:
        if name := self._input_in(entry):
            raise InputError(f"this run would delete {name}, which it reads; choose another out=")

    def _take_over(self) -> None:
        before = saved_settings(self.work / self._settings_file)
        earlier = self._ledgers(self.work).get(self.command)
        if before is None or earlier is None:
            raise self._nothing_to_resume()
        refuse_changes(before, self.settings)
        self.ledger.facts = earlier.facts | self.ledger.facts
        for entry in entries(self.work, self.ledger.writes):
            origin, path = origin_of(entry, [earlier])
            if origin is Origin.EDITED and entry.name in self._kept:
                self.ledger.digests[entry.name] = earlier.digests[entry.name]
            else:
                _refuse_if_users(origin, path, self.command)
        # What that run wrote and this one does not is still that run's.
        for name, value in earlier.digests.items():
            if not self.ledger.covers(Path(name.partition("/")[0])):
                self.ledger.digests[name] = value
        self._earlier_writes = earlier.writes

    def open(self, scene: Scene | None = None) -> Path:
        """Call it once the inputs have proved readable. No file of `scene` is ever replaced."""
        if self.rank or self._is_open:
            return self.work
        if not self._is_held:
            self.path.mkdir(parents=True, exist_ok=True)
            self._hold()
        self._note_inputs(scene)
        for entry in entries(self.path, self.ledger.writes):
            if not (self.resume and entry.name in self._kept):
                self._refuse_input(entry)
        if not self.resume:
            drop_unfinished_run(self._staging)
        self.work.mkdir(exist_ok=True)
        self._is_open = True
        self.callback(self._leave)
        self.save()
        os.environ[SHARED_FOLDER] = str(self.work)
        save_settings(self.work / self._settings_file, self.settings)
        return self.work

    def _note_inputs(self, scene: Scene | None) -> None:
        for key in _FIXED_FILES:
            if value := self.settings.get(key):
                self.insist({f"{key}={value}": fingerprints.of_file(Path(value).expanduser())})
        if scene:
            sources = scene.footage.sources if isinstance(scene.footage, Recording) else []
            paths = [*scene.files, *(file for source in sources for file in source.files)]
            self._inputs |= {str(path): path for path in paths}
            self.insist(fingerprints.of_scene(scene))

    def insist(self, facts: Mapping[str, str]) -> None:
        """Note digests of what the results depend on. A resumed run must have the same."""
        for name, value in facts.items():
            if self.ledger.facts.setdefault(name, value) != value:
                raise InputError(
                    f"{self.path}: there is a change in {name} since that run. Put it back, or "
                    "start a new run"
                )
        self.save()

    def save(self) -> None:
        if self._is_open:
            self.ledger.write(self.work, self.command)

    def seal(self, name: str) -> None:
        """Record a finished file now, so that any later change is known to be the user's."""
        self.ledger.digests[name] = digest(self.work / name)
        self.save()

    def _record(self) -> None:
        for entry in entries(self.work, self.ledger.writes):
            for name, path in files_of(entry).items():
                if name not in self.ledger.digests:
                    self.ledger.digests[name] = digest(path)
        self.ledger.writes = list(dict.fromkeys([*self.ledger.writes, *self._earlier_writes]))
        self.ledger.cut_off = False
        self.save()
        self._is_open = False

    def _leave(self) -> None:
        """The run has failed, or was stopped, unless `finish` came first."""
        os.environ.pop(SHARED_FOLDER, None)
        if not self._is_open:
            return
        written = entries(self.work, self.ledger.writes)
        if self.resume or any(entry.name != self._settings_file for entry in written):
            with suppress(OSError):  # With a full disk, the ledger stays that of a killed run.
                self._record()
        elif self.work == self._staging:
            remove(self._staging)
        else:
            for path in (*written, Ledger.path(self.work, self.command)):
                remove(path)

    def write_metrics(self, metrics: Mapping[str, float]) -> None:
        write_json(self.work / "metrics.json", metrics)

    def finish(self) -> None:
        if self.rank:
            return
        with uninterrupted():
            self._record()
            if self.work == self._staging:
                outdated = [
                    e for e in entries(self.path, self._all_writes) if not self._input_in(e)
                ]
                publish(self._staging, outdated, self._ledgers(self.path).values())
