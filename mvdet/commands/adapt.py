"""mvdet adapt"""

import logging
from dataclasses import replace

from pydantic import Field
from tqdm import tqdm

from mvdet.commands.config import Config, open_scene, options
from mvdet.commands.finding import MethodOptions
from mvdet.commands.output import Output
from mvdet.commands.train import MODEL_WRITES, load_init, train_and_save
from mvdet.detections import Detections
from mvdet.errors import InputError
from mvdet.footage.recording import recorded
from mvdet.formats.positions import write_labels
from mvdet.parallel import is_worker
from mvdet.pipeline import by_fusion
from mvdet.scene import from_frame
from mvdet.selection import spread
from mvdet.semantic.boxes import box_source
from mvdet.training.options import Recipe
from mvdet.training.scoring import score_frames
from mvdet.training.splits import first_held_out

log = logging.getLogger(__name__)

LABELS = "model_labels.csv"


class AdaptOptions(MethodOptions):
    frames: int = Field(ge=5)


def run(config: Config) -> None:
    settings, recipe = options(AdaptOptions, config), options(Recipe, config)
    output = Output("adapt", config, (LABELS, *MODEL_WRITES))
    scene, init = open_scene(config["data"]), load_init(recipe)
    footage = recorded(scene.footage, "adapt")
    # A data set's test frames stay unseen.
    stops = [settings.stop, scene.test_frames.start if scene.test_frames else None]
    stop = min((frame for frame in stops if frame is not None), default=None)
    numbers = spread(footage.select(settings.start, stop, settings.step), settings.frames)
    if len(numbers) < 5:
        raise InputError(f"{scene.name}: adapt needs at least 5 frames, and has {len(numbers)}")
    source = box_source(settings.detector, scene, settings.device, settings.precision, numbers)
    frames = by_fusion(scene.site, source, settings.fusion, None)(footage.shots(numbers))
    progress = tqdm(frames, "Labelling", len(numbers), unit="frame", disable=None)
    labels = {frame.shot.number: Detections.certain(frame.people.xy) for frame in progress}
    people = sum(map(len, labels.values()))
    if not people:
        raise InputError(
            f"{scene.name}: fusion found nobody in {len(labels)} frames; try `mvdet check`"
        )
    log.info("fusion found %d people in %d frames", people, len(labels))
    out = output.open()
    if not is_worker():
        write_labels(out / LABELS, labels, source="model-labelled")
    held_out = from_frame(first_held_out(list(labels), 0.1))
    taught = replace(
        scene, read_labels=lambda: labels, read_boxes=None, examples=None, test_frames=held_out
    )
    model, _ = train_and_save(taught, recipe, init, out)
    if not is_worker():
        scores = score_frames(model, taught, settings.device, settings.precision)
        agreement = {
            f"agreement_{key}": scores[key]
            for key in ("moda", "modp", "precision", "recall", "frames")
        }
        output.finish(agreement | {"labelled_frames": len(labels), "threshold": model.threshold})
