"""Scoring a method, or a file of detections, and writing the scores."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mvdet.detections import Frame
from mvdet.evaluation.scoring import Evaluation, evaluate_frames, scored_frames
from mvdet.evaluation.tracks import identified
from mvdet.footage.recording import recorded
from mvdet.formats import trackeval
from mvdet.formats.mvdet_grid import write_grid_file
from mvdet.formats.tables import write_table
from mvdet.models.card import ModelCard
from mvdet.models.seen import without_seen
from mvdet.pipeline.pipeline import Pipeline
from mvdet.pipeline.recorder import GRID_FILE, WRITES, Recorder
from mvdet.pipeline.scoring_files import in_range, plan_of, read_people, score_file, summarise
from mvdet.pipeline.settings import EvaluateSettings, PipelineSettings
from mvdet.plots.floor import FloorPlan
from mvdet.runs.output import Output
from mvdet.scene import Scene
from mvdet.tracking.summary import Summary

log = logging.getLogger(__name__)

_SCORE_WRITES = {
    "errors.csv": None,
    "precision_recall.png": "report",
    "errors.png": "report",
    "report.html": "report",
    "trackeval": "trackeval",
    GRID_FILE: "mvdet_grid",
    "metrics.json": None,
}
EVALUATION_WRITES = {**WRITES, "stages.csv": None, **_SCORE_WRITES}


def evaluate_file(settings: EvaluateSettings, given: Scene | None) -> Evaluation:
    with Output("evaluate", settings.plain(), _SCORE_WRITES) as output:
        scored = score_file(settings, given)
        result = scored.result
        scene = scored.scene
        out = output.open(scene)
        if result.truth and output.is_wanted:
            plan = plan_of(scored, Path(str(settings.detections)).name)
            summary = summarise(scored, plan, settings.tracker.max_gap)
            _write_scores(out, result, settings, plan, scene, summary)
            if settings.mvdet_grid:
                frames = (Frame(n, None, people) for n, people in sorted(result.found.items()))
                origin = scene.site.grid.origin if scene else np.zeros(2)
                write_grid_file(out / GRID_FILE, frames, origin, settings.grid_cell)
        output.write_metrics(result.metrics)
        output.finish()
    return result


def prepare(
    scene: Scene, settings: EvaluateSettings, model: ModelCard | None
) -> tuple[Scene, list[int]]:
    """The scene with the labels to go by, and those of its frames that are scored."""
    scene = model.mended(scene) if model else scene
    if settings.labels:
        labels = read_people(settings.labels, scene, settings.grid_cell)
        scene = replace(scene, read_labels=lambda: labels)
    if model and not settings.score_seen:
        scene = without_seen(scene, model.seen)
    if scene.examples is not None and not scene.read_labels:
        log.warning("%s has no labels of whole frames, so no MODA; give labels=FILE", scene.name)
        return scene, []
    return scene, in_range(scored_frames(scene), settings)


def evaluate_method(
    scene: Scene,
    numbers: list[int],
    settings: EvaluateSettings,
    model: ModelCard | None,
    output: Output,
) -> Evaluation:
    """Run on the labelled frames `numbers`, and write the results, the tables and the report."""
    finding = settings.plain(PipelineSettings) | {"checkpoint": model}
    pipeline = Pipeline(scene, scoring=True, other_site=True, **finding)
    shown = np.array(numbers, int)
    if numbers and settings.track and settings.step == 1:
        # A tracker needs the frames between the labelled ones too.
        shown = recorded(scene.footage, "evaluation").select(numbers[0], numbers[-1] + 1)
    pipeline.check(shown)
    out = output.open(scene)
    if not numbers:
        return Evaluation({})
    recorder = Recorder(pipeline, settings, out if output.is_wanted else None)
    frames = recorder.run(shown)
    result = evaluate_frames(frames, scene, numbers, settings.radius, settings.track_radius)
    if recorder.interrupted:
        raise KeyboardInterrupt
    if output.is_wanted:
        plan = FloorPlan.of(scene)
        _write_scores(out, result, settings, plan, scene, recorder.summary, recorder.videos())
    return replace(result, metrics=result.metrics | {"threshold": pipeline.method.threshold})


def _write_scores(
    out: Path,
    result: Evaluation,
    settings: EvaluateSettings,
    plan: FloorPlan,
    scene: Scene | None,
    summary: Summary,
    videos: Sequence[Path] = (),
) -> None:
    if result.stages:
        write_table(out / "stages.csv", result.stages)
    if result.truth:
        write_table(out / "errors.csv", [row._asdict() for row in result.errors])
    found, truth = identified(result.found, result.truth)
    if settings.trackeval and truth:
        trackeval.write_tracks(out / "trackeval", found, settings.track_radius)
        trackeval.write_truth(out / "trackeval", truth, settings.track_radius)
    if settings.report:
        from mvdet.evaluation.figures import figures
        from mvdet.plots.report import write_report

        write_report(out, plan, summary, videos, figures(out, result, plan, scene, settings.video))
