"""The page, in headless Chromium."""

import contextlib
import os
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from helpers import GRID, save_scene, write_box_files
from serving import served

from mvdet.datasets.rendered import make_world
from mvdet.datasets.rendered.world import World
from mvdet.formats.images import write_image
from mvdet.formats.video_writer import video_writer
from mvdet.geometry.camera import lift
from mvdet.geometry.rig import Rig

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect

FRAMES = 200
PLAN = (800, 700)
"""Pixels, of which the room's metres are 100, with its corner at (100, 600)."""
OVERPRINTED = """() => [...document.querySelectorAll("main:not([hidden]) svg")].flatMap(svg => {
    const texts = [...svg.querySelectorAll("text")];
    const meet = (a, b) => a.left < b.right - 2 && b.left < a.right - 2
        && a.top < b.bottom - 3 && b.top < a.bottom - 3;
    const boxes = texts.map(text => text.getBoundingClientRect());
    return texts.filter((_, n) => boxes.slice(0, n).some(box => meet(box, boxes[n])));
}).map(text => text.textContent)"""


@contextlib.contextmanager
def opened(client, **options):
    """It must raise no error, and ask nothing of any other host."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on the PATH")
    errors, requests = [], []
    with sync_api.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1400, "height": 1000}, **options)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        expect.set_options(timeout=30_000)
        page.goto(str(client.base_url))
        yield page
    assert not errors and all(url.startswith((str(client.base_url), "data:")) for url in requests)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def click_in(image, pixel, size):
    """At a pixel of a picture, as a user would aim at what it shows."""
    image.scroll_into_view_if_needed()
    box = image.bounding_box()
    x, y = (
        np.add(pixel, 0.5) / size * [box["width"], box["height"]] + [box["x"], box["y"]]
    ).tolist()
    image.page.mouse.click(x, y)


def click_plan(page, xy):
    click_in(page.locator("#setup-map image"), [100 + 100 * xy[0], 600 - 100 * xy[1]], PLAN)


def click_view(page, camera, xy):
    image = page.locator(".view").filter(has_text=camera.name).locator("image")
    click_in(image, camera.project(lift(np.array(xy, float)))[0], camera.size)


def load_plan(page):
    plan = np.full((*PLAN[::-1], 3), 255, np.uint8)
    cv2.rectangle(plan, (100, 100), (700, 600), (40, 40, 40), 5)
    write_image(Path("architect.png"), plan)
    with page.expect_file_chooser() as chooser:
        press(page, "Load a plan")
    chooser.value.set_files("architect.png")
    expect(page.locator("#setup-map image")).to_be_visible()


def check_each_screen(page, name):
    """MVDET_SCREENSHOTS names a folder for pictures of them."""
    for width in (1400, 390):
        page.set_viewport_size({"width": width, "height": 900})
        for screen in ("Live", "History", "Set-up"):
            page.get_by_role("link", name=screen, exact=True).click()
            expect(page.locator("main:not([hidden]) .panel text").first).to_be_visible()
            page.wait_for_timeout(400)
            if folder := os.environ.get("MVDET_SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{name}-{screen}-{width}.png", full_page=True)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert not page.evaluate(OVERPRINTED)


def test_from_two_videos_to_a_live_count_by_clicks(world, checkpoint):
    walk = make_world(world.rig, GRID, frames=FRAMES, people=4, fps=5, clutter=1, seed=3)
    pair = World(Rig(world.rig[:2]), GRID, world.room, walk.tracks, 5)
    for view, name in enumerate(pair.rig.names):
        with video_writer(Path(f"{name}.mp4")) as write:
            for frame in range(FRAMES):
                write(pair.render(view, frame).image, frame / 5)
    typed = "# Our shop\ncameras:\n  - name: C1  # by the door\n    frames: C1.mp4\n"
    Path("scene.yaml").write_text(typed + "  - {name: C2, frames: C2.mp4}\n")
    settings = {
        "detector.files": write_box_files(pair, Path("boxes"), range(FRAMES)),
        "adapt": {
            "init": str(checkpoint),
            "frames": 40,
            "model": {"person_height": 44},
            "trainer": {"epochs": 1, "steps_per_epoch": 30, "lr": 1e-4, "validation_frames": 4},
        },
    }
    with served("scene.yaml", **settings) as client, opened(client) as page:
        expect(page.locator(".view").first).to_contain_text("not calibrated")
        load_plan(page)
        click_plan(page, [0, 0])
        click_plan(page, [6, 0])
        page.get_by_label("metres apart").fill("6")
        press(page, "Finish")

        press(page, "Match points")
        for number, (camera, xy) in enumerate(
            zip(2 * pair.rig, [[1, 1], [5, 1], [1, 4], [4, 3]], strict=True), 1
        ):
            click_view(page, camera, xy)
            click_plan(page, xy)
            expect(page.locator("#points li")).to_have_count(number)
        press(page, "Finish")
        press(page, "Calibrate")
        expect(page.locator("#job h2")).to_have_text("calibrate: Done", timeout=180_000)
        expect(page.locator(".view").first).to_contain_text("good to")

        # Two corners in a picture, and two on the map. It shows in the other picture at once.
        press(page, "Zone")
        for xy in ([1, 1], [5, 1]):
            click_view(page, pair.rig[0], xy)
        for xy in ([5, 4], [1, 4]):
            click_plan(page, xy)
        page.locator("#bar").get_by_label("Name").fill("till")
        press(page, "Finish")
        expect(page.locator(".view text.zone")).to_have_text(["till", "till"])
        press(page, "Save")
        expect(page.locator("#hint")).to_have_text("Saved to scene.yaml.")

        press(page, "Adapt")
        expect(page.locator("#job progress[value]")).to_be_visible(timeout=180_000)
        expect(page.locator("#job h2")).to_have_text("adapt: Done", timeout=400_000)
        page.get_by_role("link", name="Live").click()
        expect(page.locator("#counts [data-name=till] b")).to_have_text(re.compile("^[1-4]$"))
        expect(page.locator("#live-map .person").first).to_be_visible()
        check_each_screen(page, "clicked")

    text = Path("scene.yaml").read_text()
    assert text.startswith(typed)
    saved = yaml.safe_load(text)
    corner = (np.array([100, 600]) - saved["plan"]["origin"]) * [0.01, -0.01]
    assert saved["plan"]["metres_per_pixel"] == pytest.approx(0.01, rel=0.02)
    np.testing.assert_allclose(
        saved["zones"]["till"] - corner, [[1, 1], [5, 1], [5, 4], [1, 4]], atol=0.2
    )
    assert {path.suffix for path in Path("out").rglob("[!.]*.*")} == {".csv", ".ckpt", ".yaml"}
    with served("scene.yaml") as client:  # The same command goes on with that model.
        assert client.get("/api/status").json()["is_counting"]


def test_every_kind_of_shape_on_a_calibrated_rig_behind_a_token(site, world):
    name = "<img src=x onerror=fail()>"
    boxes = write_box_files(world, Path("boxes"), range(100))
    scene = save_scene(site.content() | {"zones": {name: [[2, 2], [4, 2], [4, 3], [2, 3]]}})
    login = {"username": "", "password": "tøken"}
    settings = {"method": "fusion", "detector.files": boxes, "token": "tøken"}
    with served(scene, **settings) as client, opened(client, http_credentials=login) as page:
        expect(page.locator("#counts span")).to_have_text(["whole area", name])
        page.get_by_role("link", name="Set-up").click()
        load_plan(page)
        for number, xy in enumerate([[1, 1], [5, 1], [3, 4]], 1):
            click_view(page, world.rig[3], xy)
            click_plan(page, xy)
            expect(page.locator("#points li")).to_have_count(number)
        press(page, "Fit plan to cameras")
        expect(page.locator("#save")).to_be_visible()

        press(page, "Line")
        for xy in ([3, 0.5], [3, 4.5]):
            click_view(page, world.rig[1], xy)
        press(page, "Finish")
        press(page, "Area")
        for xy in ([0, 0], [6, 0], [6, 4], [5, 5], [0, 5]):
            click_plan(page, xy)
        press(page, "Finish")
        press(page, "Ignore")
        press(page, "Finish")
        expect(page.locator("#hint")).to_have_text("Click 3 points or more first.")
        for pixel in ([5, 5], [60, 5], [60, 40]):
            click_in(page.locator(".view image").first, pixel, (320, 240))
        press(page, "Finish")
        page.locator("#new-alert").get_by_label("has over").fill("0")
        press(page, "Add the alert")
        press(page, "Save")
        expect(page.locator("#hint")).to_contain_text("Saved")
        page.get_by_role("link", name="Live").click()
        expect(page.locator("#live-crossings span")).to_have_text(["line 1: in", "line 1: out"])
        expect(page.locator("#live-alerts span")).to_have_text(["long queue"])
        check_each_screen(page, "shapes")
        assert page.locator("main img").count() == 0

    saved = yaml.safe_load(scene.read_text())
    assert saved["plan"]["origin"] == pytest.approx([100, 600], abs=8)
    np.testing.assert_allclose(saved["area"], [[0, 0], [6, 0], [6, 4], [5, 5], [0, 5]], atol=0.1)
    np.testing.assert_allclose(saved["lines"]["line 1"]["ends"], [[3, 0.5], [3, 4.5]], atol=0.1)
    np.testing.assert_allclose(
        saved["cameras"][0]["ignore"], [[[5, 5], [60, 5], [60, 40]]], atol=1.5
    )
    assert saved["alerts"] == {"long queue": {"zone": name, "over": 0, "for": 30}}
