from dataclasses import astuple, replace

import cv2
import numpy as np
import pytest
from helpers import GRID
from hypothesis import given
from hypothesis import strategies as st

from mvdet import InputError
from mvdet.datasets.rendered import ring_rig
from mvdet.formats.calibration import read_calibration
from mvdet.geometry.camera import Camera, apply_affine, lift
from mvdet.geometry.canvas import Canvas
from mvdet.geometry.coverage import default_area
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.grid import Grid
from mvdet.geometry.lens import FisheyeLens, OpenCVLens, TsaiLens
from mvdet.geometry.polygons import box_iou, in_polygon
from mvdet.geometry.rig import Rig
from mvdet.geometry.similarity import Similarity

seeds = st.integers(0, 10_000)
RIG = ring_rig(GRID, 4, (640, 360))


def random_camera(rng, lens):
    return replace(RIG[int(rng.integers(4))].turned(rng.uniform(-8, 8, 3)), lens=lens)


@given(seeds, st.booleans())
def test_projection_agrees_with_opencv(seed, fisheye):
    rng = np.random.default_rng(seed)
    terms = rng.uniform(-1, 1, 8) * [0.2, 0.05, 0.005, 0.005, 0.01, 0.1, 0.02, 0.005]
    camera = random_camera(rng, FisheyeLens(*terms[:4]) if fisheye else OpenCVLens(*terms))
    points = lift(rng.uniform(0, 5, (60, 2)), rng.uniform(0, 2, 60))
    pixels, shown = camera.project(points)
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    pose = cv2.Rodrigues(camera.R)[0], -camera.R @ camera.centre
    expected = project(points[None], *pose, camera.K, np.array(astuple(camera.lens)))[0].reshape(
        -1, 2
    )
    assert shown.sum() > 10
    np.testing.assert_allclose(pixels[shown], expected[shown], atol=1e-3)


@given(
    seeds,
    st.sampled_from(
        [OpenCVLens(-0.2, 0.05, 0.003, -0.002), FisheyeLens(0.05), TsaiLens(-0.1), TsaiLens(0.3)]
    ),
)
def test_to_floor_undoes_projection(seed, lens):
    rng = np.random.default_rng(seed)
    camera, xy = random_camera(rng, lens), rng.uniform(0, 5, (40, 2))
    pixels, shown = camera.project(lift(xy))
    back, valid = camera.to_floor(pixels[shown])
    assert valid.all()
    np.testing.assert_allclose(back, xy[shown], atol=1e-4)


def test_tsai_reference_values(data):
    camera = read_calibration(data / "pets2009/calibration/View_001.xml").camera("1", 0.001)
    np.testing.assert_allclose(camera.centre, [-28.94018, -19.52905, 7.06566], atol=1e-5)
    pixels, shown = camera.project(np.array([[0, 0, 0], [-5, -5, 0], [-5, -5, 1.75]]))
    assert shown.all()
    expected = [[351.8715, 175.7602], [409.8702, 230.2956], [407.4790, 158.8466]]
    np.testing.assert_allclose(pixels, expected, atol=1e-3)


@pytest.mark.parametrize("lens", [OpenCVLens(-0.3), TsaiLens(-0.3)])
def test_mask_excludes_behind_outside_and_folded(lens):
    camera = Camera(
        "c",
        np.array([[300.0, 0, 320], [0, 300, 240], [0, 0, 1]]),
        np.eye(3),
        np.zeros(3),
        (640, 480),
        lens,
    )
    # With k1 = -0.3, OpenCV maps x = 1.8 back to near the middle of the picture.
    points = np.array([[0.1, 0, 1], [0.1, 0, -1], [0, 5, 1], [1.8, 0, 1]])
    assert camera.project(points)[1].tolist() == [True, False, False, False]


@pytest.mark.parametrize("area", [GRID, None])
@pytest.mark.parametrize(("z", "depth"), [(-1, 1), (1, -1), (-1, -1)])
def test_z_down_and_negative_depth_are_brought_upright(z, depth, area):
    flip = np.array([1, 1, z])
    rig = Rig.upright((replace(c, R=depth * c.R * flip, centre=c.centre * flip) for c in RIG), area)
    np.testing.assert_allclose(rig.boxes(GRID.centres), RIG.boxes(GRID.centres), atol=1e-6)


def test_another_resolution_moves_pixel_centres():
    pixels = RIG[0].project(np.array([3.0, 2, 1]))[0]
    halved = RIG[0].resized((320, 180)).project(np.array([3.0, 2, 1]))[0]
    np.testing.assert_allclose(halved, (pixels + 0.5) / 2 - 0.5)


@given(st.sampled_from([0, 90, 180, -90]), st.sampled_from([1, 2, 5]))
def test_canvas_stands_people_upright_and_keeps_pixels_with_geometry(roll, scale):
    rig = Rig([RIG[0].turned([0, 0, roll]).resized((640 * scale, 360 * scale))])
    canvas = Canvas.fit(rig, GRID.centres, 40)
    person = Cylinders.project(rig, np.array([[3.0, 2.5]]))
    moved = person.warped(canvas.affines)
    assert moved.foot[0, 0, 1] - moved.head[0, 0, 1] == pytest.approx(40, rel=0.3)
    image = np.zeros((360 * scale, 640 * scale, 3), np.uint8)
    foot = np.rint(person.foot[0, 0])
    cv2.circle(image, foot.astype(int).tolist(), 9 * scale, (255, 0, 0), -1)
    drawn = canvas.draw(0, image).astype(int)
    moments = cv2.moments((drawn[..., 0] - drawn[..., 1]).astype(np.float32))
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    np.testing.assert_allclose(centre, apply_affine(canvas.affines[0], foot), atol=0.3)


def test_default_area_follows_a_diagonal_corridor():
    ends = np.array([[0.0, 0, 2.8], [25, 25, 2.8]])
    rig = Rig(
        Camera.looking_at(str(n), ends[n], np.array([12.5, 12.5, 0]), (640, 480), 35)
        for n in (0, 1)
    )
    area = default_area(rig)
    assert area.contains(np.array([[8.0, 8], [12, 12], [18, 18], [2, 22], [22, 2]])).tolist() == [
        1,
        1,
        1,
        0,
        0,
    ]


def test_a_huge_grid_is_refused_with_the_limit():
    with pytest.raises(InputError, match="10,000,000,000 cells, and the limit is 4,000,000"):
        Grid((0, 1000), (0, 1000), 0.01)


@given(seeds)
def test_grid_index_undoes_position(seed):
    grid = Grid((500_000.3, 500_010), (4e6, 4e6 + 7), 0.2)
    index = np.random.default_rng(seed).uniform(0, 30, (5, 2))
    np.testing.assert_allclose(grid.index(grid.position(index)), index, atol=1e-6)


@given(seeds)
def test_in_polygon_agrees_with_opencv(seed):
    rng = np.random.default_rng(seed)
    polygon, points = rng.uniform(0, 9, (6, 2)).astype(np.float32), rng.uniform(0, 9, (30, 2))
    expected = [cv2.pointPolygonTest(polygon, tuple(point), False) > 0 for point in points]
    assert in_polygon(points, polygon).tolist() == expected


def test_box_iou():
    iou = box_iou(np.array([[0, 0, 2, 2]]), np.array([[1, 0, 3, 2], [5, 5, 6, 6], [0, 0, 2, 2]]))
    np.testing.assert_allclose(iou, [[1 / 3, 0, 1]])


@given(st.integers(0, 2**32 - 1), st.booleans())
def test_a_similarity_is_found_again_and_moves_cameras_with_the_floor(seed, mirrors):
    rng = np.random.default_rng(seed)
    factor = rng.uniform(0.5, 2) * np.exp(1j * rng.uniform(0, 7))
    motion = Similarity(factor, complex(*rng.normal(0, 50, 2)), mirrors)
    xy = rng.uniform(-3, 3, (12, 2))
    target = motion(xy)
    assert np.allclose(motion.inverse(target), xy)
    target[0] += 5
    assert np.allclose(Similarity.between(xy, target, mirrors, 0.05)(xy), motion(xy), atol=0.01)
    camera = Camera.looking_at("a", np.array([8, 1, 3.0]), np.zeros(3), (640, 480))
    moved = motion.camera(camera).project(lift(motion(xy), motion.scale))[0]
    assert np.allclose(moved, camera.project(lift(xy, 1))[0])
