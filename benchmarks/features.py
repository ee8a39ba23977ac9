"""Time each job from start to end, as a command and from Python, on a small and a large site.

    python -m benchmarks.features

The sites are rendered. Their boxes come from files, so that the 2D detector hides no other cost.
"""

import logging
import time
from pathlib import Path

import numpy as np
import yaml

import mvdet
from benchmarks.scenes import ring_scene
from benchmarks.timing import baseline, command

WORK = Path("outputs/benchmarks").absolute()
SITES = {
    "small": {"cameras": 4, "side": 8, "people": 5, "frames": 60},
    "large": {"cameras": 12, "side": 16, "people": 30, "frames": 120},
}
JITTER = 1.0
"""Pixels by which a box's edges miss."""


def with_boxes_and_zones(path: Path) -> Path:
    scene = mvdet.Scene.load(path)
    rng = np.random.default_rng(0)
    (path.parent / "boxes").mkdir(exist_ok=True)
    boxes = {number: scene.rig.boxes(people.xy) for number, people in scene.labels.items()}
    for view, name in enumerate(scene.rig.names):
        rows = [
            f"{number + 1},-1,{left},{top},{right - left},{bottom - top},0.99\n"
            for number, own in boxes.items()
            for left, top, right, bottom in rng.normal(own[:, view], JITTER)
            if right > left and bottom > top
        ]
        (path.parent / "boxes" / f"{name}.txt").write_text("".join(rows))
    shapes = {
        "zones": {"till": [[1, 1], [5, 1], [5, 5], [1, 5]]},
        "lines": {"door": [[6, 0], [6, 8]]},
    }
    changed = path.with_name("zones.yaml")
    changed.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | shapes))
    return changed


def jobs(scene: Path) -> dict[str, tuple[str, dict[str, str]]]:
    boxes = {"detector.files": str(scene.parent / "boxes")}
    fusion = {"method": "fusion", "track": "true", **boxes}
    return {
        "check": ("check", boxes),
        "calibrate": ("calibrate", boxes),
        "detect, with zones and a report": ("detect", fusion),
        "the same in three shards": ("detect", fusion | {"shards": "3"}),
        "the same with a video": ("detect", fusion | {"video": "true"}),
        "the same, refined": (
            "detect",
            fusion | {"refine": "semantic", "refine.masks": "background"},
        ),
        "evaluate, tracks too": ("evaluate", fusion),
    }


def main() -> None:
    logging.disable(logging.WARNING)
    print(f"B = {baseline():.2f} s. Seconds as a command, and from Python:")
    for size, site in SITES.items():
        scene = with_boxes_and_zones(ring_scene(WORK, **site))
        out = WORK / "feature"
        for title, (name, settings) in jobs(scene).items():
            words = (f"{key}={value}" for key, value in settings.items())
            as_command = command(name, f"data.path={scene}", *words, f"out={out / name}")
            start = time.perf_counter()
            getattr(mvdet, name)(scene, out=out / name, overwrite=True, **settings)
            print(
                f"{size}, {title:34}{as_command:7.1f}{time.perf_counter() - start:7.1f}", flush=True
            )


if __name__ == "__main__":
    main()
