"""The API, its guards, and saving the scene."""

import io
import itertools
import socket
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import mvdet, refused, rows, save_scene, write_box_files
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from serving import events_of, served
from streams import PASSWORD, Publisher, rtsp_server, wait_for

from mvdet import Scene
from mvdet.footage import live
from mvdet.geometry.camera import lift
from mvdet.service import app, runner

NAME = 'a"b}\\/#+'
LEFT = [[0, 0], [3, 0], [3, 5], [0, 5]]


@pytest.fixture(scope="module")
def fusion(world, tmp_path_factory):
    boxes = write_box_files(world, tmp_path_factory.mktemp("fusion") / "boxes", range(100))
    return {"method": "fusion", "detector.files": boxes}


@pytest.fixture
def scene(site):
    path = save_scene(site.content() | {"fps": 10, "zones": {NAME: LEFT}})
    path.write_text(f"# Ours\n{path.read_text().replace('zones:', 'Zones:  # measured')}")
    path.chmod(0o640)
    return path


def state(client):
    return client.get("/api/state").json()


def test_the_state_the_events_and_the_metrics_agree(scene, fusion):
    with served(scene, **fusion) as client:
        with client.stream("GET", "/api/events") as response:
            stay = next(event for event in events_of(response) if event["event"] == "stay")
        assert stay["data"]["zone"] == NAME and stay["data"]["event_id"] == int(stay["id"])
        again = {"Last-Event-ID": str(int(stay["id"]) - 1)}
        with client.stream("GET", "/api/events", headers=again) as response:
            assert next(events_of(response)) == stay
        now = state(client)
        assert now["cameras"] == dict.fromkeys(["C1", "C2", "C3", "C4"], "up")
        assert {tuple(person) for person in now["people"]} == {("id", "x", "y")}
        assert client.get("/healthz").status_code == 200
        families = {f.name: f for f in text_string_to_metric_families(client.get("/metrics").text)}
        assert [sample.labels for sample in families["mvdet_zone_people"].samples] == [
            {"zone": NAME}
        ]
        assert families["mvdet_stays"].samples[0].value >= 1
        assert client.get("/api/history").json()["days"][-1]["zones"][NAME]["stays"] >= 1
        assert client.get("/api/history?first=2020-01-01").status_code == 400
        assert "first" in client.get("/api/history?first=May").json()["error"]


def test_a_browser_that_never_reads_holds_nothing_up(scene, fusion):
    with served(scene, **fusion) as client, socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        stalled.connect((client.base_url.host, client.base_url.port))
        stalled.sendall(b"GET /api/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with client.stream("GET", "/api/events") as response:
            states = (event["data"] for event in events_of(response) if event["event"] == "state")
            assert len({one["time"] for one in itertools.islice(states, 15)}) == 15


def test_saving_changes_just_what_was_drawn_and_takes_effect(scene, fusion):
    before = scene.read_text()
    with served(scene, **fusion) as client:
        wait_for(lambda: state(client)["people"])
        site = client.get("/api/scene").json()
        site["drawing"]["zones"]["01"] = [[3, 0], [6, 0], [6, 5]]
        draft = {"drawing": site["drawing"], "revision": site["revision"]}
        assert client.put("/api/scene", json=draft).status_code == 200
        assert scene.read_text() == f"{before}  01: [[3, 0], [6, 0], [6, 5]]\n"
        assert scene.stat().st_mode & 0o777 == 0o640
        wait_for(lambda: state(client)["zones"].get("01") is not None)
        assert "changed meanwhile" in client.put("/api/scene", json=draft).json()["error"]

        # An editor's change is followed too, and a faulty one is reported and not written over.
        scene.write_text(before)
        wait_for(lambda: list(state(client)["zones"]) == [NAME])
        scene.write_text("cameras: [")
        wait_for(lambda: client.get("/api/status").json()["faults"])
        assert client.put("/api/scene", json=draft).status_code == 409
        assert state(client)["zones"][NAME] is not None and scene.read_text() == "cameras: ["


def test_the_page_can_name_no_file_and_no_address_and_save_nothing_unsound(scene):
    placement = {"metres_per_pixel": 0.01, "origin": [0, 0]}
    changes = {
        "unknown key 'frames'": {"cameras": {"C1": {"frames": "other.mp4"}}},
        "unknown key 'calibration'": {"cameras": {"C1": {"calibration": "other.yaml"}}},
        "valid list": {"cameras": {"C1": {"points": "other.csv"}}},
        "no camera 'C9'": {"cameras": {"C9": {}}},
        "unknown key 'image'": {"plan": placement | {"image": "other.png"}},
        "unknown key 'labels'": {"labels": "other.csv"},
        "has no picture": {"plan": placement},
        "outside the area": {"zones": {"moon": [[900, 0], [901, 0], [901, 1]]}},
        "not one of the zones": {"alerts": {"a": {"zone": "gone", "over": 1}}},
    }
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    with served(scene) as client:
        site = client.get("/api/scene").json()
        for cause, change in changes.items():
            draft = {"drawing": site["drawing"] | change, "revision": site["revision"]}
            assert cause in client.put("/api/scene", json=draft).json()["error"]
        draft = {"drawing": site["drawing"] | {"plan": placement}, "upload": "../other"}
        assert client.put("/api/scene", json=draft).status_code == 409
        assert client.get("/api/plan?upload=scene.yaml").status_code == 409
        assert client.get("/%2e%2e/app.py").status_code == 404
        assert client.post("/api/jobs/train").status_code == 400
        assert str(Path.cwd().parent) not in str(site)
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


def test_a_plan_is_a_picture_within_the_limit(scene):
    Image.new("RGB", (60, 40), "red").save(picture := io.BytesIO(), "JPEG")
    with served(scene) as client:
        assert "not a whole picture" in client.post("/api/plan", content=b"<svg/>").json()["error"]
        with socket.create_connection((client.base_url.host, client.base_url.port)) as raw:
            head = "POST /api/plan HTTP/1.1\r\nHost: localhost"
            raw.sendall(f"{head}\r\nContent-Length: {app.MAX_UPLOAD + 1}\r\n\r\n".encode())
            assert b" 413 " in raw.recv(100)
        upload = client.post("/api/plan", content=picture.getvalue()).json()["upload"]
        site = client.get("/api/scene").json()
        site["drawing"]["plan"] = {"metres_per_pixel": 0.1, "origin": [0, 40]}
        draft = {"drawing": site["drawing"], "upload": upload, "revision": site["revision"]}
        assert client.put("/api/scene", json=draft).status_code == 200
    assert Scene.load(scene).plan.size == (60, 40)


def test_a_single_camera_is_calibrated_from_its_points(site, world):
    floor = np.array([[x, y] for x in (0.5, 2.5, 4.5) for y in (0.5, 2, 3.5)])
    points = np.hstack([world.rig[0].project(lift(floor))[0], floor]).tolist()
    camera = {"name": "C1", "frames": str(site.folder / "C1"), "points": points}
    scene = save_scene({"fps": 2, "cameras": [camera]})
    with served(scene) as client:
        assert client.post("/api/jobs/calibrate").status_code == 200
        assert client.post("/api/jobs/adapt").status_code == 409

        def job():
            return client.get("/api/status").json()["job"]

        wait_for(lambda: job() and job()["state"] != "running")
        assert job()["state"] == "done", job()
    np.testing.assert_allclose(Scene.load(scene).rig[0].centre, world.rig[0].centre, atol=0.05)
    (earlier,) = Path("out/setup").iterdir()
    assert yaml.safe_load(earlier.read_text())["cameras"] == [camera]


def test_other_sites_pages_are_refused(scene):
    with served(scene, allowed_hosts=["Counter.example.org"]) as client:
        own = str(client.base_url).rstrip("/")

        def code(**headers):
            return client.delete("/api/jobs", headers=headers).status_code

        assert code() == code(Origin=own) == code(Host="localhost:1") == 200
        assert code(Host="counter.example.org", Origin="https://counter.example.org") == 200
        assert code(Host="other.example.org") == code(Host="127.0.0.1.example.org") == 400
        assert code(Origin="http://127.0.0.1:1") == code(Origin="null") == 403
        assert "default-src 'self'" in client.get("/").headers["Content-Security-Policy"]


def test_a_token_guards_every_route_but_the_health(scene):
    paths = ["/", "/main.js", "/metrics", "/api/state", "/api/events", "/api/stills/0", "/nowhere"]
    with served(scene, token="right") as client:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic !"}):
            assert {client.get(path, headers=headers).status_code for path in paths} == {401}
            assert client.put("/api/scene", json={}, headers=headers).status_code == 401
        wait_for(lambda: client.get("/healthz").json() == {"ok": True})
        assert client.get("/metrics", headers={"Authorization": "Bearer right"}).status_code == 200
        assert client.get("/api/stills/0", auth=("anyone", "right")).content[:2] == b"\xff\xd8"


def test_bad_settings_are_refused_and_secrets_are_not_shown(scene, capsys, monkeypatch):
    monkeypatch.delenv("MVDET_TOKEN", raising=False)
    start = "serve", f"data.path={scene}", "port=0"
    causes = {
        "host=0.0.0.0": "needs a token",
        "checkpoint=none.ckpt": "none.ckpt",
        "timezone=Mars": "not a time zone",
        "adapt.framez=3": "did you mean 'frames'",
        "topic=a/+": "topic",
        f"mqtt=http://u:{PASSWORD}@127.0.0.1": "must be like mqtt://host",
        f"broker=mqtt://u:{PASSWORD}@127.0.0.1": "is not a file",
    }
    for argument, cause in causes.items():
        message = refused(*start, argument)
        assert cause in message and PASSWORD not in message
    mvdet(*start, f"mqtt=mqtt://u:{PASSWORD}@127.0.0.1", f"token={PASSWORD}", "--cfg")
    assert PASSWORD not in capsys.readouterr().out
    assert "a scene file" in refused("serve", "data=rendered")
    with served(scene) as client:
        assert "cannot listen" in refused(*start, f"port={client.base_url.port}")
        assert "another run is writing" in refused(*start, "out=out")


def test_cameras_that_are_down_at_the_start_are_waited_for(site, monkeypatch):
    monkeypatch.setattr(live, "FIRST_FRAME", 1.0)
    monkeypatch.setattr(runner, "_RETRY", 0.1)
    with rtsp_server() as server:
        scene = save_scene({"cameras": [{"name": "C1", "frames": f"{server}/C1"}]})
        with served(scene) as client:
            (fault,) = client.get("/api/status").json()["faults"]
            assert "no stream answers" in fault and PASSWORD not in fault
            assert client.get("/healthz").status_code == 503
            publisher = Publisher(f"{server}/C1", [site.images(n)[0] for n in (0, 1)])
            wait_for(lambda: state(client)["cameras"] == {"C1": "up"})
            assert client.get("/api/scene").json()["cameras"][0]["size"] == [320, 240]
        publisher.end()


def test_the_times_follow_a_clock_that_is_set(scene, fusion, monkeypatch):
    with served(scene, **fusion) as client:
        wait_for(lambda: state(client)["people"])
        true_time = time.time
        monkeypatch.setattr(time, "time", lambda: true_time() + 3 * 86_400)
        wait_for(lambda: len(list(Path("out").glob("2*"))) > 1 and state(client)["people"])


@pytest.mark.parametrize(("fps", "cause"), [(None, "Add `fps`"), (2, "too far to follow")])
def test_footage_that_cannot_be_tracked_gives_counts_and_no_stays(fps, cause, site, fusion):
    scene = save_scene(site.content() | {"fps": fps, "zones": {"left": LEFT}})
    with served(scene, **fusion, tracker={"max_gap": 0.2}) as client:
        wait_for(lambda: sum(len(rows(path)) for path in Path("out").glob("*/frames.csv")) > 2)
        assert state(client)["total"] == 4
        assert cause in client.get("/api/status").json()["faults"][0]
    assert not any(map(rows, Path("out").glob("*/dwell.csv")))


def test_a_job_can_be_stopped_and_leaves_the_scene_and_no_file(scene, fusion):
    before = scene.read_text()
    with served(scene, **{"detector.files": fusion["detector.files"]}) as client:
        client.post("/api/jobs/calibrate")
        site = client.get("/api/scene").json()
        draft = {"drawing": site["drawing"], "revision": site["revision"]}
        assert "about to rewrite" in client.put("/api/scene", json=draft).json()["error"]
        assert client.delete("/api/jobs").json()["state"] == "stopped"
        assert client.put("/api/scene", json=draft).status_code == 200
    assert scene.read_text() == before and not Path("out/.job").exists()


def test_a_model_that_does_not_open_is_unhealthy_and_the_page_still_works(scene):
    Path("out/setup").mkdir(parents=True)
    Path("out/setup/adapted-20260101T000000Z.ckpt").write_text("cut")
    with served(scene) as client:
        wait_for(lambda: client.get("/api/stills/0").status_code == 200)
        assert client.get("/healthz").status_code == 503 and state(client)["zones"] == {NAME: None}
        assert "adapted-2026" in client.get("/api/status").json()["faults"][0]
