"""A crop model's time a frame and MODA on Terrace's test split, with its scout and without.

python benchmarks/scout.py TERRACE_FOLDER CHECKPOINT [STEP]
"""

import sys
import time

import mvdet
from mvdet.evaluation.clear import score_ground
from mvdet.evaluation.scoring import scored_frames


def main(folder: str, checkpoint: str, step: str = "1") -> None:
    scene = mvdet.load_dataset("terrace", folder)
    shots = list(scene.footage.shots(scored_frames(scene)[:: int(step)]))
    truth = {shot.number: scene.labels[shot.number] for shot in shots}
    for every_cell in (True, False):
        detector = mvdet.Detector.load(checkpoint, scene, every_cell=every_cell)
        start = time.perf_counter()
        found = {shot.number: result.detections for shot, result in detector.stream(shots)}
        seconds = (time.perf_counter() - start) / len(shots)
        moda = score_ground(found, truth).moda
        print(f"every_cell={every_cell}: {1000 * seconds:.0f} ms a frame, MODA {moda:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
