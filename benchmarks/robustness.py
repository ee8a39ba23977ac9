"""Terrace's test MODA when the light or the cameras change, as the mean over some checkpoints.

python benchmarks/robustness.py TERRACE_FOLDER CHECKPOINT...
"""

import sys
from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from mvdet import Pipeline
from mvdet.datasets import terrace
from mvdet.evaluation.clear import score_ground
from mvdet.evaluation.scoring import scored_frames
from mvdet.geometry.camera import every_pixel
from mvdet.geometry.rig import Rig
from mvdet.models.trained import TrainedModel
from mvdet.scene import Site


def at_dusk(image, rng):
    """A third of the light, blue and of more contrast, with noise."""
    dim = 255 * (image / 255) ** 1.3 * [0.3, 0.33, 0.42]
    return (dim + rng.normal(0, 8, image.shape)).clip(0, 255).astype(np.uint8)


def in_bands_of_shadow(image):
    rows, columns = np.indices(image.shape[:2])
    is_shaded = (columns + rows // 2) % 80 < 40
    return (image * np.where(is_shaded, 0.4, 1)[..., None]).astype(np.uint8)


def turned(image, camera, degrees):
    """As the camera would show it after that turn. What comes into view is mirrored."""
    pixels = every_pixel(camera.size)
    rays = camera.turned(degrees).rays(pixels)[0]
    source = camera.project(camera.centre + rays)[0].astype(np.float32)
    return cv2.remap(image, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def trials(rig, pictures):
    """A name, the rig that the model is given, and the frames' pictures."""
    rng = np.random.default_rng(0)
    middle = len(pictures) // 2

    def from_the_middle(view, change):
        later = [[*p[:view], change(p[view]), *p[view + 1 :]] for p in pictures[middle:]]
        return pictures[:middle] + later

    yield "as it is", rig, pictures
    yield "dusk", rig, [[at_dusk(image, rng) for image in images] for images in pictures]
    yield "bands of shadow", rig, [list(map(in_bands_of_shadow, images)) for images in pictures]
    for view, camera in enumerate(rig):
        changes = {
            "frozen": lambda image, view=view: pictures[middle][view],
            "panned by 5 degrees": lambda image, camera=camera: turned(image, camera, [0, 5, 0]),
            "covered": lambda image: at_dusk(0 * image, rng),
        }
        for name, change in changes.items():
            yield f"one {name} in mid-run", rig, from_the_middle(view, change)
    swapped = [[second, first, *others] for first, second, *others in pictures[middle:]]
    yield "two swapped in mid-run", rig, pictures[:middle] + swapped
    for up in (*combinations(range(4), 3), *combinations(range(4), 2)):
        kept = [[images[v] if v in up else None for v in range(4)] for images in pictures]
        yield f"{len(up)} cameras", rig, kept
    for angles in rng.uniform(0, 2 * np.pi, (4, 4)):
        off = (c.turned([np.cos(a), np.sin(a), 0]) for c, a in zip(rig, angles, strict=True))
        yield "each turned by 1 degree, any way", Rig(off), pictures
    for signs in ([1, 1, 1, 1], [1, -1, 1, -1]):
        off = (camera.turned([0, sign, 0]) for camera, sign in zip(rig, signs, strict=True))
        yield "each panned by 1 degree", Rig(off), pictures


def main(folder: str, *checkpoints: str) -> None:
    scene = terrace.read(folder)
    shots = list(scene.footage.shots(scored_frames(scene)))
    truth = {shot.number: scene.labels[shot.number] for shot in shots}
    models = [TrainedModel.load(Path(checkpoint)) for checkpoint in checkpoints]
    figures = defaultdict(list)
    for name, rig, pictures in trials(scene.rig, [shot.images for shot in shots]):
        shown = [replace(shot, images=own) for shot, own in zip(shots, pictures, strict=True)]
        for model in models:
            pipeline = Pipeline(replace(scene, site=Site(rig, scene.site.grid)), checkpoint=model)
            frames = list(pipeline.run(shown))
            scores = score_ground({frame.number: frame.people for frame in frames}, truth).summary()
            alarms = sum(bool(frame.faults) for frame in frames)
            figures[name].append([scores["moda"], scores["modp"], alarms])
    for name, values in figures.items():
        moda, modp, alarms = np.transpose(values)
        print(
            f"{name:36} MODA {moda.mean():.2f} ({moda.min():.1f} to {moda.max():.1f}),",
            f"MODP {modp.mean():.2f}, a fault in {alarms.mean():.0f} frames",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
