"""Seeded rigs with walkers, and the boxes that an imperfect detector would draw. No pictures."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from time import perf_counter

import numpy as np

from mvdet.calibration.people.records import Known
from mvdet.calibration.people.sampling import Sampler
from mvdet.datasets.loading import load_dataset
from mvdet.datasets.rendered.crowd import walk
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.grid import Grid
from mvdet.geometry.lens import OpenCVLens
from mvdet.geometry.polygons import box_area, box_intersection
from mvdet.geometry.similarity import Similarity

FPS = 25
PATH_FPS = 5
SIZE = (1280, 720)
MISSED = 0.12
FALSE_PER_PICTURE = 0.3
EDGE_NOISE = 0.025
"""Of each edge, as a share of the box's height; and a pixel besides."""
SMALLEST = 0.035
"""The share of the picture's height below which nobody is found."""


@dataclass
class Walkers:
    """The sampler's detector. A camera's picture of time t shows t + late + drift t."""

    rig: list
    paths: np.ndarray
    """(times, people, 2); NaN where someone is absent."""
    seed: int = 0
    path_fps: float = PATH_FPS
    fps: float = FPS
    late: dict = field(default_factory=dict)
    drift: dict = field(default_factory=dict)
    runs: int = 0
    seconds: float = 0
    """That its runs took."""

    def __post_init__(self):
        self.heights = np.random.default_rng(self.seed).normal(1.72, 0.09, self.paths.shape[1])
        self.times = np.arange(round((len(self.paths) - 1) / self.path_fps * self.fps)) / self.fps

    def sampler(self):
        return Sampler([self.times] * len(self.rig), self.times, self, has_rate=True)

    def unknown(self):
        return [Known(camera) for camera in self.rig]

    def is_spent(self):
        return False

    def at(self, time):
        """Places and heights."""
        step, part = divmod(time * self.path_fps, 1)
        if not 0 <= step < len(self.paths) - 1:
            return np.empty((0, 2)), np.empty(0)
        xy = (1 - part) * self.paths[int(step)] + part * self.paths[int(step) + 1]
        is_there = np.isfinite(xy[:, 0])
        return xy[is_there], self.heights[is_there]

    def __call__(self, view, picture):
        began = perf_counter()
        boxes = self.boxes(view, picture)
        self.seconds += perf_counter() - began
        self.runs += 1
        return boxes

    def boxes(self, view, picture):
        camera = self.rig[view]
        time = self.times[picture] * (1 + self.drift.get(view, 0)) + self.late.get(view, 0)
        xy, heights = self.at(time)
        bodies = _bodies(xy, heights, np.random.default_rng([self.seed, 1, abs(round(time * 25))]))
        pixels, valid = camera.project(bodies, margin=max(camera.size) / 2)
        is_shown = valid.all(axis=1)
        boxes = np.hstack([pixels.min(axis=1), pixels.max(axis=1)])[is_shown]
        distance = np.linalg.norm(xy[is_shown] - camera.centre[:2], axis=1)
        covered = box_intersection(boxes, boxes) * (distance[:, None] > distance)
        is_clear = covered.max(axis=1, initial=0) < 0.6 * box_area(boxes)
        rng = np.random.default_rng([self.seed, 2, view, picture])
        tall = boxes[:, 3:] - boxes[:, 1:2]
        boxes += rng.normal(size=boxes.shape) * np.hypot(EDGE_NOISE * tall, 1)
        framed = boxes.clip(0, np.tile(camera.size, 2))
        is_found = is_clear & (box_area(framed) > 0.5 * box_area(boxes))
        is_found &= (tall[:, 0] > SMALLEST * camera.size[1]) & (rng.random(len(boxes)) > MISSED)
        count = rng.poisson(FALSE_PER_PICTURE)
        sides = rng.uniform(0.05, 0.35, (count, 1)) * camera.size[1] * np.array([0.4, 1])
        corners = rng.random((count, 2)) * (camera.size - sides)
        return np.vstack([framed[is_found], np.hstack([corners, corners + sides])])

    def _places(self):
        return np.vstack([self.at(time)[0] for time in self.times[:: len(self.times) // 200]])

    def overlapping_pairs(self):
        """Those of which both show a tenth or more of one's walkers."""
        shown = np.array([camera.project(lift(self._places()))[1] for camera in self.rig], float)
        shares = shown @ shown.T / shown.sum(axis=1)
        return int(np.triu(np.maximum(shares, shares.T) >= 0.1, 1).sum())

    def error(self, cameras):
        """Metres: the worst camera's mean error at the feet of the walkers whom it shows, after
        one turn, shift and scaling of the whole rig."""
        xy = self._places()
        pairs = []
        for true, found in zip(self.rig, cameras, strict=True):
            feet, is_shown = true.project(lift(xy))
            tall = np.linalg.norm(true.project(lift(xy, 1.72))[0] - feet, axis=1)
            is_shown &= tall > SMALLEST * true.size[1]
            pairs.append((found.to_floor(feet[is_shown])[0], xy[is_shown]))
        motion = Similarity.between(*map(np.vstack, zip(*pairs, strict=True)))
        return max(np.linalg.norm(motion(found) - true, axis=1).mean() for found, true in pairs)


def _bodies(xy, heights, rng):
    """(N, points, 3) on two feet in mid stride, two arms, and a head."""
    count = len(xy)
    ahead = np.exp(2j * np.pi * rng.random((count, 1)))
    stride = rng.uniform(0, 0.3, (count, 1))
    feet = (
        np.array([1, 1, -1, -1]) * stride + np.array([0.15, -0.08] * 2) + [0.1j, 0.1j, -0.1j, -0.1j]
    )
    arms = np.array([0.25j + 0.1, -0.25j - 0.1, 0.22j, -0.22j])
    head = np.array([0, 0.09, -0.09, 0.08j, -0.08j])
    offsets = ahead * np.hstack([feet, np.tile([*arms, *head], (count, 1))])
    levels = np.array([0, 0, 0, 0, 0.5, 0.5, 0.82, 0.82, 1, 0.96, 0.96, 0.96, 0.96])
    return lift(xy[:, None] + np.stack([offsets.real, offsets.imag], -1), heights[:, None] * levels)


def stroll(grid, people, seconds, seed):
    tracks = walk(grid, people, seconds * PATH_FPS, PATH_FPS, np.empty((0, 2)), seed)
    return np.array([frame.xy for frame in tracks.values()])


def _camera(index, centre, target, fov, rng):
    """With a little roll, a principal point off the middle, and a lens of OpenCV's model."""
    camera = Camera.looking_at(f"C{index + 1}", centre, target, SIZE, fov, rng.normal(0, 2))
    K = camera.K.copy()
    K[:2, 2] += rng.normal(0, 0.015 * SIZE[0], 2)
    k1 = -rng.uniform(0, 0.25)
    return replace(camera, K=K, lens=OpenCVLens(k1, 0.8 * k1**2))


def ring(cameras, seed, fov=(55, 80), height=(2, 10), side=10, people=6, seconds=180):
    """Around a square, each far enough back to see much of it."""
    rng = np.random.default_rng([seed, 3])
    rig = []
    turn = min(2 * np.pi / cameras, 2)
    for index in range(cameras):
        angle, wide, high = (
            turn * (index + rng.uniform(-0.3, 0.3)),
            rng.uniform(*fov),
            rng.uniform(*height),
        )
        back = max(0.4 * side / np.tan(np.radians(wide) / 2), 0.7 * side) * rng.uniform(1, 1.3)
        centre = np.array([back * np.cos(angle), back * np.sin(angle), high])
        rig.append(_camera(index, centre, lift(rng.normal(0, side / 10, 2), 0.3), wide, rng))
    half = (-side / 2, side / 2)
    return Walkers(rig, stroll(Grid(half, half), people, seconds, seed), seed)


def chain(cameras, seed, seconds=180):
    """Along a hall, from either wall in turn. Only neighbours share any floor."""
    rng = np.random.default_rng([seed, 4])
    rig = []
    for index in range(cameras):
        side = (-1) ** index
        centre = np.array([7 * index + rng.normal(0, 0.3), 7 * side, rng.uniform(3.5, 6)])
        target = np.array([7 * index + rng.normal(0, 0.3), 0, 0.3])
        rig.append(_camera(index, centre, target, rng.uniform(62, 68), rng))
    hall = Grid((-4, 7 * cameras - 3), (-3, 3))
    return Walkers(rig, stroll(hall, 4 * cameras, seconds, seed), seed)


def hall(rows, columns, seed, seconds=180):
    """Cameras 7 m apart under a roof, facing one way. Each shares floor with its neighbours."""
    rng = np.random.default_rng([seed, 5])
    rig = []
    for index, place in enumerate(7 * np.mgrid[:columns, :rows].reshape(2, -1).T):
        centre = lift(place + rng.normal([0, -7], 0.3), rng.uniform(3.5, 6))
        rig.append(_camera(index, centre, lift(place + rng.normal(0, 0.5, 2), 0.3), 70, rng))
    floor = Grid((-4, 7 * columns - 3), (-3, 7 * rows - 3))
    return Walkers(rig, stroll(floor, 2 * rows * columns, seconds, seed), seed)


def wildtrack(data, seed):
    """WILDTRACK's cameras, and its labelled people, two frames a second."""
    scene = load_dataset("wildtrack", Path(data) / "wildtrack")
    ids = np.unique(np.concatenate([people.ids for people in scene.labels.values()]))
    paths = np.full((len(scene.labels), len(ids), 2), np.nan)
    for step, number in enumerate(sorted(scene.labels)):
        people = scene.labels[number]
        paths[step, np.searchsorted(ids, people.ids)] = people.xy
    return Walkers(list(scene.rig), paths, seed, path_fps=2)


def thirty(data, first_seed=0):
    """By name, functions that make them."""
    kinds = [
        *((f"{n} cameras", ring, (n,), {}) for n in (2, 2, 3, 3, 4, 4, 6, 8, 12)),
        ("16 cameras", ring, (16,), {"side": 16, "people": 12}),
        *((f"{n} wide", ring, (n,), {"fov": (85, 105), "height": (2, 6)}) for n in (2, 3, 4, 6)),
        *((f"{n} narrow", ring, (n,), {"fov": (22, 35)}) for n in (2, 3, 4, 6)),
        *((f"{n} at 2 m", ring, (n,), {"height": (2, 2.3), "side": 8}) for n in (3, 4)),
        *((f"{n} at 10 m", ring, (n,), {"height": (9, 10)}) for n in (3, 5)),
        ("5 mixed", ring, (5,), {"fov": (22, 105), "people": 15}),
        *((f"chain of {n}", chain, (n,), {}) for n in (3, 4, 6, 8)),
        *(("WILDTRACK", wildtrack, (data,), {}) for _ in range(3)),
    ]
    for seed, (name, make, arguments, settings) in enumerate(kinds, first_seed):
        yield name, make(*arguments, seed, **settings)
