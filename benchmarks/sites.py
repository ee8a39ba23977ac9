"""Accuracy with no labels, at every site, with one set of defaults.

python -m benchmarks.sites DATA                          fusion and `adapt`, everywhere
python -m benchmarks.sites DATA pets crossing --fusion   the teacher alone, at some sites
python -m benchmarks.sites DATA --validation seed=1      on training frames, to choose settings
"""

import argparse
import logging
import time
from dataclasses import replace
from pathlib import Path

import mvdet
from benchmarks.scenes import ring_scene
from mvdet.scene import from_frame
from mvdet.training.data.splits import TEST_SHARE, first_held_out

FIRST_TEST_FRAMES = {"crossing": 141, "pets": 636, "crowd": 48}
"""The crossing's last 40 frames, and the last fifth of the others. Terrace has its own split."""
FEW_FRAMES = ("multiviewx",)
"""Too few to adapt on."""


def open_site(name, data, work):
    if name == "crossing":
        scene = mvdet.Scene.load(data / "crossing/scene.yaml")
    elif name == "crowd":
        scene = mvdet.Scene.load(ring_scene(work, cameras=4, people=40, frames=60))
    else:
        scene = mvdet.load_dataset(name, data / {"pets": "pets2009"}.get(name, name))
    if name in FIRST_TEST_FRAMES:
        return replace(scene, test_frames=from_frame(FIRST_TEST_FRAMES[name]), source={})
    return scene


def for_validation(scene):
    """The last fifth of the training frames stands in for the test frames."""
    training = [frame for frame in scene.labels if frame < scene.test_frames.start]
    frames = range(first_held_out(training, TEST_SHARE), scene.test_frames.start)
    return replace(scene, test_frames=frames, source={})


def figures(metrics):
    names = {"moda": "MODA", "modp": "MODP", "precision": "precision", "recall": "recall"}
    names["box_moda"] = "box MODA"
    return ", ".join(f"{name} {metrics[key]:.1f}" for key, name in names.items() if key in metrics)


def main():
    sites = ["terrace", "crossing", "pets", "multiviewx", "crowd"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("words", nargs="*", help=f"{', '.join(sites)}; and key=value for adapt")
    parser.add_argument("--fusion", action="store_true")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--work", type=Path, default=Path("outputs/sites"))
    given = parser.parse_intermixed_args()
    settings = dict(word.split("=", 1) for word in given.words if "=" in word)
    for name in [word for word in given.words if "=" not in word] or sites:
        scene = open_site(name, given.data, given.work)
        if given.validation and name not in FEW_FRAMES:
            scene = for_validation(scene)
        print(
            f"{name:10} fusion:",
            figures(mvdet.evaluate(scene, method="fusion").metrics),
            flush=True,
        )
        if not (given.fusion or name in FEW_FRAMES):
            began = time.perf_counter()
            model = mvdet.adapt(scene, out=given.work / name, overwrite=True, **settings)
            minutes = (time.perf_counter() - began) / 60
            scores = figures(mvdet.evaluate(scene, checkpoint=model).metrics)
            print(f"{name:10} adapted: {scores}; {minutes:.1f} minutes", flush=True)


if __name__ == "__main__":
    logging.basicConfig(format="  %(message)s")
    logging.getLogger("mvdet").setLevel(logging.INFO)
    main()
