import os
from pathlib import Path

import numpy as np
import pytest
from helpers import GRID, Site, mvdet
from hypothesis import settings

from mvdet.datasets.rendered import make_world, ring_rig
from mvdet.datasets.rendered.files import write_scene
from mvdet.geometry.camera import Camera
from mvdet.geometry.rig import Rig

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _private_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    """The folder of real samples."""
    folder = os.environ.get("MVDET_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("MVDET_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def world():
    """Two usual cameras, one on its side, and one on the ceiling."""
    first, second, third = ring_rig(GRID, 3, (320, 240))
    ceiling = Camera.looking_at(
        "C4", np.array([3.1, 2.4, 6]), np.array([3.1, 2.4, 0]), (320, 240), 80
    )
    rig = Rig([first, second, third.turned([0, 0, 90]), ceiling])
    return make_world(rig, GRID, frames=100, people=4, clutter=1, outfit_frames=20, seed=3)


@pytest.fixture(scope="session")
def site(world, tmp_path_factory):
    return Site(write_scene(world, tmp_path_factory.mktemp("site"), test_from=80))


@pytest.fixture(scope="session")
def trained(site, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    mvdet(
        *("train", "experiment=scene", f"data.path={site.path}", f"out={out}"),
        *("trainer.epochs=2", "trainer.steps_per_epoch=250", "model.person_height=44"),
    )
    return out


@pytest.fixture(scope="session")
def checkpoint(trained):
    return trained / "model.ckpt"
