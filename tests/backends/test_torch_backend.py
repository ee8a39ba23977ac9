import cv2
import numpy as np
import pytest
import torch

from mvdet import Detector
from mvdet.footage import Shot


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_the_gpu_finds_what_the_cpu_finds(site, checkpoint):
    cpu, gpu = (
        Detector.load(checkpoint, site.path, device=d, precision="fp32")(site.images(90))
        for d in ("cpu", "cuda")
    )
    np.testing.assert_allclose(gpu.occupancy, cpu.occupancy, atol=0.01)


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
