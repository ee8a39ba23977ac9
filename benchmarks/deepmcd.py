"""What each part of DeepMCD adds on Terrace's test split, as means over seeds.

    python benchmarks/deepmcd.py --data DIR                   DIR has terrace/ and pets2009/
    python benchmarks/deepmcd.py --data DIR negatives --seeds 0

Each run is kept in --work, and made when it is missing.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import mvdet
from mvdet.evaluation.clear import match_points
from mvdet.footage.selection import spread
from mvdet.geometry.person import MATCH_RADIUS
from mvdet.refinement import outlines

EXPERIMENT = "deepmcd_terrace"
FEW_FRAMES = 20
HIDDEN_SHARE = 0.7
"""Of a person's box in some view, that a nearer person's covers."""
MONO_TEST_IMAGES = 40


class Run(NamedTuple):
    psi: str = "dropout"
    """imagenet, or the monocular stage with input dropout, or plain without."""
    frames: int | None = None
    sampling: dict[str, Any] = {}  # noqa: RUF012


GROUPS = {
    "negatives": {
        "none": Run(sampling={"hard_negatives": "none"}),
        "shifted": Run(sampling={"hard_negatives": "shifted"}),
        "mixed": Run(sampling={"hard_negatives": "mixed"}),
        "dropout": Run(),
        "mined": Run(sampling={"hard_negatives": "none", "mined_frames": 60}),
    },
    "boxes": {
        f"{kinds}-boxes": Run(sampling={"hard_negatives": kinds, "hard_from": "boxes"})
        for kinds in ("shifted", "mixed", "both")
    },
    "stages": {
        psi + suffix: Run(psi, frames)
        for suffix, frames in (("", None), ("-few", FEW_FRAMES))
        for psi in ("imagenet", "plain", "dropout")
    },
}


def monocular(psi: str, seed: int, data: Path, work: Path) -> str | None:
    if psi == "imagenet":
        return None
    out = work / f"mono-{psi}-{seed}"
    if not (out / "model.ckpt").exists():
        mono = {
            "data": {"path": str(data / "pets2009")},
            "sampling": {"input_dropout": psi == "dropout"},
            "test_images": MONO_TEST_IMAGES,
        }
        mvdet.train(experiment=EXPERIMENT, stage="mono", mono=mono, seed=seed, out=out)
    return str(out / "model.ckpt")


def measured(name: str, run: Run, seed: int, data: Path, work: Path) -> dict[str, float]:
    path = work / f"{name}-{seed}.json"
    if path.exists():
        return dict(json.loads(path.read_text()))
    scene = mvdet.load_dataset("terrace", data / "terrace")
    training = spread([frame for frame in scene.labels if not scene.is_test(frame)], run.frames)
    one_to_test = max(scene.labels)  # All of them are scored below.
    labels = {frame: scene.labels[frame] for frame in (*training, one_to_test)}
    model = mvdet.train(
        replace(scene, read_labels=lambda: labels),
        experiment=EXPERIMENT,
        stage="multiview",
        init=monocular(run.psi, seed, data, work),
        sampling=run.sampling,
        seed=seed,
    )
    model.save(path.with_suffix(".ckpt"))
    result = mvdet.evaluate(scene, checkpoint=model)
    is_found = []
    is_hidden = []
    for frame, truth in result.truth.items():
        matched = match_points(result.found[frame].xy, truth.xy, MATCH_RADIUS)[1]
        is_found += np.isin(range(len(truth)), matched).tolist()
        by_view = outlines.is_hidden(scene.rig, truth.xy, scene.rig.boxes(truth.xy), HIDDEN_SHARE)
        is_hidden += by_view.any(axis=1).tolist()
    figures = {key: result.metrics[key] for key in ("moda", "modp", "precision", "recall")}
    figures["recall_hidden"] = 100 * np.mean(is_found, where=is_hidden)
    figures["recall_clear"] = 100 * np.mean(is_found, where=np.logical_not(is_hidden))
    figures["hidden"] = sum(is_hidden)
    path.write_text(json.dumps(figures))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("groups", nargs="*", help=", ".join(GROUPS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path("outputs/benchmarks/deepmcd"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    given = parser.parse_args()
    if set(given.groups) - set(GROUPS):
        parser.error(f"the groups are {', '.join(GROUPS)}")
    given.work.mkdir(parents=True, exist_ok=True)
    for group in given.groups or GROUPS:
        for name, run in GROUPS[group].items():
            seeds = [measured(name, run, seed, given.data, given.work) for seed in given.seeds]
            means = (f"{key} {np.mean([row[key] for row in seeds]):.1f}" for key in seeds[0])
            each = " ".join(f"{row['moda']:.1f}" for row in seeds)
            print(f"{name:14} {', '.join(means)}; MODA by seed: {each}", flush=True)


if __name__ == "__main__":
    main()
