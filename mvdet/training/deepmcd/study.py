"""`study`: one of DeepMCD's studies of a trained model, as a table and a chart."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from mvdet.datasets.loading import SceneLike, open_scene, take_scene
from mvdet.formats.tables import write_table
from mvdet.models.seen import without_seen
from mvdet.models.trained import TrainedModel
from mvdet.runs.output import Output
from mvdet.runs.settings import take_object
from mvdet.training.cluster import check_processes, rank
from mvdet.training.deepmcd.studies import STUDIES, Rows, Study
from mvdet.training.multiview import with_test_split
from mvdet.training.settings import StudySettings


def study(scene: SceneLike = None, **settings: Any) -> Rows:
    """The rows of the study's table."""
    given = take_scene(scene, settings)
    model = take_object(settings, "checkpoint")
    chosen = StudySettings.compose(settings)
    name = chosen.study
    trains = name == "folds"
    schedules = [chosen.trainer] if trains else []
    check_processes(schedules)
    writes = [*["fold-[0-9]*"] * trains, f"{name}.csv", f"{name}.png"]
    with Output(f"study-{name}", chosen.plain(), writes, rank=rank(*schedules)) as output:
        model = model or TrainedModel.load(Path(chosen.checkpoint).expanduser())
        scene = open_scene(chosen.data, given)
        if not chosen.score_seen:
            # The folds are scored on all of the footage, and the other studies on its test split.
            split = replace(scene, test_frames=None) if trains else with_test_split(scene)
            scene = without_seen(split, model.seen)
        out = output.open(scene)
        recipe = chosen.model_copy(update={"model": model.spec})
        rows, chart = STUDIES[name](Study(model, scene, recipe, out))
        if not output.rank:
            write_table(out / f"{name}.csv", rows)
            chart.savefig(out / f"{name}.png")
            output.finish()
    return rows
