"""mvdet evaluate"""

import logging
from dataclasses import replace
from pathlib import Path

from pydantic import PositiveFloat

from mvdet.commands.config import Config, load, open_data, open_scene, options
from mvdet.commands.finding import WRITES, FindOptions, Method, load_model
from mvdet.commands.output import Output
from mvdet.errors import InputError
from mvdet.evaluation import evaluate_frames, score_positions, test_numbers
from mvdet.examples import ImageSet
from mvdet.footage.recording import recorded
from mvdet.formats.positions import read_positions
from mvdet.formats.tables import write_table
from mvdet.metrics.miss_rate import miss_rate
from mvdet.scene import Scene

log = logging.getLogger(__name__)

EVALUATION_WRITES = {
    **WRITES,
    "stages.csv": None,
    "precision_recall.png": "report",
    "errors.png": "report",
    "metrics.json": None,
}


class EvaluateOptions(FindOptions):
    detections: str | None
    labels: str | None
    radius: PositiveFloat
    track_radius: PositiveFloat
    score_seen: bool
    other_site: bool = True


def run(config: Config) -> None:
    settings = options(EvaluateOptions, config)
    writes = ("metrics.json",) if settings.detections else EVALUATION_WRITES
    with Output("evaluate", config, writes) as output:
        if settings.detections:
            metrics = _score_files(Path(settings.detections).expanduser(), settings, config)
            output.open()
        else:
            metrics = _score_method(open_scene(config["data"]), settings, output)
        output.finish(metrics)


def _score_method(scene: Scene, settings: EvaluateOptions, output: Output) -> dict[str, float]:
    if settings.labels:
        file = Path(settings.labels).expanduser()
        scene = replace(scene, read_labels=lambda: read_positions(file))
    model, numbers = load_model(settings), []
    if model and not settings.score_seen:
        from mvdet.models.seen import without_seen

        scene = without_seen(scene, model.seen)
    if scene.read_labels or scene.examples is None:
        numbers = _in_range(test_numbers(scene), settings)[:: settings.step]
    method = Method(scene, settings, _shown(scene, numbers, settings), model, candidates=True)
    return _score_examples(method) | evaluate_method(method, numbers, settings, output.open(scene))


def _shown(scene: Scene, numbers: list[int], settings: EvaluateOptions) -> list[int]:
    """A tracker needs the frames between the labelled ones too."""
    if not (numbers and settings.track and settings.step == 1):
        return numbers
    return list(recorded(scene.footage, "evaluation").select(numbers[0], numbers[-1] + 1).tolist())


def _in_range(numbers: list[int], settings: EvaluateOptions) -> list[int]:
    chosen = [
        n for n in numbers if settings.start <= n and (settings.stop is None or n < settings.stop)
    ]
    if not chosen:
        raise InputError(
            f"no labelled frame that is to be scored lies from start={settings.start} to "
            f"stop={settings.stop}"
        )
    return chosen


def _score_files(detections: Path, settings: EvaluateOptions, config: Config) -> dict[str, float]:
    if settings.checkpoint:
        raise InputError("give either detections= or checkpoint=, not both")
    if settings.labels:
        truth = read_positions(Path(settings.labels).expanduser())
    elif config["data"].get("path") == "???":
        raise InputError("detections= needs labels=FILE, or a data set with labels")
    else:
        data = config["data"]
        source = open_data(data | {"proposals": str(detections)} if "proposals" in data else data)
        if isinstance(source, ImageSet):
            if not source.test or source.proposals is None:
                raise InputError(
                    f"{data['path']}: no test annotations (for Caltech: set06 to set10)"
                )
            return miss_rate(
                (source.standardise(source.proposals(n)), t) for n, t in source.test.items()
            )
        truth = {frame: people for frame, people in source.labels.items() if source.is_test(frame)}
    truth = {frame: truth[frame] for frame in _in_range(sorted(truth), settings)[:: settings.step]}
    found = read_positions(detections)
    if settings.threshold:
        found = {
            frame: people[people.score >= settings.threshold] for frame, people in found.items()
        }
    return score_positions(found, truth, settings.radius, settings.track_radius)


def _score_examples(method: Method) -> dict[str, float]:
    if method.scene.examples is None or method.model is None:
        return {}
    from mvdet.models.hardware import pick_device
    from mvdet.training.options import Sampling
    from mvdet.training.scoring import score_examples

    sampling = Sampling.parse(load("train", [])["sampling"] | method.model.sampling)
    device = pick_device(method.options.device)
    return score_examples(method.model, method.scene, sampling, device, method.options.precision)


def evaluate_method(
    method: Method, numbers: list[int], settings: EvaluateOptions, out: Path
) -> dict[str, float]:
    """Run on the labelled frames `numbers`, and write the results, the tables and the report."""
    scene = method.scene
    if not numbers:
        log.warning(
            "%s has no labels of whole frames, so there is no MODA; give labels=FILE", scene.name
        )
        return {}
    frames = method.run(_shown(scene, numbers, settings), out)
    result = evaluate_frames(frames, scene, numbers, settings.radius, settings.track_radius)
    if method.interrupted:
        raise KeyboardInterrupt
    if result.stages:
        write_table(out / "stages.csv", result.stages)
    if settings.report:
        from mvdet.plots.report import write_report

        write_report(out, scene, method.summary, method.videos(out), result)
    return result.metrics | {"threshold": method.threshold}
