"""Seeded walkers as a user would have them: a scene, folders of frames and files of boxes."""

from pathlib import Path

import numpy as np

from mvdet.formats.images import write_image
from mvdet.geometry.camera import lift


def on_disk(walkers):
    """The scene's keys, with no calibration. The pictures are black, and the boxes in boxes/."""
    Path("boxes").mkdir()
    write_image(Path("black.png"), np.zeros((*walkers.rig[0].size[::-1], 3), np.uint8))
    for view, camera in enumerate(walkers.rig):
        Path(camera.name).mkdir()
        lines = []
        for frame in range(len(walkers.times)):
            Path(camera.name, f"{frame}.png").hardlink_to("black.png")
            lines += [
                f"{frame + 1},-1,{left:.1f},{top:.1f},{right - left:.1f},{bottom - top:.1f},0.99\n"
                for left, top, right, bottom in walkers.boxes(view, frame)
            ]
        Path("boxes", f"{camera.name}.txt").write_text("".join(lines))
    cameras = [{"name": camera.name, "frames": camera.name} for camera in walkers.rig]
    return {"fps": walkers.fps, "cameras": cameras}


FLOOR = np.mgrid[-3:4:2, -3:4:2].reshape(2, -1).T.astype(float)


def floor_error(true, found, world=lambda xy: xy):
    """The mean metres by which `found` misplaces what `true` shows, with no alignment."""
    pixels, is_shown = true.project(lift(FLOOR))
    misses = found.to_floor(pixels[is_shown])[0] - world(FLOOR[is_shown])
    return np.linalg.norm(misses, axis=1).mean()


def floor_points(camera, xy, world=lambda xy: xy):
    xy = np.array(xy, float)
    return np.column_stack([camera.project(lift(xy))[0], world(xy)]).tolist()
