"""A rendered queue, through a real RTSP server and a real broker, while things are killed."""

import contextlib
import functools
import json
import subprocess
import time
from datetime import datetime
from pathlib import Path

import httpx
import numpy as np
import pytest
from helpers import COMMAND, rows, save_scene
from serving import Mosquitto, client_of
from streams import PASSWORD, Publisher, free_port, rtsp_server, wait_for

from mvdet.datasets.rendered.world import World
from mvdet.detections import Detections

STEPS = 30
WAY = np.linspace(1.2, 4.8, STEPS)


class Stage:
    """Three people, who walk across the room when they are told to."""

    def __init__(self, world):
        tracks = {
            n: Detections.certain([[x, y] for y in (1.4, 2.5, 3.6)], range(3))
            for n, x in enumerate(WAY)
        }
        self.render = functools.cache(World(world.rig, world.grid, world.room, tracks, 10).render)
        self.step = 0

    def walk(self, steps):
        for self.step in steps:
            time.sleep(0.1)


class Film:
    """Two sharpnesses of the stage as it is now, so that it never counts as frozen."""

    def __init__(self, stage, view):
        self.stage, self.view = stage, view

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return self.stage.render(self.view, self.stage.step).image // (index + 1) * (index + 1)


@pytest.fixture
def cameras(world):
    stage = Stage(world)
    with rtsp_server() as server:
        publishers = {}

        def start(view):
            publishers[view] = Publisher(f"{server}/C{view + 1}", Film(stage, view))

        for view in range(4):
            start(view)
        yield server, stage, publishers, start
        for publisher in publishers.values():
            publisher.end()


def stored(name):
    return [row for path in sorted(Path("scene-serve").glob(f"*/{name}")) for row in rows(path)]


def test_a_queue_alerts_once_and_nothing_is_lost_to_any_kill(cameras, site, checkpoint):
    server, stage, publishers, start_camera = cameras
    content = site.content() | {"area": {"x": [-6, 6], "y": [-6, 5]}, "fps": None}
    for camera in content["cameras"]:
        camera["frames"] = f"{server}/{camera['name']}"
    content["zones"] = {
        "till": [[4, 0], [6, 0], [6, 5], [4, 5]],
        "far": [[-5, -5], [-4, -5], [-4, -4]],
    }
    content["lines"] = {"door": {"ends": [[3, 0], [3, 5]], "left": "out", "right": "in"}}
    content["alerts"] = {"long queue": {"zone": "till", "over": 2, "for": 1}}
    port = free_port()
    command = [*COMMAND, "serve", f"data.path={save_scene(content)}", f"checkpoint={checkpoint}"]

    with contextlib.ExitStack() as stack:
        broker = stack.enter_context(Mosquitto())
        client = stack.enter_context(client_of(f"http://127.0.0.1:{port}"))
        log = stack.enter_context(open("log", "w"))

        def start_service():
            arguments = [*command, f"port={port}", f"mqtt={broker.address}"]
            process = stack.enter_context(subprocess.Popen(arguments, stdout=log, stderr=log))
            stack.callback(process.kill)
            return process

        def state(key):
            with contextlib.suppress(httpx.TransportError):
                return client.get("/api/state").json()[key]

        service = start_service()
        wait_for(lambda: state("total") == 3 and broker.latest("mvdet/zones/till") == "0", 120)
        assert broker.latest("mvdet/status") == "online"

        # The queue forms while the broker is dead, and then the service is killed too.
        broker.kill()
        stage.walk(range(STEPS))
        wait_for(lambda: state("alerts") == {"long queue": True})
        wait_for(lambda: "mvdet_mqtt_waiting 4.0" in client.get("/metrics").text)
        last_shown = datetime.fromisoformat(state("time")).timestamp()
        service.kill()
        service.wait()
        assert float(stored("frames.csv")[-1]["time"]) > last_shown - 1
        assert float(stored("detections.csv")[-1]["time"]) > last_shown - 1
        ids_before = {row["id"] for row in stored("detections.csv")}

        service = start_service()
        wait_for(lambda: state("zones") == {"till": 3, "far": 0}, 120)
        assert state("crossings") == {"door": {"out": 0, "in": 3}}
        assert not ids_before & {str(person["id"]) for person in state("people")}
        broker.start()
        wait_for(lambda: len(broker.events("crossing")) == 3 and broker.events("alert"))

        # Only the first camera sees the far zone.
        publishers[0].end()
        wait_for(lambda: broker.latest("mvdet/zones/far") == "unknown")
        assert state("zones") == {"till": 3, "far": None} and state("cameras")["C1"] == "down"
        for view in (1, 2, 3):
            publishers[view].end()
        wait_for(lambda: state("zones") == {"till": None, "far": None} and state("total") is None)
        for view in range(4):
            start_camera(view)
        wait_for(lambda: state("zones") == {"till": 3, "far": 0})
        wait_for(lambda: set(state("cameras").values()) == {"up"})

        stage.walk(range(STEPS)[::-1])
        wait_for(lambda: broker.latest("mvdet/alerts/long queue") == "cleared")
        wait_for(lambda: len(broker.events("alert")) > 1)
        shown = client.get("/api/scene").text + client.get("/api/status").text
        service.kill()
        wait_for(lambda: broker.latest("mvdet/status") == "offline")

    for events in (broker.events("alert"), stored("alerts.csv")):
        assert [event["state"] for event in events] == ["raised", "cleared"]
    for events in (broker.events("crossing"), stored("crossings.csv")):
        assert [event["direction"] for event in events] == ["in"] * 3 + ["out"] * 3
    assert len(broker.events("stay")) == len(stored("dwell.csv")) >= 3
    described = [json.loads(text) for topic, text in broker.messages if topic.endswith("/config")]
    assert {entity["state_topic"] for entity in described} <= dict(broker.messages).keys()
    written = [path for path in Path("scene-serve").rglob("*") if path.is_file()]
    assert PASSWORD not in shown + Path("log").read_text() + str(broker.messages)
    assert not any(PASSWORD.encode() in path.read_bytes() for path in written)
    assert {path.suffix for path in written if not path.name.startswith(".")} == {".csv"}
    assert not stored("boxes.csv")
