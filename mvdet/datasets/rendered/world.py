"""A room with people in it, drawn through any rig, with exact labels and masks."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mvdet.datasets.rendered.figure import Figure
from mvdet.datasets.rendered.room import PERSON, Backdrop, Room
from mvdet.detections import Array, Detections, Labels
from mvdet.footage.recording import Recording
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.grid import Grid
from mvdet.geometry.rig import Rig
from mvdet.scene import Scene, Site, boxes_by_camera


class Picture(NamedTuple):
    image: Array
    classes: Array
    """Per pixel, an index into `room.CLASSES`."""
    boxes: Array
    """(N, 4) around each whole person, hidden or not; NaN outside the view."""
    shown: Array
    """(N,) the share of each person's pixels that nothing covers."""


class World:
    def __init__(
        self, rig: Rig, grid: Grid, room: Room, tracks: Labels, fps: float, outfit_frames: int = 0
    ) -> None:
        """With `outfit_frames`, everyone is replaced by a new person after that many frames."""
        self.rig = rig
        self.grid = grid
        self.room = room
        self.fps = fps
        self.tracks = {}
        for frame, people in tracks.items():
            ids = np.asarray(people.ids) + (1000 * (frame // outfit_frames) if outfit_frames else 0)
            heights = np.array([Figure.height_of(self._look(identity)) for identity in ids])
            self.tracks[frame] = Detections(people.xy, people.score, ids, heights)
        self.posters: list[Figure] = []
        """Figures that are no people."""
        self.backdrop = cache(self._backdrop)

    def _look(self, identity: int) -> int:
        return self.room.seed * 1_000_003 + int(identity)

    def _backdrop(self, view: int) -> Backdrop:
        backdrop = self.room.backdrop(self.rig[view])
        for poster in self.posters:
            if drawn := poster.draw(self.rig[view], backdrop.image):
                backdrop.image[drawn[0]] = drawn[1]
        return backdrop

    def _figures(self, frame: int) -> list[Figure]:
        people = self.tracks[frame]
        after = self.tracks.get(frame + 1, Detections.certain([], []))
        ahead = dict(zip(np.asarray(after.ids), after.xy, strict=True))
        figures = []
        for identity, xy in zip(np.asarray(people.ids), people.xy, strict=True):
            rng = np.random.default_rng([self._look(identity), frame])
            dx, dy = ahead.get(identity, xy + rng.normal(size=2)) - xy
            phase = 6 * frame / self.fps + identity
            figures.append(Figure.posed(self._look(identity), xy, np.arctan2(dy, dx), phase))
        return figures

    def render(self, view: int, frame: int) -> Picture:
        camera = self.rig[view]
        backdrop = self.backdrop(view)
        figures = self._figures(frame)
        image = backdrop.image.copy()
        owner = np.zeros(backdrop.classes.shape, np.uint16)
        boxes = np.full((len(figures), 4), np.nan)
        areas = np.ones(len(figures))
        distances = np.linalg.norm(self.tracks[frame].xy - camera.centre[:2], axis=1)
        places = {}
        for index in np.argsort(-distances):
            if drawn := figures[index].draw(camera, image):
                where, patch, mask, box = drawn
                front = backdrop.clutter_distance[where] > distances[index]
                cv2.copyTo(patch, front.view(np.uint8), image[where])
                owner[where][mask & front] = index + 1
                if mask.any():
                    boxes[index] = box
                    areas[index] = mask.sum()
                    places[index] = where
        shown = np.zeros(len(figures))
        for index, where in places.items():
            shown[index] = (owner[where] == index + 1).sum() / areas[index]
        rng = np.random.default_rng([self.room.seed, view, frame])
        grain = rng.integers(0, 7, (64, 64, 3), dtype=np.uint8)
        noise = np.tile(grain, (len(image) // 64 + 1, image.shape[1] // 64 + 1, 1))
        image = cv2.addWeighted(
            image, rng.uniform(0.94, 1.04), noise[: len(image), : image.shape[1]], 1, -3
        )
        return Picture(image, np.where(owner > 0, np.uint8(PERSON), backdrop.classes), boxes, shown)

    def labels(self) -> Labels:
        """Everyone who stands where some camera can see."""
        return {
            frame: people[Cylinders.project(self.rig, people.xy).visible.any(axis=1)]
            for frame, people in self.tracks.items()
        }

    def people_with_boxes(self) -> Labels:
        views = range(len(self.rig))
        return {
            frame: replace(people, boxes=np.stack([self.render(v, frame).boxes for v in views], 1))
            for frame, people in self.tracks.items()
        }

    def scene(self, test_frames: range | None = None) -> Scene:
        sources = {name: _RenderedView(self, view) for view, name in enumerate(self.rig.names)}
        return Scene(
            "the rendered scene",
            Site(self.rig, self.grid),
            Recording(dict(sources), fps=self.fps),
            self.labels,
            lambda: boxes_by_camera(self.rig, self.people_with_boxes()),
            test_frames=test_frames,
        )


class _RenderedView:
    times: Array | None = None
    start: datetime | None = None
    files: Sequence[Path] = ()

    def __init__(self, world: World, view: int) -> None:
        self.world = world
        self.view = view
        self.size = world.rig[view].size
        self.numbers = np.array(sorted(world.tracks))

    def read(self, index: int) -> Array:
        return self.world.render(self.view, int(self.numbers[index])).image
