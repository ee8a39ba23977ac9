"""mvdet demo"""

import logging
from dataclasses import replace

from mvdet.commands.config import Config, load, open_scene, options
from mvdet.commands.evaluate import EVALUATION_WRITES, EvaluateOptions, evaluate_method
from mvdet.commands.finding import Method
from mvdet.commands.output import Output
from mvdet.commands.train import MODEL_WRITES, load_init, train_and_save
from mvdet.datasets.rendered import demo_world
from mvdet.datasets.rendered.files import write_scene
from mvdet.errors import InputError
from mvdet.evaluation import test_numbers
from mvdet.formats import results
from mvdet.formats.images import write_image
from mvdet.plots.mosaic import Mosaic
from mvdet.selection import spread
from mvdet.training.cluster import check_processes, rank
from mvdet.training.options import Recipe

log = logging.getLogger(__name__)


def run(config: Config) -> None:
    recipe, data = options(Recipe, config), dict(config["data"])
    if not data.pop("_target_").endswith("rendered.read"):
        raise InputError("the demo renders its own scene; for other data use `mvdet train`")
    check_processes([recipe.trainer])
    own = ("scene", "pictures", "video.mp4", "report.html", *MODEL_WRITES)
    writes = EVALUATION_WRITES | dict.fromkeys(own)
    with Output("demo", config, writes, rank=rank(recipe.trainer)) as output:
        _demo(recipe, data, config, output)


def _demo(recipe: Recipe, data: Config, config: Config, output: Output) -> None:
    rendered, init = open_scene(config["data"]), load_init(recipe)
    out, (width, depth) = output.open(), data["area"]
    file = out / "scene" / "scene.yaml"
    if not file.exists():
        log.info("rendering %d frames from %d cameras", data["frames"], data["cameras"])
        shop = [[0, 0], [0.4 * width, 0], [0.4 * width, 0.5 * depth], [0, 0.5 * depth]]
        write_scene(
            demo_world(**data),
            file.parent,
            test_from=rendered.test_frames and rendered.test_frames.start,
            zones={"shop": shop},
            lines={"door": [[0.7 * width, 0], [0.7 * width, depth]]},
        )
    scoring = load(
        "evaluate",
        [f"data.path={file}", f"checkpoint={out / 'model.ckpt'}", "track=true", "video=true"],
    )
    scene = replace(open_scene(scoring["data"]), name=rendered.name)
    model, _ = train_and_save(scene, recipe, init, out)
    if output.rank:
        return
    for path in (*results.FILES, "video.mp4"):  # A resumed demo scores from the start.
        (out / path).unlink(missing_ok=True)
    settings, numbers = options(EvaluateOptions, scoring), test_numbers(scene)
    method = Method(scene, settings, numbers, model, candidates=True)
    metrics = evaluate_method(method, numbers, settings, out)
    for frame in method.find(scene.footage.shots(spread(numbers, 4))):
        picture = Mosaic(scene).draw(frame.shot, frame.people, scene.labels[frame.shot.number])
        write_image(out / "pictures" / f"frame_{frame.shot.number}.png", picture)
    print("On rendered frames, of people whom the model has not seen:")
    output.finish(metrics)
