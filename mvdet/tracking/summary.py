"""One pass over a finished run: the zone tables, and a bounded digest for the report."""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mvdet.detections import Array
from mvdet.formats.results import GrowingTable, Moment
from mvdet.geometry.grid import Grid
from mvdet.scene import Scene
from mvdet.tracking.zones import Counter, Crossing, Stay

FILES = ("counts.csv", "dwell.csv", "crossings.csv")
_MOST_POINTS, _MOST_TRACK_POINTS = 2000, 30_000


@dataclass
class Summary:
    grid: Grid
    heat: Array
    frames: int = 0
    detections: int = 0
    peak: int = 0
    identities: int = 0
    timed: bool = False
    counts: list[list[float]] = field(default_factory=list)
    """Rows of time (or frame), people, and people per zone; thinned out on long footage."""
    tracks: dict[int, list[Array]] = field(default_factory=lambda: defaultdict(list))
    """The first tracks only."""
    zones: dict[str, Tally[str]] = field(default_factory=lambda: defaultdict(Tally))
    lines: dict[str, Tally[str]] = field(default_factory=lambda: defaultdict(Tally))


def summarise(moments: Iterable[Moment], scene: Scene, tracked: bool, out: Path) -> Summary:
    """Writes counts.csv for zones and, with identities, dwell.csv and crossings.csv."""
    grid = scene.site.grid.coarse(12_000)
    summary, counter = Summary(grid, np.zeros(grid.shape)), Counter(scene.zones, scene.lines)
    headers = ("frame", "time", "zone", "people"), Stay._fields, Crossing._fields
    wanted = bool(scene.zones), bool(scene.zones) and tracked, bool(scene.lines) and tracked
    stride, points = 1, 0
    with ExitStack() as stack:
        tables = {}
        for name, header, needed in zip(FILES, headers, wanted, strict=True):
            if needed:
                (out / name).unlink(missing_ok=True)
                tables[name] = stack.enter_context(closing(GrowingTable(out / name, header)))

        def record(events: Iterable[Stay | Crossing]) -> None:
            for event in events:
                if isinstance(event, Stay):
                    tables["dwell.csv"].append([event])
                    summary.zones[event.zone].update(
                        stays=1, milliseconds=round(1000 * event.seconds)
                    )
                else:
                    tables["crossings.csv"].append([event])
                    summary.lines[event.line][event.direction] += 1

        for frame, time, people in moments:
            heads = counter.heads(people)
            if heads:
                tables["counts.csv"].append([frame, time, *item] for item in heads.items())
            for name, count in heads.items():
                summary.zones[name]["heads"] += count
                summary.zones[name]["peak"] = max(summary.zones[name]["peak"], count)
            cells = np.clip(np.rint(grid.index(people.xy)), 0, np.subtract(grid.shape, 1)).astype(
                int
            )
            np.add.at(summary.heat, tuple(cells.T), 1)
            if summary.frames % stride == 0:
                summary.counts.append(
                    [frame if time is None else time, len(people), *heads.values()]
                )
                if len(summary.counts) == _MOST_POINTS:
                    summary.counts, stride = summary.counts[::2], 2 * stride
            summary.frames, summary.timed = summary.frames + 1, time is not None
            summary.detections += len(people)
            summary.peak = max(summary.peak, len(people))
            if tracked and time is not None and people.ids is not None:
                record(counter.update(frame, time, people))
                summary.identities = max(summary.identities, people.ids.max(initial=0))
                points += len(people)
                if points < _MOST_TRACK_POINTS:
                    for identity, xy in zip(people.ids.tolist(), people.xy, strict=True):
                        summary.tracks[identity].append(xy)
        record(counter.close())
    return summary
