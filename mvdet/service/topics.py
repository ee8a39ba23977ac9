"""What goes to which MQTT topic, and how Home Assistant learns of it."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from mvdet.runtime.version import __version__

_NO_TEXT = re.compile(r"[^\w !\"&-*,-.:-@]")
"""All but letters, digits and harmless marks. "/", "+" and "#" have a meaning in topics."""
_COUNT = {"value_template": "{{ value | int(None) }}", "unit_of_measurement": "people"}
_KINDS: dict[str, tuple[str, dict[str, str]]] = {
    "total": ("sensor", _COUNT | {"state_class": "measurement"}),
    "zones": ("sensor", _COUNT | {"state_class": "measurement"}),
    "lines": ("sensor", _COUNT | {"state_class": "total_increasing"}),
    "alerts": ("binary_sensor", {"payload_on": "raised", "payload_off": "cleared"}),
    "cameras": ("sensor", {"entity_category": "diagnostic"}),
}
"""Home Assistant's kind of entity for each, and its options."""


class _Value(NamedTuple):
    kind: str
    names: tuple[str, ...]
    title: str
    value: object


def _values(state: Mapping[str, Any]) -> Iterator[_Value]:
    yield _Value("total", (), "People", state["total"])
    for name, count in state["zones"].items():
        yield _Value("zones", (name,), f"People in {name}", count)
    for name, directions in state["crossings"].items():
        for direction, count in directions.items():
            yield _Value("lines", (name, direction), f"{name}, {direction} today", count)
    for name, is_raised in state["alerts"].items():
        yield _Value("alerts", (name,), name, "raised" if is_raised else "cleared")
    for name, condition in state["cameras"].items():
        yield _Value("cameras", (name,), f"Camera {name}", condition)


def _level(name: str) -> str:
    return _NO_TEXT.sub(lambda mark: quote(mark[0], safe="", errors="replace"), name)


def _key(text: str) -> str:
    """Home Assistant's ids take few letters."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def status_topic(root: str) -> str:
    return f"{root}/status"


def event_topic(root: str, kind: str) -> str:
    return f"{root}/events/{kind}"


def retained(root: str, state: Mapping[str, Any]) -> dict[str, str]:
    """The payload of every topic that holds a present value, or describes one."""
    site = f"mvdet_{_key(root)}"
    device = {"identifiers": [site], "name": root, "model": "mvdet", "sw_version": __version__}
    payloads = {}
    for kind, names, title, value in _values(state):
        topic = "/".join([root, kind, *map(_level, names)])
        component, options = _KINDS[kind]
        description = {
            "name": title,
            "unique_id": f"{site}_{_key(topic)}",
            "state_topic": topic,
            "availability_topic": status_topic(root),
            "device": device,
            **options,
        }
        payloads[f"homeassistant/{component}/{site}/{_key(topic)}/config"] = json.dumps(description)
        payloads[topic] = "unknown" if value is None else str(value)
    return payloads
