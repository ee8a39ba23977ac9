"""The large case on a GPU, from decoded pictures to detections, and its agreement with the CPU.

python benchmarks/gpu.py CHECKPOINT SCENE_FILE
"""

import sys
import time
from itertools import cycle, islice

import torch

from mvdet import Detector
from mvdet.datasets import scene_file
from mvdet.evaluation.clear import score_ground


def main(checkpoint: str, path: str) -> None:
    footage = scene_file.read(path).footage
    shots = list(footage.shots(list(footage.select())[-40:]))
    print(torch.cuda.get_device_name(), "with", torch.get_num_threads(), "CPU threads")

    def found(detector: Detector) -> dict:
        return {shot.number: result.detections for shot, result in detector.stream(shots)}

    reference = found(Detector.load(checkpoint, path, device="cpu", precision="fp32"))
    for precision in ("fp32", "bf16"):
        detector = Detector.load(checkpoint, path, device="cuda", precision=precision)
        counts = score_ground(found(detector), reference, radius=0.02)
        print(f"{precision}, against the CPU in fp32, within 2 cm: {counts}")
    start = time.perf_counter()
    frames = sum(1 for _ in detector.stream(islice(cycle(shots), 2000)))
    middle = time.perf_counter()
    for shot in shots:
        detector(shot.images)
    rates = frames / (middle - start), len(shots) / (time.perf_counter() - middle)
    print(f"{rates[0]:.0f} frames a second as a stream, and {rates[1]:.0f} call by call")


if __name__ == "__main__":
    main(*sys.argv[1:])
