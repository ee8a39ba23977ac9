from dataclasses import replace

import numpy as np
import pytest
import torch

from mvdet import Detector, Scene
from mvdet.backends.torch_backend import TorchBackend
from mvdet.geometry.grid import Grid
from mvdet.models.trained import TrainedModel


@pytest.mark.parametrize("down", [(), (0, 3)])
def test_a_large_floor_gives_the_same_people_from_few_cells(site, checkpoint, monkeypatch, down):
    """Much of this floor is out of every camera's sight."""
    model = TrainedModel.load(checkpoint)
    hall = replace(Scene.load(site.path).site, grid=Grid((-4, 10), (-4, 9)))
    searching, thorough = (
        Detector(model, hall, device="cpu", every_cell=flag) for flag in (False, True)
    )
    cells = []
    classify = TorchBackend._classify

    def counted(backend, encoded, chunks):
        cells.append(sum(len(chunk.visible) for chunk in chunks))
        return classify(backend, encoded, chunks)

    monkeypatch.setattr(TorchBackend, "_classify", counted)
    for frame in (85, 95):
        images = [None if v in down else image for v, image in enumerate(site.images(frame))]
        ours, theirs = searching(images), thorough(images)
        assert len(ours.detections) >= 4
        np.testing.assert_allclose(ours.detections.xy, theirs.detections.xy, atol=1e-3)
        np.testing.assert_allclose(ours.occupancy, theirs.occupancy, atol=0.15)
        assert sum(cells[-3:-1]) < 0.6 * cells[-1]
    with torch.no_grad():
        whole = thorough.backend.score(*thorough.backend.prepare(images))[0]
    np.testing.assert_allclose(thorough.backend(images), whole, atol=1e-4)
