"""`serve`: the page, the outputs and the days' files, for as long as it is left running."""

import logging
import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mvdet.datasets.loading import SceneLike, take_scene
from mvdet.errors import InputError, about
from mvdet.pipeline.settings import FramesSettings
from mvdet.runs.settings import take_object
from mvdet.runtime.settings import REQUIRED
from mvdet.scene.file import READER, SceneReader
from mvdet.service.settings import ServeSettings
from mvdet.tracking.history import Totals

log = logging.getLogger(__name__)

_EXTRA = ("fastapi", "uvicorn", "paho", "prometheus_client")


def scene_file_of(settings: ServeSettings) -> Path:
    data = settings.data
    if data["_target_"] != READER or data["path"] == REQUIRED:
        raise InputError("data.path= is needed: a scene file, which the page saves to")
    return Path(SceneReader(data["path"]).name)


def _check_jobs(settings: ServeSettings) -> None:
    """Now, and not when someone first presses the button."""
    shared = settings.plain(FramesSettings)
    if settings.calibrate:
        from mvdet.calibration.settings import CalibrateSettings

        with about("calibrate"):
            CalibrateSettings.compose(shared | settings.calibrate)
    if settings.adapt:
        from mvdet.training.settings import AdaptSettings

        with about("adapt"):
            AdaptSettings.compose(shared | settings.adapt)


def serve(scene: SceneLike = None, **settings: Any) -> Totals:
    """Run until Ctrl-C, or the end of the footage. Returns this run's stays and crossings.

    The scene must come from a file, since the page saves to it.
    """
    if not all(map(find_spec, _EXTRA)):
        raise InputError('serve needs its extra: pip install ".[serve]"')
    from mvdet.service.running import Service

    if given := take_scene(scene, settings):
        given.footage.close()  # The service opens the file itself, and again when it changes.
    model = take_object(settings, "checkpoint")
    for key in ServeSettings.secrets:
        settings[key] = settings.get(key) or os.environ.get(f"MVDET_{key.upper()}")
    chosen = ServeSettings.compose(settings)
    _check_jobs(chosen)
    with Service(scene_file_of(chosen), chosen, model) as service, suppress(KeyboardInterrupt):
        log.info("serving on %s; results go to %s", service.address, service.out)
        service.wait()
    return service.reporter.since_start
