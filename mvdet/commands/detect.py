"""mvdet detect"""

import logging

import numpy as np

from mvdet.commands.config import Config, open_scene, options
from mvdet.commands.finding import WRITES, FindOptions, Method, load_model
from mvdet.commands.output import Output
from mvdet.commands.resume import StoppedRun
from mvdet.errors import InputError
from mvdet.formats import results

log = logging.getLogger(__name__)


def run(config: Config) -> None:
    settings = options(FindOptions, config)
    with Output("detect", config, WRITES, kept=results.FILES) as output:
        scene = open_scene(config["data"])
        numbers = scene.footage.select(settings.start, settings.stop, settings.step)
        if isinstance(numbers, np.ndarray) and not len(numbers):
            raise InputError(
                f"{scene.name} has no frames from start={settings.start} to stop={settings.stop}"
            )
        method = Method(scene, settings, numbers, load_model(settings))
        out = output.open(scene)
        stopped = StoppedRun(out, scene, settings.tracker.max_gap) if output.resume else None
        for _ in method.run(numbers, out, stopped):
            pass
        if settings.report:
            from mvdet.plots.report import write_report

            write_report(out, scene, method.summary, method.videos(out))
        print(f"{method.summary.detections} detections in {method.summary.frames} frames")
        if method.interrupted and not scene.footage.live:  # For streams, that is the usual end.
            log.warning(
                "the frames so far are in %s; add out=%s resume=true to go on", out, output.path
            )
            raise KeyboardInterrupt
        output.finish()
