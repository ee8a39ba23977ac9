"""Time the baseline B and the product in one run, and print ratios and peak memory.

    python -m benchmarks.run --data DIR                 everything; DIR has terrace/, wildtrack/
    python -m benchmarks.run --data DIR terrace large   some groups

Scenes and checkpoints are kept in --work, and made when they are missing.
"""

import argparse
import json
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.scenes import as_videos, large_scene, ring_scene, wildtrack_rig
from benchmarks.timing import against, baseline, command, median_time
from mvdet import load_dataset
from mvdet.detections import Boxes, Detections, Frame

Case = tuple[Any, ...]
"""A name, a function that returns seconds, and its arguments."""


def start_up(*arguments: str) -> float:
    return in_python("-m", "mvdet", *arguments)


def in_python(*arguments: str) -> float:
    line = [sys.executable, *arguments]
    return median_time(lambda: subprocess.run(line, check=True, capture_output=True), 2)


def per_frame(name: str, *arguments: object) -> float:
    """From files to CSV rows: the whole command, less the same command on one frame."""
    with tempfile.TemporaryDirectory() as out:
        line = name, *arguments, "report=false", f"out={out}"
        fixed = min(command(*line, "step=1000000") for _ in range(3))
        seconds = command(*line) - fixed
        return seconds / (len(Path(out, "frames.csv").read_text().splitlines()) - 2)


def python_call(
    checkpoint: Path, data: str, path: Path, size: tuple[int, int] | None = None
) -> float:
    """On decoded pictures, one frame at a time."""
    from mvdet import Detector
    from mvdet.models.trained import TrainedModel

    scene = load_dataset(data, path)
    model = TrainedModel.load(checkpoint)
    if size:
        model.network.spec = model.spec.model_copy(update={"input_size": size})
        model.scale = None
    detector = Detector(model, scene.site)
    shot = next(scene.footage.shots(list(scene.footage.select())[-1:]))
    return median_time(lambda: detector(shot.images), 20)


def pipeline(checkpoint: Path, data: str, path: Path) -> float:
    """From files to frames with identities, after the first."""
    from mvdet import Pipeline

    frames = Pipeline(load_dataset(data, path), checkpoint=checkpoint, track=True)
    times = [time.perf_counter() for _ in frames]
    return float(np.diff(times).mean())


def crop_model() -> float:
    """The paper's GoogLeNet at d = 23, per crop."""
    import torch

    from mvdet.models.network import Network
    from mvdet.models.spec import ModelSpec
    from mvdet.scene.examples import Examples
    from mvdet.training.data.patches import Inference

    inference = Inference(Network(ModelSpec(), 3).eval(), torch.device("cpu"), "auto")
    image = np.zeros((270, 480, 3), np.uint8)
    boxes = np.tile([200.0, 80, 240, 190], (50, 3, 1))
    examples = Examples(lambda *_: image, np.zeros((50, 3), int), boxes, np.zeros(50))
    return median_time(lambda: inference.logits(examples), 3) / 150


def part(name: str, data: Path, scene_file: Path, count: int) -> float:
    """One step of the pipeline, on the large case's seven views, with `count` people."""
    from mvdet.datasets.rendered import make_world
    from mvdet.datasets.rendered.room import PERSON
    from mvdet.evaluation.clear import count_ground
    from mvdet.footage import Shot
    from mvdet.footage.absent import NoFootage
    from mvdet.fusion.detectors.source import BoxSource
    from mvdet.fusion.people import Fuser
    from mvdet.fusion.settings import DetectorSettings, FusionSettings
    from mvdet.fusion.sightings import Sightings
    from mvdet.plots.mosaic import Mosaic
    from mvdet.refinement.backprojection import BackProjection
    from mvdet.refinement.settings import FitSettings
    from mvdet.tracking.settings import TrackerSettings
    from mvdet.tracking.tracker import Tracker

    scene = load_dataset("scene", scene_file)
    rig = wildtrack_rig(data)
    world = make_world(rig, scene.site.grid, 30, count, fps=10)
    pictures = [world.render(view, 0) for view in range(7)]
    shot = Shot(0, 0, [p.image for p in pictures])
    masks = [p.classes == PERSON for p in pictures]
    frames = [Detections(p.xy, p.score, boxes=rig.boxes(p.xy)) for p in world.tracks.values()]
    people = frames[0]
    if name == "2D detector":
        uncached = replace(
            scene, footage=NoFootage("only a recording's boxes are kept", None, None)
        )
        source = BoxSource(DetectorSettings(), uncached, "cpu", "auto")
        return median_time(lambda: source(shot), 2)
    found = [Boxes.certain(people.in_view(view).xyxy) for view in range(7)]
    fuse = Fuser(rig, FusionSettings())
    mosaic = Mosaic(scene)
    moments = enumerate(frames)
    refine = BackProjection(scene.site, FitSettings())
    tracker = Tracker(TrackerSettings(), [camera.size for camera in rig], scene.site.contains)

    def track() -> object:
        number, now = next(moments)
        return tracker.update(number / 10, now, shot.images)

    steps: dict[str, Callable[[], object]] = {
        "fusion": lambda: fuse(Sightings.of(rig, found), found),
        "refinement": lambda: refine(people, masks),
        "tracking": track,
        "drawing": lambda: mosaic.draw(Frame(0, 0, people, images=shot.images)),
        "scoring": lambda: count_ground(people, frames[1]),
    }
    return median_time(steps[name], 9)


def trained(out: Path, *arguments: str) -> Iterator[Case]:
    if not (out / "metrics.json").exists():
        yield f"{arguments[0]}, {out.name}, whole", command, *arguments, f"out={out}"
    figures = json.loads((out / "metrics.json").read_text())
    print(
        f"  {out.name}:",
        ", ".join(f"{key} {value:.1f}" for key, value in figures.items() if "mod" in key[-4:]),
    )


def exported(out: Path, *arguments: str) -> Iterator[Case]:
    yield f"export, {out.name}, whole", command, "export", *arguments, f"out={out}"


def cases(group: str, data: Path, work: Path) -> Iterator[Case]:
    terrace = "data=terrace", f"data.path={data / 'terrace'}"
    small = f"checkpoint={work / 'terrace/model.ckpt'}"
    if group in ("terrace", "scaling"):
        with tempfile.TemporaryDirectory() as cache:
            yield from trained(work / "terrace", "adapt", *terrace, f"detector.cache={cache}")
    if group == "terrace":
        yield "--help, whole", start_up, "--help"
        yield "import torch, torchvision", in_python, "-c", "import torch, torchvision"
        yield from exported(work / "terrace", small, *terrace)
        onnx = f"checkpoint={work / 'terrace/model.onnx'}"
        one_frame = *terrace, "step=9999", "report=false", f"out={work / 'one'}", "overwrite=true"
        yield "detect one frame, whole", start_up, "detect", small, *one_frame
        yield "detect one frame, exported, whole", start_up, "detect", onnx, *one_frame
        yield "Terrace, detect", per_frame, "detect", small, *terrace
        yield "Terrace, detect, exported", per_frame, "detect", onnx, *terrace
        yield "Terrace, detect in fp32", per_frame, "detect", small, *terrace, "precision=fp32"
        yield (
            "Terrace, detect with track and video",
            per_frame,
            "detect",
            small,
            *terrace,
            "track=true",
            "video=true",
        )
        unwatched = "detect", small, *terrace, "watch_cameras=false"
        yield "Terrace, detect with no watch for faults", per_frame, *unwatched
        yield "Terrace, evaluate", per_frame, "evaluate", small, *terrace
        files = work / "terrace/model.ckpt", "terrace", data / "terrace"
        yield "Terrace, Python call", python_call, *files
        yield "Terrace, Pipeline with tracking", pipeline, *files
    if group == "large":
        scene = large_scene(data, work / "large-scene")
        checkpoint = work / "large/model.ckpt"
        line = f"checkpoint={checkpoint}", f"data.path={scene}"
        recipe = "experiment=scene", "model=adapted", "model.cell=0.1"
        yield from trained(work / "large", "train", *recipe, line[1])
        yield "large, detect", per_frame, "detect", *line, "start=1400"
        yield from exported(work / "large", *line)
        onnx = f"checkpoint={work / 'large/model.onnx'}"
        yield "large, detect, exported", per_frame, "detect", onnx, line[1], "start=1400"
        yield "large, detect in fp32", per_frame, "detect", *line, "start=1850", "precision=fp32"
        yield (
            "large, detect from H.264",
            per_frame,
            "detect",
            line[0],
            f"data.path={as_videos(scene, 50)}",
        )
        yield "large, Python call", python_call, checkpoint, "scene", scene
        yield (
            "large, Python call, 1280x720 input",
            python_call,
            checkpoint,
            "scene",
            scene,
            (1280, 720),
        )
    if group == "scaling":
        for name, scene in {
            "2 cameras": ring_scene(work, cameras=2),
            "7 cameras": ring_scene(work),
            "32 cameras": ring_scene(work, cameras=32),
            "7 cameras, 10x the cells": ring_scene(work, side=31.6),
            "7 cameras, 10x the people": ring_scene(work, people=100),
            "7 cameras, 10x the frames": ring_scene(work, frames=400),
        }.items():
            yield name, per_frame, "detect", small, f"data.path={scene}", "other_site=true"
    if group == "parts":
        scene = large_scene(data, work / "large-scene")
        yield "crop model, per crop", crop_model
        sizes = {
            "2D detector": [40],
            "fusion": [40, 400],
            "refinement": [40, 400],
            "tracking": [20, 200],
            "drawing": [40],
            "scoring": [40, 400],
        }
        for name, counts in sizes.items():
            for count in counts:
                yield f"{name}, {count} people", part, name, data, scene, count


def _measured(function: Callable[..., float], *arguments: object) -> tuple[float, float]:
    seconds = function(*arguments)
    peak = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return seconds, peak / 2**20


def isolated(*case: Any) -> tuple[float, float]:
    """Seconds and peak gigabytes, from a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measured, *case).result()


def main() -> None:
    groups = ["terrace", "large", "scaling", "parts"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("groups", nargs="*", help=", ".join(groups))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path("outputs/benchmarks"))
    given = parser.parse_args()
    if set(given.groups) - set(groups):
        parser.error(f"the groups are {', '.join(groups)}")
    unit = isolated(baseline)[0]
    print(f"B = {unit:.2f} s")
    for group in given.groups or groups:
        for name, *case in cases(group, given.data.resolve(), given.work.resolve()):
            seconds, gigabytes = isolated(*case)
            ratio = against(seconds, unit)
            print(
                f"{name:42} {1000 * seconds:10.1f} ms {ratio:>10} {gigabytes:6.2f} GB", flush=True
            )


if __name__ == "__main__":
    main()
