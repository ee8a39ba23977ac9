import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import mvdet as run
from helpers import refused, rows

from mvdet.formats.calibration import read_calibration
from mvdet.formats.calibration.record import intrinsics
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.lens import OpenCVLens


def floor_points(camera, xy, noise=0.0):
    pixels = camera.project(lift(np.array(xy, float)))[0] + np.random.default_rng(0).normal(
        0, noise, (len(xy), 2)
    )
    np.savetxt("points.csv", np.hstack([pixels, xy]), delimiter=",", header="u,v,x,y", comments="")
    return "points=points.csv"


SPREAD = [[1, 1], [5, 1], [4.5, 4], [1, 4], [3, 2], [2, 3]]


@pytest.mark.parametrize("known", [False, True])
def test_calibrate_finds_the_camera(known, world):
    camera = replace(world.rig[0].resized((1280, 960)), lens=OpenCVLens(-0.1 * known))
    Path("lens.json").write_text(
        json.dumps({"K": camera.K.tolist(), "dist": [-0.1], "size": [1280, 960]})
    )
    run(
        "calibrate",
        floor_points(camera, SPREAD, 0.3),
        "intrinsics=lens.json" if known else "size=[1280,960]",
        "out=out",
    )
    found = read_calibration(Path("out/calibration.yaml")).camera("found")
    np.testing.assert_allclose(found.centre, camera.centre, atol=0.08)
    assert found.K[0, 0] == pytest.approx(camera.K[0, 0], rel=0.02)
    assert [float(row["error_px"]) < 1 for row in rows("out/points_error.csv")] == [True] * 6


def wide_camera():
    camera = Camera.looking_at("wide", np.array([0, 0, 3.0]), np.array([0, 4.0, 0]), (1920, 1080))
    return replace(camera, K=intrinsics(1100, 1100, 959.5, 539.5), lens=OpenCVLens(-0.33))


WIDE = [[-2.5, 2.4], [2.5, 2.4], [-5, 8], [5, 8], [0, 1.8], [0, 4], [0, 9], [-1.5, 3], [2, 6]]


def test_calibrate_finds_the_distortion_of_a_wide_lens():
    run("calibrate", floor_points(wide_camera(), WIDE, 0.3), "size=[1920,1080]", "out=out")
    found = read_calibration(Path("out/calibration.yaml"))
    assert (found.K[0, 0], found.lens.k1) == pytest.approx((1100, -0.33), rel=0.02)


def test_calibrate_does_not_call_a_fit_to_four_points_exact(capsys):
    notices = run("calibrate", floor_points(wide_camera(), WIDE[:4]), "size=[1920,1080]", "out=out")
    assert "nothing to check the fit with" in notices and "0.00 px" not in capsys.readouterr().out
    assert "Unchecked" in Path("out/calibration.yaml").read_text()


@pytest.mark.parametrize(
    ("view", "xy", "cause"),
    [
        (0, [[1, 1], [2, 2], [3, 3], [4, 4]], "on one line"),
        (0, [[1, 1], [2, 2], [3, 3], [4, 1]], "on one line"),
        (0, SPREAD[:3], "4 or more"),
        (3, SPREAD, "cannot fix the focal length"),
    ],
)
def test_calibrate_refuses_points_that_fix_nothing(view, xy, cause, world):
    message = refused("calibrate", floor_points(world.rig[view], xy), "size=[320,240]")
    assert "points.csv" in message and cause in message
