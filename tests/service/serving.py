"""A service in this process, a broker on loopback, and a client of each."""

import contextlib
import json
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from streams import PASSWORD, free_port, wait_for

from mvdet.service.running import Service
from mvdet.service.settings import ServeSettings


def client_of(address, **options):
    return httpx.Client(base_url=address, trust_env=False, timeout=30, **options)


@contextlib.contextmanager
def served(scene, **settings):
    """Its status is brought up to date on a thread, as `serve` does on its own."""
    chosen = ServeSettings.compose({"port": 0, "out": "out", "data.path": scene} | settings)
    with ThreadPoolExecutor(1) as pool, Service(Path(scene), chosen) as service:
        pool.submit(service.wait)
        with client_of(service.address) as client:
            yield client


def events_of(response):
    """Each server-sent event, as a dict of its fields."""
    fields = {}
    for line in response.iter_lines():
        key, _, value = line.partition(": ")
        if line:
            fields[key] = json.loads(value) if key == "data" else value
        elif "data" in fields:
            yield fields
            fields = {}


class Mosquitto(contextlib.AbstractContextManager):
    """It wants a password, and keeps its listener's session through a kill."""

    def __init__(self, more_settings=""):
        self.program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
        if not self.program:
            pytest.skip("mosquitto is not installed")
        self.port = free_port()
        self.address = f"mqtt://site:{PASSWORD}/@x@127.0.0.1:{self.port}"
        folder = Path.cwd()
        subprocess.run(
            ["mosquitto_passwd", "-c", "-b", "users", "site", f"{PASSWORD}/@x"], check=True
        )
        Path("mosquitto.conf").write_text(
            f"listener {self.port} 127.0.0.1\nuser root\npassword_file {folder}/users\n"
            f"persistence true\npersistence_location {folder}/\n"
            "autosave_on_changes true\nautosave_interval 1\nlog_dest none\n" + more_settings
        )
        self.messages = []
        self.start()
        self.listener = Client(CallbackAPIVersion.VERSION2, "listener", clean_session=False)
        self.listener.username_pw_set("site", f"{PASSWORD}/@x")
        self.listener.reconnect_delay_set(1, 1)
        self.listener.on_connect = lambda client, *_: client.subscribe("#", qos=1)
        self.listener.on_message = lambda _, __, m: self.messages.append(
            (m.topic, m.payload.decode())
        )
        self.listener.connect("127.0.0.1", self.port)
        self.listener.loop_start()
        self.listener.publish("ready", "yes", qos=1, retain=True)  # It also has the session saved.
        wait_for(lambda: self.latest("ready"))

    def start(self):
        self.process = subprocess.Popen([self.program, "-c", "mosquitto.conf"])
        wait_for(self._answers)

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()

    def latest(self, topic):
        return dict(self.messages).get(topic)

    def events(self, kind):
        """Once each, though they are sent at least once."""
        found = (
            json.loads(text) for topic, text in self.messages if topic == f"mvdet/events/{kind}"
        )
        return list({event["event_id"]: event for event in found}.values())

    def __exit__(self, *_):
        self.listener.disconnect()
        self.listener.loop_stop()
        self.kill()
