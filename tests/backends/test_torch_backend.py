import cv2
import numpy as np
import pytest
import torch

from mvdet import Detector
from mvdet.footage import Shot


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("down", [(), (1, 2)])
def test_the_gpu_finds_what_the_cpu_finds(site, checkpoint, down):
    cpu, gpu = (
        Detector.load(checkpoint, site.path, device=device, precision="fp32")
        for device in ("cpu", "cuda")
    )
    shots = []
    for number in range(80, 100):
        images = [None if v in down else image for v, image in enumerate(site.images(number))]
        if number % 2:
            images[0] = cv2.resize(images[0], (1280, 960))
        shots.append(Shot(number, 0, images))
    for shot, ours in gpu.stream(shots):
        theirs = cpu(shot.images)
        np.testing.assert_allclose(ours.occupancy, theirs.occupancy, atol=0.03)
        if len(ours.detections) == len(theirs.detections):
            boxes = (np.sort(r.detections.boxes, axis=0) for r in (ours, theirs))
            np.testing.assert_allclose(*boxes, atol=3)


def test_overlapping_streams_leave_the_threads_as_they_were(site, checkpoint):
    before = torch.get_num_threads(), cv2.getNumThreads()
    detector, shots = Detector.load(checkpoint, site.path), [Shot(0, 0, site.images(0))] * 4
    first, second = detector.stream(shots), detector.stream(shots)
    assert [next(first)[0], next(second)[0], len(list(first)), len(list(second))] == [
        *shots[:2],
        3,
        3,
    ]
    assert (torch.get_num_threads(), cv2.getNumThreads()) == before
