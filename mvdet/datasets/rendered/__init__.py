"""A scene that is rendered on the spot, and needs no download."""

from collections.abc import Sequence

import numpy as np

from mvdet.datasets.rendered.crowd import walk
from mvdet.datasets.rendered.room import Room
from mvdet.datasets.rendered.world import World
from mvdet.geometry.camera import Camera, Size
from mvdet.geometry.grid import Grid
from mvdet.geometry.rig import Rig
from mvdet.scene import Scene, from_frame


def ring_rig(grid: Grid, cameras: int, size: Size) -> Rig:
    """Cameras around the area, at several heights, looking in."""
    half = np.array(grid.extent) / 2
    middle = grid.origin + half
    rig = []
    for index in range(cameras):
        angle = 2 * np.pi * index / cameras + np.pi / 4
        place = middle + (half * 1.42 + 1.2) * [np.cos(angle), np.sin(angle)]
        eye = np.append(place, 3 + 0.4 * (index % 3))
        target = middle + 0.2 * (place - middle)
        rig.append(Camera.looking_at(f"C{index + 1}", eye, np.append(target, 0.4), size, fov=75))
    return Rig(rig)


def make_world(
    rig: Rig,
    grid: Grid,
    frames: int,
    people: int,
    fps: float = 2,
    clutter: int = 3,
    outfit_frames: int = 0,
    seed: int = 0,
) -> World:
    room = Room.around(rig, grid, clutter, seed)
    tracks = walk(grid, people, frames, fps, room.clutter.mean(axis=1)[:, :2], seed)
    return World(rig, grid, room, tracks, fps, outfit_frames)


def demo_world(
    cameras: int, size: Sequence[int], area: Sequence[float], frames: int, people: int, seed: int
) -> World:
    """New people come on every fifth of the frames, so the test frames show only strangers."""
    grid = Grid((0, area[0]), (0, area[1]))
    rig = ring_rig(grid, cameras, (size[0], size[1]))
    return make_world(rig, grid, frames, people, outfit_frames=max(1, frames // 5), seed=seed)


def first_test_frame(frames: int) -> int:
    return 4 * (frames // 5)


def read(
    cameras: int, size: Sequence[int], area: Sequence[float], frames: int, people: int, seed: int
) -> Scene:
    world = demo_world(cameras, size, area, frames, people, seed)
    return world.scene(from_frame(first_test_frame(frames)))
