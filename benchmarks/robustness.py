"""Terrace's test MODA with cameras missing or turned, as the mean over some checkpoints.

python benchmarks/robustness.py TERRACE_FOLDER CHECKPOINT...
"""

import sys
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np

from mvdet import Detector
from mvdet.datasets import terrace
from mvdet.evaluation.clear import score_ground
from mvdet.evaluation.scoring import scored_frames
from mvdet.footage import Shot
from mvdet.geometry.rig import Rig
from mvdet.models.trained import TrainedModel
from mvdet.scene import Site


def main(folder: str, *checkpoints: str) -> None:
    scene = terrace.read(folder)
    rng = np.random.default_rng(0)
    shots = list(scene.footage.shots(scored_frames(scene)))
    truth = {shot.number: scene.labels[shot.number] for shot in shots}
    trials = [
        (f"{size} cameras", scene.rig, up)
        for size in (4, 3, 2)
        for up in combinations(range(4), size)
    ]
    for angles in rng.uniform(0, 2 * np.pi, (4, 4)):
        turned = Rig(
            c.turned([np.cos(a), np.sin(a), 0]) for c, a in zip(scene.rig, angles, strict=True)
        )
        trials.append(("each turned by 1 degree, any way", turned, (0, 1, 2, 3)))
    for signs in ([1, 1, 1, 1], [1, -1, 1, -1]):
        turned = Rig(c.turned([0, sign, 0]) for c, sign in zip(scene.rig, signs, strict=True))
        trials.append(("each panned by 1 degree", turned, (0, 1, 2, 3)))
    figures = defaultdict(list)
    for checkpoint in checkpoints:
        model = TrainedModel.load(Path(checkpoint))
        for name, rig, up in trials:
            shown = (
                Shot(s.number, s.time, [s.images[v] if v in up else None for v in range(4)])
                for s in shots
            )
            results = Detector(model, Site(rig, scene.site.grid)).stream(shown)
            scores = score_ground(
                {shot.number: r.detections for shot, r in results}, truth
            ).summary()
            figures[name].append([scores["moda"], scores["modp"]])
    for name, values in figures.items():
        moda, modp = np.transpose(values)
        print(
            f"{name:34} MODA {moda.mean():.2f} ({moda.min():.1f} to {moda.max():.1f}),",
            f"MODP {modp.mean():.2f}",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
