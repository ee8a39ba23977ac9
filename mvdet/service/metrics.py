"""The service's figures, for Prometheus."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from mvdet.service.board import Board
from mvdet.service.mqtt import Broker
from mvdet.service.reporter import Reporter


def _family(kind: Any, name: str, meaning: str, labels: str, values: Mapping[Any, Any]) -> Metric:
    """`values` go by a label or a tuple of them. One that is unknown is left out."""
    family = kind(f"mvdet_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        if value is not None:
            family.add_metric([key] if isinstance(key, str) else key, float(value))
    return family


class Metrics(Collector):
    def __init__(self, board: Board, reporter: Reporter, broker: Broker | None) -> None:
        self._board = board
        self._reporter = reporter
        self._broker = broker
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        state = self._board.latest["state"]
        totals = self._reporter.since_start
        time = datetime.fromisoformat(state["time"]).timestamp()
        working = {name: condition == "up" for name, condition in state["cameras"].items()}
        gauges: list[tuple[str, str, str, Mapping[Any, Any]]] = [
            ("people", "People in the whole area", "", {(): state["total"]}),
            ("zone_people", "People in a zone", "zone", state["zones"]),
            ("alert_raised", "Whether an alert stands", "alert", state["alerts"]),
            ("camera_up", "Whether a camera is in use", "camera", working),
            ("frame_time_seconds", "The Unix time of the newest frame", "", {(): time}),
        ]
        if broker := self._broker:
            gauges += [
                ("mqtt_connected", "Whether the broker is reached", "", {(): broker.is_connected}),
                ("mqtt_waiting", "Events that it has yet to get", "", {(): broker.outbox.waiting}),
            ]
        crossings = {
            (line, direction): totals.lines[line][direction]
            for line, directions in state["crossings"].items()
            for direction in directions
        }
        zones = {name: totals.zones[name] for name in state["zones"]}
        counters: list[tuple[str, str, str, Mapping[Any, Any]]] = [
            ("frames", "Frames in which people were sought", "", {(): self._reporter.frames}),
            ("crossings", "Crossings of a line", "line direction", crossings),
            ("stays", "Stays that have ended", "zone", {n: z.stays for n, z in zones.items()}),
            ("stay_seconds", "Their length", "zone", {n: z.seconds for n, z in zones.items()}),
        ]
        yield from (_family(GaugeMetricFamily, *gauge) for gauge in gauges)
        yield from (_family(CounterMetricFamily, *counter) for counter in counters)
