"""`detect`: a pipeline's results as files."""

import logging
from typing import Any

from mvdet.datasets.loading import SceneLike, open_scene, take_scene
from mvdet.formats import results
from mvdet.pipeline.pipeline import Pipeline
from mvdet.pipeline.recorder import WRITES, Recorder, check_wishes
from mvdet.pipeline.settings import DetectSettings, PipelineSettings
from mvdet.plots.floor import FloorPlan
from mvdet.runs.output import Output
from mvdet.runs.settings import take_object
from mvdet.tracking.summary import Summary

log = logging.getLogger(__name__)


def detect(scene: SceneLike = None, **settings: Any) -> Summary:
    """Run over the footage, write the files under `out`, and return the totals.

    For the people themselves, frame by frame, iterate over a `Pipeline`.
    """
    given = take_scene(scene, settings)
    model = take_object(settings, "checkpoint")
    chosen = DetectSettings.compose(settings)
    check_wishes(chosen)
    with Output("detect", chosen.plain(), WRITES, kept=results.FILES) as output:
        scene = open_scene(chosen.data, given)
        finding = chosen.plain(PipelineSettings)
        finding["checkpoint"] = model or chosen.checkpoint
        pipeline = Pipeline(scene, **finding)
        numbers = pipeline.select()
        out = output.open(scene)
        recorder = Recorder(pipeline, chosen, out if output.is_wanted else None)
        for _ in recorder.run(numbers, output.resume):
            pass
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
