"""A pose in another convention is refused, with advice that gives the true rig."""

import re

import numpy as np
import pytest
import yaml
from helpers import read_site, save_scene

from mvdet import InputError
from mvdet.datasets.rendered import ring_rig
from mvdet.geometry.grid import Grid

RIG = ring_rig(Grid((0, 10), (0, 8)), 4, (640, 360))
BLENDER, UNITY = np.diag([1, -1, -1]), np.diag([1, -1, 1])
Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
LEFT_HANDED = np.abs(Y_UP)
WRITERS = {
    "camera to world": lambda R, C: (R.T, C),
    "Blender, camera to world": lambda R, C: ((BLENDER @ R).T, C),
    "Blender, world to camera": lambda R, C: (BLENDER @ R, -BLENDER @ R @ C),
    "t as the position": lambda R, C: (R, C),
    "Y up": lambda R, C: (R @ Y_UP.T, -R @ C),
    "Y down, in cm": lambda R, C: (R @ Y_UP, -100 * R @ C),
    "Unity's world": lambda R, C: (R @ LEFT_HANDED, -R @ C),
    "Unity's camera": lambda R, C: (UNITY @ R, -UNITY @ R @ C),
    "Unity's transform": lambda R, C: ((UNITY @ R @ LEFT_HANDED).T, LEFT_HANDED @ C),
}


def scene(writers, area=True):
    cameras = []
    for camera, write in zip(RIG, writers, strict=True):
        R, t = write(camera.R, camera.centre)
        keys = {"K": camera.K.tolist(), "R": R.tolist(), "t": t.tolist(), "size": [640, 360]}
        cameras.append({"name": camera.name, "calibration": keys})
    return {"cameras": cameras} | ({"area": {"x": [0, 10], "y": [0, 8]}} if area else {})


def advice(content):
    with pytest.raises(InputError, match="The rig is sound if") as refusal:
        read_site(save_scene(content))
    return yaml.safe_load("\n".join(re.findall("`(.*?)`", str(refusal.value))))


def assert_true_rig(content):
    for found, true in zip(read_site(save_scene(content)).rig, RIG, strict=True):
        np.testing.assert_allclose([*found.R, found.centre], [*true.R, true.centre], atol=1e-6)


@pytest.mark.parametrize("name", WRITERS)
def test_the_advice_gives_the_true_rig(name):
    content = scene([WRITERS[name]] * 4)
    assert_true_rig(content | advice(content))


@pytest.mark.parametrize("name", list(WRITERS)[:4])
def test_the_advice_needs_no_area(name):
    content = scene([WRITERS[name]] * 4, area=False)
    assert_true_rig(content | advice(content))


def as_opencv(R, C):
    return R, -R @ C


def test_one_camera_may_have_a_convention_of_its_own():
    content = scene([as_opencv, WRITERS["Blender, camera to world"], as_opencv, as_opencv])
    content["cameras"][1] |= advice(content)
    assert_true_rig(content)


def test_a_left_handed_world_is_taken_when_the_axes_are_known():
    content = scene([lambda R, C: (-R @ UNITY, R @ C)] * 4)
    content["area"]["y"] = [-8, 0]
    rig = read_site(save_scene(content | {"axes": "opencv"})).rig
    np.testing.assert_allclose(rig[0].R @ UNITY, RIG[0].R, atol=1e-6)
