"""Which frames `adapt` labels: those in which people stand in many different places."""

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from mvdet.detections import Array
from mvdet.footage.backdrop import glances
from mvdet.footage.motion import FloorMotion
from mvdet.footage.recording import Recording
from mvdet.footage.selection import spread
from mvdet.scene import Site

_EVENLY = 0.25
"""The share of the frames that are spread evenly, whoever they show, for the light and the cars."""
_LOOKS = 3
"""Frames that are looked at in one pass over the footage, for each that is wanted."""
_MOST_PASSES = 8
"""Further passes are made while fewer frames have shown anyone than are wanted."""
_BACKGROUND_FRAMES = 25
"""Whose median shows a view with nobody in it."""


def choose_frames(footage: Recording, site: Site, numbers: Array, count: int) -> list[int]:
    """At most `count` of the `numbers`. It goes by thumbnails, since the 2D detector is slow."""
    if len(numbers) <= count:
        return spread(numbers, None)
    floor = _Floor(footage, site, spread(numbers, _BACKGROUND_FRAMES))
    candidates = spread(numbers, _MOST_PASSES * _LOOKS * count)
    passes = max(1, len(candidates) // (_LOOKS * count))
    occupied: dict[int, Array] = {}
    for first in range(passes):
        occupied |= floor.occupied(candidates[first::passes])
        if len(occupied) >= count:
            break
    chosen = set(spread(numbers, round(_EVENLY * count)))
    chosen |= _most_varied(occupied, chosen, count - len(chosen))
    others = [number for number in candidates if number not in chosen]
    return sorted([*chosen, *spread(others, count - len(chosen))])


class _Floor:
    def __init__(self, footage: Recording, site: Site, numbers: Sequence[int]) -> None:
        self._footage = footage
        self._motion = FloorMotion(site.rig, site.places())
        thumbnails = [glances(shot.images) for shot in footage.shots(numbers)]
        self._backgrounds = {
            view: np.median(own, axis=0).astype(np.uint8)
            for view in range(len(site.rig))
            if (own := [shown[view] for shown in thumbnails if view in shown])
        }

    def occupied(self, numbers: Sequence[int]) -> dict[int, Array]:
        """For the frames that seem to show anyone, a mask of the places."""
        found = {}
        shots = self._footage.shots(numbers)
        for shot in tqdm(shots, "Choosing frames", len(numbers), leave=False, disable=None):
            now = glances(shot.images)
            views = [view for view in now if view in self._backgrounds]
            votes = sum(self._motion.changed(v, self._backgrounds[v], now[v]) for v in views)
            places = votes > self._motion.sees[views].sum(axis=0) / 2
            if places.any():
                found[shot.number] = places
        return found


def _most_varied(occupied: dict[int, Array], taken: set[int], count: int) -> set[int]:
    """Greedily. A place is worth less with each chosen frame that has someone in it."""
    numbers = [number for number in occupied if number not in taken]
    if len(numbers) <= count:
        return set(numbers)
    places = np.array([occupied[number] for number in numbers], np.float32)
    # Unscaled, a change of light would count for more than any few people.
    worth = places / np.sqrt(places.sum(axis=1, keepdims=True))
    visits = np.zeros(places.shape[1], np.float32)
    chosen = set()
    for _ in range(count):
        best = int((worth @ (1 / (1 + visits))).argmax())
        chosen.add(numbers[best])
        visits += places[best]
        worth[best] = 0
    return chosen
