"""`detect`: a pipeline's results as files."""

import logging
from functools import partial
from typing import Any

import numpy as np

from mvdet.datasets.loading import SceneLike, open_scene, take_scene
from mvdet.errors import InputError
from mvdet.formats import results
from mvdet.models.card import ModelCard
from mvdet.pipeline.pipeline import Pipeline
from mvdet.pipeline.recorder import WRITES, Recorder, check_wishes
from mvdet.pipeline.settings import DetectSettings, PipelineSettings
from mvdet.pipeline.shards import FOLDER, Launch, Shards, in_turn
from mvdet.plots.floor import FloorPlan
from mvdet.runs.ledger import remove
from mvdet.runs.output import Output
from mvdet.runs.settings import take_object
from mvdet.scene import Scene
from mvdet.tracking.summary import Summary

log = logging.getLogger(__name__)

_WRITES = {**WRITES, FOLDER: "shards"}


def _open_pipeline(
    settings: DetectSettings, scene: Scene | None, model: ModelCard | None
) -> Pipeline:
    finding = settings.plain(PipelineSettings)
    finding["checkpoint"] = model or settings.checkpoint
    return Pipeline(open_scene(settings.data, scene), **finding)


def detect(scene: SceneLike = None, *, launch: Launch = in_turn, **settings: Any) -> Summary:
    """Run over the footage, write the files under `out`, and return the totals.

    For the people themselves, frame by frame, iterate over a `Pipeline`. `launch` runs the jobs
    of `shards`.
    """
    given = take_scene(scene, settings)
    model = take_object(settings, "checkpoint")
    chosen = DetectSettings.compose(settings)
    check_wishes(chosen)
    open_pipeline = partial(_open_pipeline, chosen, given, model)
    with Output("detect", chosen.plain(), _WRITES, kept=results.FILES) as output:
        pipeline = open_pipeline()
        scene = pipeline.scene
        if chosen.shards and scene.footage.live:
            raise InputError("shards= splits recorded footage, and the scene has live streams")
        numbers = pipeline.select()
        out = output.open(scene)
        recorder = Recorder(pipeline, chosen, out if output.is_wanted else None)
        frames_of = None
        if chosen.shards:
            spans = Shards.split(np.asarray(numbers), chosen.shards)
            shards = Shards(open_pipeline, out.absolute() / FOLDER, spans, chosen.occupancy)
            frames_of = partial(shards.frames, pipeline, launch, chosen.video in (True, "blur"))
        for _ in recorder.run(numbers, output.resume, frames_of):
            pass
        if chosen.shards and not recorder.interrupted:
            remove(out / FOLDER)
        if chosen.report and output.is_wanted:
            from mvdet.plots.report import write_report

            write_report(out, FloorPlan.of(scene), recorder.summary, recorder.videos())
        if recorder.interrupted and not scene.footage.live:  # For streams, that is the usual end.
            if output.is_wanted:
                advice = f"add out={output.path} resume=true to go on"
                log.warning("the frames so far are in %s; %s", out, advice)
            raise KeyboardInterrupt
        output.finish()
    return recorder.summary
