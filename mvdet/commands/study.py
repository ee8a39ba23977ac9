"""mvdet study"""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from mvdet.commands.config import Config, open_scene, options
from mvdet.commands.output import Output
from mvdet.formats.tables import format_rows, write_table
from mvdet.models.seen import without_seen
from mvdet.models.trained import TrainedModel
from mvdet.studies import STUDIES, Study
from mvdet.training.cluster import check_processes, rank
from mvdet.training.multiview import with_test_split
from mvdet.training.options import Recipe


class StudyOptions(Recipe):
    study: Literal["views", "tree", "nms", "folds"]
    checkpoint: str
    folds: int = Field(ge=2)
    test_frames: PositiveInt | None
    score_seen: bool


def run(config: Config) -> None:
    settings = options(StudyOptions, config)
    name = settings.study
    writes = (*["fold-[0-9]*"] * (name == "folds"), f"{name}.csv", f"{name}.png")
    stages = [settings.trainer] if name == "folds" else []
    check_processes(stages)
    with Output(f"study-{name}", config, writes, rank=rank(*stages)) as output:
        model, scene = (
            TrainedModel.load(Path(settings.checkpoint).expanduser()),
            open_scene(config["data"]),
        )
        if not settings.score_seen:
            # The folds are scored on all of the footage, and the other studies on its test split.
            split = replace(scene, test_frames=None) if name == "folds" else with_test_split(scene)
            scene = without_seen(split, model.seen)
        recipe, out = settings.model_copy(update={"model": model.spec}), output.open(scene)
        rows, chart = STUDIES[name](
            Study(model, scene, recipe, settings.folds, settings.test_frames, out)
        )
        if output.rank:
            return
        write_table(out / f"{name}.csv", rows)
        chart.savefig(out / f"{name}.png")
        print(format_rows([rows[0], *(row.values() for row in rows)]), end="")
        output.finish()
