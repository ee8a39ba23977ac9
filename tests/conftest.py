import gc
import os
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from helpers import GRID, Site, mvdet
from hypothesis import settings

from mvdet.datasets.rendered import make_world, ring_rig
from mvdet.datasets.rendered.files import write_scene
from mvdet.geometry.camera import Camera
from mvdet.geometry.rig import Rig

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Else each full collection walks all of torch's objects, for most of a second.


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
def shared(tmp_path_factory, worker_id):
    """A folder for what the first worker that needs it makes for all."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@pytest.fixture(scope="session")
def site(world, shared):
    path = shared / "site/scene.yaml"
    with FileLock(shared / "site.lock"):
        if not path.exists():
            write_scene(world, path.parent, test_from=80)
    return Site(path)


@pytest.fixture(scope="session")
def trained(site, shared):
    out = shared / "trained"
    with FileLock(shared / "trained.lock"):
        if not (out / "metrics.json").exists():
            mvdet(
                *("train", "experiment=scene", f"data.path={site.path}", f"out={out}"),
                *("trainer.epochs=2", "trainer.steps_per_epoch=250", "model.person_height=44"),
            )
    return out


@pytest.fixture(scope="session")
def checkpoint(trained):
    return trained / "model.ckpt"
