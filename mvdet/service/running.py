"""The parts of the service, started and stopped together."""

import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self
from zoneinfo import ZoneInfo

from mvdet.errors import InputError
from mvdet.runs.output import lock_folder
from mvdet.service import web
from mvdet.service.app import build_app
from mvdet.service.archive import Archive
from mvdet.service.board import Board
from mvdet.service.days import Days
from mvdet.service.guard import Guard
from mvdet.service.jobs import Jobs
from mvdet.service.metrics import Metrics
from mvdet.service.mqtt import Broker
from mvdet.service.reporter import Reporter
from mvdet.service.runner import Runner
from mvdet.service.settings import ServeSettings
from mvdet.service.setup_routes import SetUp
from mvdet.service.store import SceneStore

_STATUS_APART = 0.25
_TOTALS_APART = 600
"""Seconds."""


class Service(ExitStack):
    def __init__(self, scene: Path, settings: ServeSettings, model: object = None) -> None:
        """`model` stands for the checkpoint."""
        super().__init__()
        self._path = scene
        self._settings = settings
        self._model = model

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._start()
            on_failure.pop_all()
        return self

    def _start(self) -> None:
        settings = self._settings
        token = settings.token.get_secret_value() if settings.token else None
        listener = self.enter_context(web.listen(settings.host, settings.port, bool(token)))
        self.address = web.address_of(listener)
        self._store = store = self.enter_context(closing(SceneStore(self._path)))
        self.out = out = self._hold_folder()
        zone = ZoneInfo(settings.timezone) if settings.timezone else None
        days = Days(out, zone, settings.keep_days, settings.store_boxes)
        self._days = self.enter_context(closing(days))
        broker = None
        if settings.mqtt:
            broker = Broker(settings.mqtt.get_secret_value(), settings.topic, out)
            self.callback(broker.close)
        self._broker = broker
        self._board = board = Board()
        self.reporter = reporter = Reporter(days, board, broker)
        self._jobs = jobs = Jobs(store, settings, out)
        self.callback(jobs.stop)
        self._runner = runner = Runner(store, settings, reporter, lambda: jobs.model, self._model)
        runner.prepare()
        self._show_status()
        metrics = Metrics(board, reporter, broker)
        self._archive = archive = Archive(out, zone)
        app = build_app(board, archive, metrics, SetUp(store, runner, jobs), self._is_well)
        guarded = Guard(app, settings.host, token, settings.allowed_hosts)
        self.enter_context(web.serving(guarded, listener))
        self.callback(board.close)
        runner.start()
        self.callback(runner.join)
        self.callback(runner.stopped.set)

    def _hold_folder(self) -> Path:
        out = Path(self._settings.out or self.enter_context(TemporaryDirectory())).expanduser()
        if out.is_file():
            raise InputError(f"out={out} is a file, not a folder")
        out.mkdir(parents=True, exist_ok=True)
        self.enter_context(lock_folder(out))
        return out

    def _is_well(self) -> bool:
        return self._runner.is_well and not self._days.fault

    def _show_status(self) -> None:
        store = self._store
        faults = *self._runner.faults, store.fault, self._days.fault
        status = {
            "revision": store.revision if store.scene else None,
            "is_counting": self._runner.pipeline is not None,
            "faults": list(filter(None, [*faults, self._broker and self._broker.fault])),
            "job": self._jobs.status,
        }
        self._board.show("status", status)

    def wait(self) -> None:
        """Until the footage has ended."""
        totalled = time.monotonic()
        while not self._runner.ended.wait(_STATUS_APART):
            self._show_status()
            if time.monotonic() - totalled > _TOTALS_APART:
                totalled = time.monotonic()
                self._archive.total_yesterday()
