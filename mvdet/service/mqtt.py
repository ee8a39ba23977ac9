"""Publishing to an MQTT broker, on a thread that nothing waits for."""

import json
import logging
import re
import sqlite3
import ssl
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import unquote

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from mvdet.errors import InputError
from mvdet.formats.addresses import origin
from mvdet.service import topics
from mvdet.service.outbox import Outbox

log = logging.getLogger(__name__)

_ADDRESS = re.compile(
    r"mqtt(?P<tls>s?)://(?:(?P<user>[^:]*)(?::(?P<password>.*))?@)?"
    r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<host>[\w-]{1,63}(?:\.[\w-]{1,63})*))(?::(?P<port>\d{1,5}))?/?",
    re.IGNORECASE,
)
"""A password may hold "@" and "/" unescaped."""
_KEEPALIVE = 15
"""Seconds. The broker sends the last will after one and a half times that silence."""
_LONGEST_RETRY = 5
"""Seconds between tries to connect."""
_IN_FLIGHT = 20
"""Events that are sent ahead of the broker's confirmations."""
_FAREWELL = 2.0
"""Seconds for which the last events may keep the service from ending."""


def _failure(error: BaseException | None) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"has a certificate that is not trusted ({error.verify_message})"
    return f"cannot be reached ({getattr(error, 'strerror', None) or error})"


class Broker:
    """Events are sent at least once, and in order. Of present values, only the newest is sent."""

    def __init__(self, address: str, root: str, out: Path) -> None:
        parts = _ADDRESS.fullmatch(address.strip())
        port = parts and int(parts["port"] or (8883 if parts["tls"] else 1883))
        if not parts or not port or port >= 2**16:
            raise InputError("mqtt= must be like mqtt://host, or mqtts://user:password@host:8883")
        self._name = f"the MQTT broker ({origin(address)})"
        self._root = root
        self.fault: str | None = None
        try:
            self.outbox = Outbox(out / ".outbox.sqlite")
        except sqlite3.Error as error:
            raise InputError(f"{out / '.outbox.sqlite'}: {error}") from None
        self._tasks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._values: dict[str, Any] = {}
        self._wanted: dict[str, str] = {}
        self._sent: dict[str, str | None] = dict.fromkeys(self.outbox.retained())
        self._in_flight: dict[int, int] = {}
        """The outbox's numbers, by paho's."""
        self._last_sent = 0
        self._deadline = float("inf")
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if parts["user"]:
            client.username_pw_set(unquote(parts["user"]), unquote(parts["password"] or ""))
        if parts["tls"]:
            client.tls_set()
        client.will_set(topics.status_topic(root), "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, _LONGEST_RETRY)
        client.on_connect = lambda _, __, ___, reason, ____: self._later(self._connected, reason)
        # Paho calls this while it handles the error, and does not pass the error on.
        client.on_connect_fail = lambda *_: self._later(self._lost, _failure(sys.exception()))
        client.on_disconnect = lambda *_: self._later(self._lost, "has hung up")
        client.on_publish = lambda _, __, mid, *___: self._later(self._confirmed, mid)
        client.connect_async(parts["ipv6"] or parts["host"], port, _KEEPALIVE)
        client.loop_start()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def is_connected(self) -> bool:
        return self._client.is_connected()

    def show(self, state: dict[str, Any]) -> None:
        values = {key: value for key, value in state.items() if key not in ("time", "people")}
        if values != self._values:
            self._values = values
            self._later(self._want, values)

    def tell(self, kind: str, event: dict[str, Any]) -> None:
        self._later(self._keep, topics.event_topic(self._root, kind), json.dumps(event))

    def close(self) -> None:
        self._later(setattr, self, "_deadline", time.monotonic() + _FAREWELL)
        self._thread.join()
        if self.is_connected:
            self._client.publish(topics.status_topic(self._root), "offline", retain=True)
        self._client.disconnect()
        self._client.loop_stop()
        self.outbox.close()

    def _later(self, task: Callable[..., None], *arguments: Any) -> None:
        self._tasks.put(partial(task, *arguments))

    def _is_done(self) -> bool:
        has_work = self.is_connected and self.outbox.waiting
        return self._deadline < (time.monotonic() if has_work else float("inf"))

    def _work(self) -> None:
        while not self._is_done():
            try:
                self._tasks.get(timeout=_FAREWELL)()
                if self.is_connected:
                    self._send_events()
                    self._send_values()
            except Empty:
                continue
            except sqlite3.Error as error:
                log.error("the events for %s cannot be kept: %s", self._name, error)

    def _want(self, values: dict[str, Any]) -> None:
        self._wanted = topics.retained(self._root, values)

    def _keep(self, topic: str, payload: str) -> None:
        try:
            self.outbox.add(topic, payload)
        except sqlite3.Error:  # With a full disk, paho holds it in memory.
            self._client.publish(topic, payload, qos=1)
            raise

    def _connected(self, reason: Any) -> None:
        if reason.is_failure:
            self._lost(f"refuses the connection: {reason}")
            return
        log.info("connected to %s", self._name)
        self.fault = None
        self._sent = dict.fromkeys(self._sent)  # It may have forgotten them.
        self._client.publish(topics.status_topic(self._root), "online", qos=1, retain=True)

    def _lost(self, cause: str) -> None:
        if self.fault is None:
            self.fault = f"{self._name} {cause}; its events are kept until it is back"
            log.warning("%s", self.fault)

    def _confirmed(self, mid: int) -> None:
        if mid in self._in_flight:
            self.outbox.remove(self._in_flight.pop(mid))

    def _send_events(self) -> None:
        """Paho sends those that are in flight again by itself, after a lost connection."""
        room = _IN_FLIGHT - len(self._in_flight)
        for number, topic, payload in self.outbox.oldest(self._last_sent, room):
            self._in_flight[self._client.publish(topic, payload, qos=1).mid] = number
            self._last_sent = number

    def _send_values(self) -> None:
        """An empty payload takes away the value of a zone or a line that is gone."""
        if not self._wanted or self._wanted == self._sent:
            return
        for topic, payload in (dict.fromkeys(self._sent, "") | self._wanted).items():
            if payload != self._sent.get(topic):
                self._client.publish(topic, payload, retain=True)
        has_other_topics = self._sent.keys() != self._wanted.keys()
        self._sent = dict(self._wanted)
        if has_other_topics:
            self.outbox.note_retained(self._wanted)
