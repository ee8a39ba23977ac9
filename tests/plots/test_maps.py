"""The plan and the shapes in every picture, and the videos that hide people."""

import base64
import re
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from helpers import mvdet, refused, save_scene, write_box_files
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mvdet import Scene
from mvdet.detections import Detections, Frame
from mvdet.formats.images import decode_image, read_image
from mvdet.geometry.camera import lift
from mvdet.geometry.polygons import box_intersection, roomiest
from mvdet.plots.charts import heat_chart
from mvdet.plots.drawing import ZONE
from mvdet.plots.floor import FloorPlan
from mvdet.plots.labels import apart
from mvdet.plots.mosaic import Mosaic


@pytest.fixture
def content(site):
    """The plan is clear, but for a red square metre from (4, 1) to (5, 2)."""
    plan = np.zeros((300, 400, 4), np.uint8)
    plan[170:220, 220:270] = 255, 0, 0, 255
    Image.fromarray(plan).save("plan.png")
    return site.content() | {
        "plan": {"image": "plan.png", "metres_per_pixel": 0.02, "origin": [20, 270]},
        "area": [[0, 0], [6, 0], [6, 3], [3, 3], [3, 5], [0, 5]],
        "zones": {"till": [[1, 1], [3, 1], [3, 3], [1, 3]]},
    }


def test_the_plan_lies_under_the_maps(content):
    scene = Scene.load(content)
    mosaic = Mosaic(scene, "map")
    picture = mosaic.draw(Frame(0, 0, Detections())).astype(int)
    (red, green, _), (other_red, other_green, _) = (
        picture[round(v), round(u)]
        for u, v in mosaic.floor.pixels(np.array([[4.5, 1.5], [4.5, 0.5]]))
    )
    assert red > green + 50 and 80 < other_red <= other_green

    chart = heat_chart(FloorPlan.of(scene), scene.site.grid, np.zeros(scene.site.grid.shape))
    chart.savefig("heat.png")
    heat = read_image(Path("heat.png"))[::-1].mean(axis=-1)
    places = chart.axes[0].transData.transform([[4.5, 1.5], [4.5, 0.5]]).astype(int)
    assert heat[*places[0, ::-1]] < heat[*places[1, ::-1]] - 50


def test_check_draws_zones_into_the_views(content, world):
    mvdet("check", f"data.path={save_scene(content)}", "people=false", "out=out")
    view = read_image(Path("out/views/C4.jpg"))
    u, v = world.rig[3].resized(view.shape[1::-1]).project(lift(np.array([2.5, 1.0])))[0].round()
    around = view[int(v) - 3 : int(v) + 4, int(u) - 3 : int(u) + 4].astype(int)
    assert np.abs(around - ZONE).sum(axis=-1).min() < 90


def test_a_plan_that_is_no_picture_is_named(content):
    Path("plan.png").write_text("%PDF-1.4")
    message = refused("check", f"data.path={save_scene(content)}", "people=false")
    assert "plan.png: not a whole picture" in message


def test_a_blurred_video_has_no_detail_of_anyone_found_or_not(site):
    scene = Scene.load(site.path)
    frame = Frame(0, 0, Detections(), images=site.images(90))

    def detail(video):
        view = Mosaic(scene, video).draw(frame)[40:400, 10:540]
        return np.abs(cv2.Laplacian(cv2.resize(view, None, fx=0.5, fy=0.5), cv2.CV_32F)).max()

    assert detail("blur") < 15 < 100 < detail(True)
    other = replace(frame, images=site.images(10))
    assert np.array_equal(*(Mosaic(scene, "map").draw(one) for one in (frame, other)))


def test_evaluate_shows_no_view_with_video_map(site, world):
    boxes = write_box_files(world, Path("boxes"), range(100))
    mvdet(
        *("evaluate", "method=fusion", f"data.path={site.path}", f"detector.files={boxes}"),
        *("video=map", "radius=0.01", "out=out"),
    )
    with av.open("out/video.mp4") as video:
        assert next(video.decode(video=0)).to_ndarray(format="rgb24").shape == (720, 828, 3)
    pictures = re.findall(r"image/jpeg;base64,([^\"]+)", Path("out/report.html").read_text())
    assert {decode_image(base64.b64decode(text)).shape for text in pictures} == {(720, 828, 3)}


@given(st.integers(0, 999))
def test_names_are_parted(seed):
    corners = np.random.default_rng(seed).normal(200, 15, (8, 2))
    boxes = np.hstack([corners, corners + np.array([70, 16])])
    moved = boxes + np.tile(apart(boxes, [0, 0, 400, 400]), 2)
    assert np.allclose(moved[0], boxes[0]) and 0 <= moved.min() < moved.max() <= 400
    assert np.triu(box_intersection(moved, moved), 1).sum() < 1e-6


def test_a_zones_name_is_inside_it_and_outside_a_zone_within_it():
    ell = np.array([[0.0, 0], [9, 0], [9, 2], [2, 2], [2, 9], [0, 9]])
    inner = np.array([[-1.0, -1], [10, -1], [10, 3], [-1, 3]])
    x, y = roomiest(ell, [ell, inner, 100 * inner])
    assert 0 < x < 2 and 3 < y < 9
