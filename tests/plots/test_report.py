import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import mvdet, rows, save_scene, write_box_files

from mvdet import detect
from mvdet.detections import Detections, Frame
from mvdet.formats.images import read_image
from mvdet.geometry.rig import Rig
from mvdet.plots.charts import coverage_chart
from mvdet.plots.mosaic import Mosaic
from mvdet.scene import Site

NAMES = ["<b>A&B</b>", "=1+1", "$\\frac$", "../up"]


@pytest.fixture
def out(site, checkpoint):
    content = site.content()
    for camera, name in zip(content["cameras"], NAMES, strict=True):
        camera["name"] = name
    content["zones"] = {
        name: [[n, 0], [n + 2, 0], [n + 2, 5], [n, 5]] for n, name in enumerate(NAMES)
    }
    content["lines"] = {NAMES[1]: [[3, 0], [3, 5]]}
    arguments = f"checkpoint={checkpoint}", f"data.path={save_scene(content)}", "radius=0.08"
    mvdet("evaluate", *arguments, "track=true", "video=true", "mot=true", "out=out")
    return Path("out").resolve()


def test_names_stay_text_in_tables_and_the_video_is_h264(out):
    expected = {NAMES[0], "'=1+1", *NAMES[2:]}
    assert {row["zone"] for row in rows(out / "counts.csv")} == expected
    assert {row["camera"] for row in rows(out / "boxes.csv")} == expected
    assert [path.stat().st_size > 0 for path in (out / "mot").iterdir()] == [True] * 4
    with av.open(str(out / "video.mp4")) as video:
        times = [frame.time for frame in video.decode(video=0)]
        assert video.streams.video[0].codec_context.name == "h264"
    assert times == pytest.approx([n / 2 for n in range(20)])


def test_the_report_opens_alone_and_plays_its_video(out):
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on the PATH")
    alone, requests = Path(shutil.copy(out / "report.html", ".")).resolve(), []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(alone.as_uri())
        assert all(
            name in page.inner_text("header") and name in page.inner_text("main") for name in NAMES
        )
        assert page.locator("td b, header b").count() == 0
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 8
        played = """video => video.play().then(() => new Promise(done => {
            video.ontimeupdate = () => video.currentTime > 0.3 && done(video.videoWidth);
            setTimeout(() => done(0), 20000);
        }))"""
        assert page.locator("video").evaluate(played) > 1000
    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]


def test_a_run_with_nobody_in_it_has_a_report(site, checkpoint):
    mvdet(
        "evaluate",
        f"checkpoint={checkpoint}",
        f"data.path={site.path}",
        "threshold=1",
        "track=true",
        "video=true",
        "out=out",
    )
    assert "people, at most" in Path("out/report.html").read_text()


@pytest.mark.filterwarnings("error:Glyph")
def test_names_in_chinese_are_legible(world):
    def drawn(name):
        rig = Rig([replace(world.rig[0], name=name), *world.rig[1:]])
        scene = replace(world.scene(), site=Site(rig, world.grid), zones={name: np.eye(3, 2)})
        coverage_chart(scene, world.grid, np.zeros(world.grid.shape)).savefig("chart.png")
        mosaic = Mosaic(scene).draw(Frame(0, 0, Detections(), images=[None] * 4))
        return mosaic, read_image(Path("chart.png"))

    # A missing letter is drawn the same, whichever it is.
    assert not any(map(np.array_equal, drawn("北门"), drawn("南区")))


def test_the_report_has_hours_and_days(site, world):
    content = site.content() | {"start_time": "2026-03-01T23:59:35+01:00"}
    content["lines"] = {"door": {"ends": [[3, 0], [3, 5]], "left": "out", "right": "in"}}
    boxes = write_box_files(world, Path("boxes"), range(100))
    totals = detect(content, method="fusion", detector={"files": boxes}, track=True, out="out")
    stored = Counter((row["datetime"][:10], row["direction"]) for row in rows("out/crossings.csv"))
    days = totals.history.by_day()
    assert list(days) == ["2026-03-01", "2026-03-02"]
    assert stored == {(d, way): n for d in days for way, n in days[d].lines["door"].items()}
    report = Path("out/report.html").read_text()
    assert "Crossings, by hour" in report and "2026-03-02 00:00" in report
