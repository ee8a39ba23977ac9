"""Who is where, in each frame of a rendered scene."""

import numpy as np

from mvdet.detections import Array, Detections, Labels
from mvdet.geometry.grid import Grid

_SUBSTEP = 0.1
"""Seconds: short enough that walkers do not pass through each other."""
_ELBOW_ROOM = 0.7
"""Metres within which walkers push each other away."""


def walk(grid: Grid, people: int, frames: int, fps: float, obstacles: Array, seed: int) -> Labels:
    """People who stroll between random goals, around each other and (K, 2) obstacles."""
    rng = np.random.default_rng([seed, 1])
    low, high = grid.origin + 0.2, grid.origin + grid.extent - 0.2
    xy, goals = rng.uniform(low, high, (2, people, 2))
    speeds = rng.uniform(0.6, 1.4, (people, 1))
    velocity = np.zeros((people, 2))
    substeps = max(1, round(1 / fps / _SUBSTEP))
    tracks = {}
    for frame in range(-3, frames):
        for _ in range(substeps):
            ahead = goals - xy
            distance = np.linalg.norm(ahead, axis=1, keepdims=True)
            done = (distance[:, 0] < 0.6) | (rng.random(people) < 0.005)
            goals[done] = rng.uniform(low, high, (done.sum(), 2))
            velocity += 0.3 * (speeds * ahead / np.maximum(distance, 1e-6) - velocity)
            xy = xy + velocity / fps / substeps
            for _ in range(2):
                away = xy[:, None] - np.concatenate([xy, obstacles])
                gap = np.maximum(np.linalg.norm(away, axis=2, keepdims=True), 1e-6)
                push = away / gap * np.maximum(_ELBOW_ROOM - gap, 0)
                xy = np.clip(xy + 0.6 * push.sum(axis=1), low, high)
        if frame >= 0:
            tracks[frame] = Detections.certain(xy, range(people))
    return tracks
