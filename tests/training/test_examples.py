"""What the monocular and the multi-view stage are shown."""

import numpy as np
import pytest
import torch
from helpers import GRID
from scipy.spatial.distance import cdist

from mvdet.datasets.rendered import ring_rig
from mvdet.detections import Detections
from mvdet.geometry.polygons import box_iou
from mvdet.models.network import Network
from mvdet.models.spec import ModelSpec
from mvdet.models.trained import TrainedModel
from mvdet.models.windows import Windows
from mvdet.scene.examples import ImageSet, Kind, Truth
from mvdet.training.data.negatives import Cells, cell_examples, hard_cells
from mvdet.training.deepmcd.window_task import WindowTask
from mvdet.training.settings import Sampling, Schedule

RIG = ring_rig(GRID, 3, (320, 240))
CELLS = Cells(None, GRID, RIG.boxes(GRID.centres))


def cells_of(examples):
    flat = np.nan_to_num(CELLS.boxes).reshape(GRID.cells, -1)
    return cdist(np.nan_to_num(examples.boxes).reshape(len(examples), -1), flat).argmin(axis=1)


def test_hard_cells_are_free_and_show_one_person_or_two():
    people = Detections.certain([[2, 2], [3.5, 3], [4, 1.5]])
    hard = hard_cells(CELLS, {7: people, 8: people[:0]}, np.random.default_rng(0))
    assert hard.census()["shifted"] == 12 and 0 < hard.census()["mixed"] == len(hard) - 12
    assert (hard.frames == 7).all()
    assert cdist(GRID.centres[cells_of(hard)], people.xy).min() > 0.5
    theirs = CELLS.boxes[CELLS.around(people)[0]]
    overlaps = np.stack([box_iou(hard.boxes[:, v], theirs[:, v]) for v in range(3)])
    shown = (np.nan_to_num(overlaps) > 0.35).any(axis=0).sum(axis=1)
    assert (shown >= np.where(hard.kind == Kind.MIXED, 2, 1)).all()


def test_a_data_sets_own_positives_give_back_their_places():
    labels = {
        frame: Detections.certain(GRID.centres[[cell, cell + 300]])
        for frame, cell in ((3, 900), (5, 1500))
    }
    examples = cell_examples(CELLS, labels, 1, np.random.default_rng(0))
    found = CELLS.labels_from(examples[examples.positive])
    assert {n: p.xy.tolist() for n, p in found.items()} == {
        n: p.xy.tolist() for n, p in labels.items()
    }


@pytest.fixture
def windows():
    """A white person on black, beside a red region to ignore."""
    image = np.zeros((120, 200, 3), np.uint8)
    image[30:90, 20:44] = 255
    image[:, 130:, 0] = 255
    truth = Truth(np.array([[19.5, 29.5, 43.5, 89.5]]), np.array([[130.0, 0, 200, 120]]))
    images = ImageSet(lambda *_: image, dict.fromkeys(range(10), truth), {})
    spec = ModelSpec.parse({"depth": 11, "hidden": [], "crop": {"size": 44, "narrow": 0}})
    model = TrainedModel(
        Network(spec, 1, moves=True).eval(), cameras=["view"], windows=Windows(0.4, 40)
    )

    def task(**sampling):
        return WindowTask(model, images, Schedule(), Sampling(**sampling), 0)

    return model, task


def test_a_batch_of_windows_holds_the_ratio_and_avoids_regions_to_ignore(windows):
    batch = windows[1]().batch(0, False)
    assert len(batch.target) == 64 and (batch.target >= 0.5).sum() == 21
    assert ((batch.target > 0.1) & (batch.target < 0.5)).sum() >= 15
    assert not (batch.inputs[:, 22, 22] == torch.tensor([255, 0, 0])).all(dim=1).any()


def test_each_move_points_at_the_person_in_mirrored_pictures_too(windows, monkeypatch):
    monkeypatch.setattr("mvdet.training.deepmcd.window_task.JITTER_COLOUR", 0)
    model, task = windows
    batch = task(jitter=True).batch(1, False)
    near = batch.target.numpy() > 0.4
    boxes = batch.queries.cylinders().boxes()[near, 0]
    moved = model.windows.moved(boxes, batch.moves.numpy()[near])
    white = (batch.inputs.numpy()[near] > 200).all(axis=-1).sum(axis=1)
    middle = white @ np.arange(44) / white.sum(axis=1)
    np.testing.assert_allclose(moved[:, ::2].mean(axis=1), middle, atol=1)


def test_false_alarms_are_mined_and_then_trained_on(windows):
    model, task = windows
    mining = task(mined_frames=2)
    mistakes = mining.mine(model, torch.device("cpu"), 0)  # An untrained model overrates all.
    assert len(mistakes) == 64 and mistakes[:, 1::2].mean(axis=1).max() < 130
    mining.learn_from(np.array([[0, 115, 40, 131, 80]]))
    right_edge = mining.batch(0, False).inputs[:, 22, 40]
    assert (right_edge == torch.tensor([255, 0, 0])).all(dim=1).sum() >= 11
