"""Against a real RTSP server on loopback."""

import contextlib
import functools
import itertools
import signal
import subprocess
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, GRID, exact_boxes, mvdet, refused, rows, save_scene
from streams import PASSWORD, Publisher, rtsp_server, wait_for

from mvdet.calibration import watching
from mvdet.datasets.rendered import make_world
from mvdet.footage import live
from mvdet.footage.change import thumbnail
from mvdet.formats.calibration.keys import to_keys
from mvdet.formats.images import encode_image
from mvdet.formats.positions import read_positions
from mvdet.fusion.detectors import source
from mvdet.scene.file import SceneReader
from mvdet.training import adapt


@pytest.fixture
def server(request):
    with rtsp_server(getattr(request, "param", "tcp")) as address:
        yield address


def test_a_killed_stream_and_a_moved_one_rejoin_and_detections_go_on(server, site, checkpoint):
    content = site.content()
    # Two sharpnesses of one moment: the people stand still, but the picture is not frozen.
    films = [[image, image // 2 * 2] for image in site.images(90)]
    for camera in content["cameras"]:
        camera["frames"] = f"{server}/{camera['name']}"
    publishers = [
        Publisher(c["frames"], film) for c, film in zip(content["cameras"], films, strict=True)
    ]

    def cameras_up():
        frames = rows("out/frames.csv") if Path("out/frames.csv").exists() else []
        return [row["cameras"] for row in frames[-5:]]

    arguments = (
        "detect",
        f"checkpoint={checkpoint}",
        f"data.path={save_scene(content)}",
        "out=out",
        "track=true",
    )
    with subprocess.Popen(
        [*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as run:
        try:
            wait_for(lambda: cameras_up() == ["4"] * 5)
            publishers[1].end()
            wait_for(lambda: cameras_up() == ["3"] * 5)
            publishers[1] = Publisher(content["cameras"][1]["frames"], films[1])
            wait_for(lambda: cameras_up() == ["4"] * 5)
            publishers[0].images = [np.roll(image, 25, axis=1) for image in films[0]]
            wait_for(lambda: cameras_up() == ["3"] * 5)
            publishers[0].images = films[0]
            wait_for(lambda: cameras_up() == ["4"] * 5)
        finally:
            run.send_signal(signal.SIGINT)
            printed = run.communicate(timeout=60)[0]
            for publisher in publishers:
                publisher.end()
    assert run.returncode == 0, printed
    assert "camera 'C2'" in printed and "is down" in printed and "is back" in printed
    assert "camera 'C1' is moved" in printed and "camera 'C1' has recovered" in printed
    frames = rows("out/frames.csv")
    # The moved camera misleads for the half second that it takes to be sure.
    first_fault = next(n for n, row in enumerate(frames) if "moved" in row["faults"])
    misled = frames[max(0, first_fault - 15) : first_fault]
    assert all(int(row["people"]) >= 3 for row in frames if row not in misled)
    assert max(float(b["time"]) - float(a["time"]) for a, b in itertools.pairwise(frames)) < 2
    assert PASSWORD not in printed
    assert not any(PASSWORD.encode() in path.read_bytes() for path in Path("out").iterdir())


def test_a_slow_consumer_skips_frames_and_a_frozen_camera_is_left_out(server, site, monkeypatch):
    monkeypatch.setattr(live, "FROZEN", 1.0)
    still = site.images(0)[0]
    publishers = [Publisher(f"{server}/a", [still, 255 - still]), Publisher(f"{server}/b", [still])]
    footage = live.LiveFootage({"a": f"{server}/a", "b": f"{server}/b"}, [0, 0])
    shots = []
    for shot in itertools.islice(footage.shots(footage.select()), 6):
        shots.append(shot)
        time.sleep(0.6)
    footage.close()
    for publisher in publishers:
        publisher.end()
    assert all(b.time - a.time >= 0.4 for a, b in itertools.pairwise(shots))
    assert [image is None for image in shots[-1].images] == [False, True]


def test_a_wrong_password_is_refused_and_not_shown(server, site, monkeypatch):
    monkeypatch.setattr(live, "FIRST_FRAME", 1.0)
    content = site.content()
    for camera in content["cameras"]:
        camera["frames"] = server.replace(PASSWORD, "wr0ng") + "/x?token=wr0ng"
    message = refused("detect", "method=fusion", f"data.path={save_scene(content)}")
    assert "no stream answers" in message and "wr0ng" not in message


def some_shots(url, count):
    footage = live.LiveFootage({"a": url}, [0])
    shots = list(itertools.islice(footage.shots(footage.select()), count))
    footage.close()
    return shots


@pytest.mark.parametrize("server", ["udp"], indirect=True)
def test_a_camera_that_offers_only_udp(server, site):
    publisher = Publisher(f"{server}/a", [site.images(n)[0] for n in (0, 1)], "udp")
    assert len(some_shots(f"{server}/a", 3)) == 3
    publisher.end()


@pytest.fixture
def mjpeg_camera(site):
    """Ten frames a second over HTTP, of which every fifteenth is corrupt; and its visits."""
    pictures, visits = [encode_image(site.images(n)[0]) for n in range(3)], []

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            visits.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                for count in range(1, 600):
                    data = pictures[count % 3] if count % 15 else b"\xff\xd8" + bytes(999)
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}"
                    self.wfile.write(f"{head}\r\n\r\n".encode() + data + b"\r\n")
                    time.sleep(0.1)

    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as camera:
        threading.Thread(target=camera.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{camera.server_port}/video", visits
        camera.shutdown()


def test_an_mjpeg_camera_stays_up_through_bad_packets(mjpeg_camera):
    url, visits = mjpeg_camera
    shots = some_shots(url, 35)
    assert len(visits) == 1 and shots[-1].number < 45
    assert shots[-1].time / shots[-1].number == pytest.approx(0.1, rel=0.3)


def test_a_resumed_stream_keeps_its_outage(mjpeg_camera, site, checkpoint):
    content = site.content()
    for camera in content["cameras"]:
        camera |= {"frames": mjpeg_camera[0], "fps": 10}
    arguments = "detect", f"checkpoint={checkpoint}", f"data.path={save_scene(content)}", "out=out"
    mvdet(*arguments, "stop=4", "report=false")
    first = rows("out/frames.csv")
    time.sleep(2)
    mvdet(*arguments, "stop=8", "resume=true")
    before, after = first[-1], rows("out/frames.csv")[len(first)]
    dates = [datetime.fromisoformat(row["datetime"]) for row in (before, after)]
    pause = float(after["time"]) - float(before["time"])
    assert pause > 2 and pause == pytest.approx((dates[1] - dates[0]).total_seconds(), abs=0.01)
    assert abs(datetime.now(UTC) - dates[1]).total_seconds() < 60


@pytest.fixture
def streamed(server, site, world):
    """The rendered room at its true speed, in a loop. A stand-in finds its boxes."""
    world = make_world(world.rig, GRID, frames=150, people=4, fps=10, clutter=1, seed=3)
    content = site.content() | {"fps": None, "labels": None}
    films = [[world.render(view, frame).image for frame in range(150)] for view in range(4)]
    for camera in content["cameras"]:
        camera["frames"] = f"{server}/{camera['name']}"
    publishers = [Publisher(c["frames"], f) for c, f in zip(content["cameras"], films, strict=True)]
    small = np.array([[thumbnail(image) for image in film] for film in films], float)

    def network(view, number, image):
        frame = np.abs(small[view] - thumbnail(image)).sum(axis=(1, 2, 3)).argmin()
        return boxes_of(int(frame))[view]

    boxes_of = functools.cache(lambda frame: exact_boxes(world, frame))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "_Network", lambda *_: network)
        yield content
    for publisher in publishers:
        publisher.end()


def test_calibrate_and_adapt_keep_the_frames_of_streams(streamed, world, checkpoint, monkeypatch):
    streamed["cameras"][0]["calibration"] = to_keys(world.rig[0].turned([0, 4, 0]))
    monkeypatch.setattr(watching, "_KEPT_SPACING", 0.2)
    said = mvdet("calibrate", f"data.path={save_scene(streamed)}", "pictures=75", "out=out")
    written = Path("out/scene.yaml")
    scene = SceneReader(written)
    assert np.abs(scene.site().rig[0].R - world.rig[0].R).max() < 0.02
    assert [camera.frames for camera in scene.content.cameras] == [
        [c["frames"]] for c in streamed["cameras"]
    ]
    assert written.stat().st_mode & 0o077 == 0 and PASSWORD not in said
    others = [path for path in Path("out").rglob("*") if path.is_file() and path != written]
    assert not any(PASSWORD.encode() in path.read_bytes() for path in others)

    monkeypatch.setattr(adapt, "_KEPT_SPACING", 0.1)
    quick = (
        "model.person_height=44",
        "trainer.epochs=1",
        "trainer.steps_per_epoch=2",
        "trainer.lr=1e-6",
    )
    arguments = (
        "adapt",
        f"data.path={written}",
        f"init={checkpoint}",
        "frames=20",
        "out=adapted",
        *quick,
    )
    mvdet(*arguments)
    kept = sorted(int(path.stem) for path in Path("adapted/kept_frames/C1").iterdir())
    assert kept == sorted(read_positions(Path("adapted/model_labels.csv"))) and len(kept) == 20
    assert "keeping" not in mvdet(*arguments, "resume=true")
