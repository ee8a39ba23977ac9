"""Head counts and stays in zones, one frame at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from mvdet.detections import Array, Detections, Stay
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.polygons import distance_to_edge, in_polygon, points_in
from mvdet.scene import Site
from mvdet.tracking.steady import SteadyCount

HYSTERESIS = 0.15
"""Metres past a zone's edge at which a person has left it. Positions jitter by less."""
_SEEN_SHARE = 0.8
"""Of what the whole rig sees of a zone. If the working cameras see less, its count is unknown."""


@dataclass
class _Visit:
    enter: float
    exit: float
    """When the person was last seen inside or, if they have stepped out since, when they did."""
    stepped_out: bool = False


class ZoneCounter:
    """Stays come out when they are complete, so memory does not grow with the footage."""

    def __init__(self, name: str, polygon: Array, site: Site) -> None:
        self.name = name
        self.polygon = polygon
        self.steady = SteadyCount()
        self._visits: dict[int, _Visit] = {}
        places = points_in(polygon)
        self._views = Cylinders.project(site.rig, places[site.contains(places)]).visible
        self._is_seen = lru_cache(maxsize=16)(self._seen_by)

    def _seen_by(self, up: tuple[bool, ...]) -> bool:
        working, all_cameras = (v.any(axis=1).sum() for v in (self._views & up, self._views))
        return bool(working > 0 and working >= _SEEN_SHARE * all_cameras)

    def update(
        self, time: float | None, people: Detections, up: Sequence[bool]
    ) -> tuple[int | None, list[Stay]]:
        """The head count, None if it is unknown, and the stays that have ended."""
        inside = in_polygon(people.xy, self.polygon)
        stays = []
        count = int(inside.sum())
        if people.ids is not None and time is not None:
            ids = people.ids.tolist()
            near = distance_to_edge(people.xy, self.polygon) < HYSTERESIS
            for identity, is_inside, is_near in zip(ids, inside, near, strict=True):
                stays += self._step(identity, time, is_inside, is_near)
            count = sum(identity in self._visits for identity in ids)
        return count if self._is_seen(tuple(up)) else None, stays

    def _step(self, identity: int, time: float, inside: bool, near: bool) -> list[Stay]:
        visit = self._visits.get(identity)
        if inside:
            self._visits[identity] = _Visit(visit.enter if visit else time, time)
        elif visit:
            if not visit.stepped_out:
                visit.exit = time
                visit.stepped_out = True
            if not near:
                return self.end(identity)
        return []

    def end(self, identity: int) -> list[Stay]:
        visit = self._visits.pop(identity, None)
        return [Stay(self.name, identity, visit.enter, visit.exit)] if visit else []
