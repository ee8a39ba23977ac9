"""The folder that a command writes to."""

import logging
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeAlias

import yaml
from filelock import FileLock, Timeout

from mvdet.commands import fingerprints
from mvdet.commands.config import PATH_KEYS, Config
from mvdet.commands.ledger import Ledger, Origin, entries, files_of, new_folder, origin_of, remove
from mvdet.errors import InputError
from mvdet.footage.recording import Recording
from mvdet.formats.files import atomic, digest, reading, write_json
from mvdet.parallel import uninterrupted
from mvdet.scene import Scene

log = logging.getLogger(__name__)

Writes: TypeAlias = Mapping[str, str | None]
"""Patterns for what a command writes, each with the setting that asks for it, if there is one."""

_SHARED_FOLDER = "MVDET_PARENT_OUT"
_FREE_ON_RESUME = {
    *("out", "overwrite", "resume", "stop", "device", "report", "mot", "workers"),
    *("other_site", "score_seen"),
}
_FIXED_FILES = ("checkpoint", "init", "weights", "detector.weights", "refine.area")
"""Settings that name a file whose content a resumed run depends on."""
_JOB = "job"


def file_names(cameras: Sequence[str]) -> list[str]:
    """Camera names made safe as file names, and still distinct."""
    safe = [re.sub(r"[^\w-]", "_", name) for name in cameras]
    return [
        s if s == name else f"{s}.{n + 1}"
        for n, (s, name) in enumerate(zip(safe, cameras, strict=True))
    ]


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _asked_for(writes: Writes, settings: Mapping[str, Any]) -> list[str]:
    return [pattern for pattern, key in writes.items() if key is None or settings.get(key)]


class Output(ExitStack):
    """Holds the folder for one run. It refuses early, but writes nothing until `open`.

    A run that replaces earlier results works in a folder of its own, until `finish`.
    """

    def __init__(
        self,
        command: str,
        config: Config,
        writes: Writes | Sequence[str],
        kept: Collection[str] = (),
        rank: int | None = None,
    ) -> None:
        """`kept` are files that a resumed run goes on from, edited or not.

        `rank` is that of this process in a distributed training, where only the first writes.
        """
        super().__init__()
        self.command, self.settings, self.kept, self.rank = command, dict(_flat(config)), kept, rank
        self.resume, self.overwrite = config.get("resume", False), config["overwrite"]
        if not isinstance(self.resume, bool) or not isinstance(self.overwrite, bool):
            raise InputError("resume and overwrite are true or false")
        self._settings_file = f"{command}.yaml"
        self._family = {self._settings_file: None} | dict(
            writes if isinstance(writes, Mapping) else dict.fromkeys(writes)
        )
        self.ledger = Ledger(_asked_for(self._family, self.settings))
        job = os.environ.get("SLURM_JOB_ID", "")
        default = Path("outputs", f"{command}-{job or f'{datetime.now():%Y-%m-%d-%H%M%S}'}")
        self.path = Path(config["out"]).expanduser() if config["out"] else default
        self._staging = self.path / f"{command}-unfinished"
        # The tasks of a Slurm job must each come to the same folder, and so must its next try.
        is_requeued = os.environ.get("SLURM_RESTART_COUNT", "0") != "0" and "resume" in config
        self._is_named = bool(config["out"]) or bool(job and (is_requeued or rank is not None))
        self.resume = self.resume or (is_requeued and self._is_of_job(job))
        self.ledger.facts[_JOB] = job
        self._inputs = {
            f"{key}={value}": Path(value).expanduser()
            for key, value in self.settings.items()
            if key != "out" and {key, key.rpartition(".")[2]} & PATH_KEYS and isinstance(value, str)
        }
        self.work = self.path
        """Where the run writes."""
        self._is_held = self._is_open = False
        self._earlier_writes: list[str] = []

    def _is_of_job(self, job: str) -> bool:
        own = Ledger.read_all(self._staging if self._staging.is_dir() else self.path)
        return self.command in own and own[self.command].facts.get(_JOB) == job

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            if self.rank:
                is_staged = self._staging.is_dir() if self.resume else self.overwrite
                own = self._staging if is_staged else self.path
                self.work = Path(os.environ.get(_SHARED_FOLDER, own))
            elif self.path.is_file():
                raise InputError(f"out={self.path} is a file, not a folder")
            elif self.resume or (self._is_named and self.path.exists()):
                self._hold()
            on_failure.pop_all()
        return self

    def _hold(self) -> None:
        """Lock the folder, and refuse whatever stands in the way."""
        if self.resume and not (self._is_named and self.path.is_dir()):
            raise self._nothing_to_resume()
        try:
            self.enter_context(FileLock(self.path / ".lock", timeout=0))
        except Timeout:
            raise InputError(
                f"another run is writing to {self.path}. Stop it first, or choose another out="
            ) from None
        self._is_held = True
        if self.resume:
            self.work = self._staging if self._staging.is_dir() else self.path
            self._take_over()
        found = entries(self.path, self.ledger.writes)
        if self.resume and self.work == self.path:
            return
        if found and not (self.overwrite or self.resume):
            more = ", or resume=true to go on" if "resume" in self.settings else ""
            raise InputError(
                f"{found[-1]} exists already. Choose another out=, or add overwrite=true{more}"
            )
        ledgers = self._ledgers(self.path)
        # Folders first: that one of them is the user's matters more than any one file.
        for entry in sorted(found, key=Path.is_file):
            if entry.is_file():
                self._refuse_inputs(entry)
            self._refuse_if_users(*origin_of(entry, ledgers.values()))
        has_own = self.command in ledgers or self._staging.exists()
        if self.overwrite and (found or has_own or self.rank is not None):
            self.work = self._staging

    def _nothing_to_resume(self) -> InputError:
        return InputError(f"resume=true needs out= to name the folder of an earlier {self.command}")

    def _saved_settings(self, folder: Path) -> dict[str, Any] | None:
        path = folder / self._settings_file
        with suppress(InputError), reading(path, "saved settings", yaml.YAMLError):
            saved = yaml.safe_load(path.read_text(encoding="utf-8"))
            return saved if isinstance(saved, dict) and "overwrite" in saved else None
        return None

    def _ledgers(self, folder: Path) -> dict[str, Ledger]:
        ledgers = Ledger.read_all(folder)
        if self.command not in ledgers and (saved := self._saved_settings(folder)):
            # Release 0.1 kept no ledger, but its settings tell which files it wrote.
            ledgers[self.command] = Ledger(_asked_for(self._family, saved))
        return ledgers

    def _refuse_if_users(self, origin: Origin, path: Path) -> None:
        if origin in (Origin.EDITED, Origin.FOREIGN):
            cause = f"{origin.value} {self.command}" if origin is Origin.FOREIGN else origin.value
            raise InputError(
                f"{path} {cause}, so it is not replaced. Move it, or choose another out="
            )

    def _reader_of(self, entry: Path) -> str | None:
        place = entry.resolve()
        return next((n for n, p in self._inputs.items() if p.resolve().is_relative_to(place)), None)

    def _refuse_inputs(self, entry: Path) -> None:
        if reader := self._reader_of(entry):
            raise InputError(f"this run would delete {reader}, which it reads; choose another out=")

    def _take_over(self) -> None:
        before, earlier = (
            self._saved_settings(self.work),
            self._ledgers(self.work).get(self.command),
        )
        if before is None or earlier is None:
            raise self._nothing_to_resume()
        for key, value in self.settings.items():
            if key.rpartition(".")[2] not in _FREE_ON_RESUME and before.get(key) != value:
                raise InputError(f"that run had {key}={before.get(key)}, not {value}")
        self.ledger.facts = earlier.facts | self.ledger.facts
        for entry in entries(self.work, self.ledger.writes):
            origin, path = origin_of(entry, [earlier])
            if origin is Origin.EDITED and entry.name in self.kept:
                self.ledger.digests[entry.name] = earlier.digests[entry.name]
            else:
                self._refuse_if_users(origin, path)
        # What that run wrote and this one does not is still that run's.
        for name, value in earlier.digests.items():
            if not self.ledger.covers(Path(name.partition("/")[0])):
                self.ledger.digests[name] = value
        self._earlier_writes = earlier.writes

    def insist(self, facts: Mapping[str, str]) -> None:
        """Note digests of what the results depend on. A resumed run must have the same."""
        for name, value in facts.items():
            if self.ledger.facts.setdefault(name, value) != value:
                raise InputError(
                    f"{self.path}: there is a change in {name} since that run. Put it back, or "
                    "start a new run"
                )
        self.save()

    def _reads(self, scene: Scene) -> None:
        sources = scene.footage.sources if isinstance(scene.footage, Recording) else []
        paths = [*scene.files, *(file for source in sources for file in source.files)]
        self._inputs |= {str(path): path for path in paths}
        self.insist(fingerprints.of_scene(scene))

    def open(self, scene: Scene | None = None) -> Path:
        """Call it once the inputs have proved readable. No file of `scene` is ever replaced."""
        if self.rank or self._is_open:
            return self.work
        if not self._is_named:
            self.work = self.path = new_folder(self.path)
        if not self._is_held:
            self.path.mkdir(parents=True, exist_ok=True)
            self._hold()
        if scene:
            self._reads(scene)
        named = {key: self.settings.get(key) for key in _FIXED_FILES}
        files = {
            f"{key}={value}": Path(value).expanduser() for key, value in named.items() if value
        }
        self.insist({name: fingerprints.of_file(path) for name, path in files.items()})
        for entry in entries(self.path, self.ledger.writes):
            if not (self.resume and entry.name in self.kept):
                self._refuse_inputs(entry)
        if not self.resume:
            self._drop_unfinished()
        self.work.mkdir(exist_ok=True)
        self._is_open = True
        self.callback(self._leave)
        self.save()
        os.environ[_SHARED_FOLDER] = str(self.work)
        with atomic(self.work / self._settings_file) as temporary:
            text = yaml.safe_dump(self.settings, sort_keys=False, allow_unicode=True)
            temporary.write_text(text, encoding="utf-8")
        return self.work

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
        os.environ.pop(_SHARED_FOLDER, None)
        if not self._is_open:
            return
        written = entries(self.work, self.ledger.writes)
        if not self.resume and [entry.name for entry in written] in ([], [self._settings_file]):
            for path in (*written, self.work / f".{self.command}.run"):
                remove(path)
            if self.work == self._staging:
                remove(self._staging)
            return
        with suppress(OSError):  # With a full disk, the ledger stays that of a killed run.
            self._record()

    def _retire(self, old: Sequence[Path], ledgers: Collection[Ledger]) -> None:
        """Delete what is as a run left it. Anything else might hold the user's work."""
        doubtful = [entry for entry in old if origin_of(entry, ledgers)[0] is not Origin.INTACT]
        if doubtful:
            aside = new_folder(self.path / "replaced")
            for entry in doubtful:
                entry.rename(aside / entry.name)
            log.warning("earlier results that may have been edited are now in %s", aside)
        for entry in old:
            remove(entry)

    def _drop_unfinished(self) -> None:
        if self._staging.is_dir():
            self._retire(entries(self._staging, ["[!.]*"]), Ledger.read_all(self._staging).values())
            remove(self._staging)

    def _publish(self) -> None:
        ledgers = self._ledgers(self.path)
        new = sorted(self._staging.iterdir())
        in_the_way = [self.path / e.name for e in new if os.path.lexists(self.path / e.name)]
        stale = [
            entry
            for entry in entries(self.path, self._family)
            if entry not in in_the_way
            and origin_of(entry, ledgers.values())[0] in (Origin.INTACT, Origin.UNSURE)
            and not self._reader_of(entry)
        ]
        self._retire([e for e in (*in_the_way, *stale) if e.name[0] != "."], ledgers.values())
        for entry in new:
            remove(self.path / entry.name)
            entry.rename(self.path / entry.name)
        self._staging.rmdir()

    def finish(self, metrics: Mapping[str, float] | None = None) -> None:
        if self.rank:
            return
        if metrics is not None:
            self.report(metrics)
        with uninterrupted():
            self._record()
            if self.work == self._staging:
                self._publish()
        print("Wrote:", *(f"  {path}" for path in entries(self.path, self.ledger.writes)), sep="\n")

    def report(self, metrics: Mapping[str, float]) -> None:
        write_json(self.work / "metrics.json", metrics)
        for key, value in metrics.items():
            print(f"  {key:24} {value:.3f}" if isinstance(value, float) else f"  {key:24} {value}")
