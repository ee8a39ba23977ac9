"""mvdet detect"""

import logging
from collections.abc import Iterable
from itertools import dropwhile
from pathlib import Path

import numpy as np

from mvdet.commands.config import Config, open_scene, options
from mvdet.commands.finding import WRITES, FindOptions, Method, load_model
from mvdet.commands.output import Output
from mvdet.errors import InputError
from mvdet.formats.results import drop_unfinished, read_moments

log = logging.getLogger(__name__)


def run(config: Config) -> None:
    settings, output = options(FindOptions, config), Output("detect", config, WRITES)
    scene = open_scene(config["data"])
    numbers = scene.footage.select(settings.start, settings.stop, settings.step)
    if isinstance(numbers, np.ndarray) and not len(numbers):
        raise InputError(
            f"{scene.name} has no frames from start={settings.start} to stop={settings.stop}"
        )
    method = Method(scene, settings, numbers, load_model(settings))
    out = output.open()
    if output.resume:
        numbers = _remaining(numbers, method, out)
    try:
        for _ in method.run(numbers, out):
            pass
    except KeyboardInterrupt:
        if not scene.footage.live:  # For streams, Ctrl-C is the usual way to end.
            log.warning("the frames so far are in %s; add out=%s resume=true to go on", out, out)
            raise
        drop_unfinished(out)
    summary = method.summarise(out)
    if settings.report:
        from mvdet.plots.report import write_report

        write_report(out, scene, summary)
    print(f"{summary.detections} detections in {summary.frames} frames")
    output.finish()


def _remaining(numbers: Iterable[int], method: Method, out: Path) -> Iterable[int]:
    """The frames after those that are on disk. The tracker takes up their identities."""
    drop_unfinished(out)
    last, tracker = None, method.tracker
    for last in read_moments(out):
        if tracker and last.people.ids is not None:
            tracker.next_id = max(tracker.next_id, last.people.ids.max(initial=0) + 1)
    if last is None:
        return numbers
    if tracker and last.time is not None and not method.scene.footage.live:
        tracker.restore(last.people, last.time)
    done = last.frame
    return (
        numbers[numbers > done]
        if isinstance(numbers, np.ndarray)
        else dropwhile(lambda n: n <= done, numbers)
    )
