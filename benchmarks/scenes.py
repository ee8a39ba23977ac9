"""The rendered scenes that the benchmarks run on. Each is written once, into the work folder."""

from pathlib import Path

import yaml

from mvdet.datasets import wildtrack
from mvdet.datasets.rendered import make_world, ring_rig
from mvdet.datasets.rendered.files import write_scene
from mvdet.datasets.rendered.room import Room
from mvdet.datasets.rendered.world import World
from mvdet.footage.folder import ImageFolder
from mvdet.formats.position_json import read_position_folder
from mvdet.formats.video_writer import video_writer
from mvdet.geometry.grid import Grid
from mvdet.geometry.rig import Rig


def wildtrack_rig(data: Path) -> Rig:
    facts = wildtrack.FACTS
    root = data / "wildtrack"
    cameras = (
        facts.calibration(root, view).camera(f"C{view + 1}", facts.metres) for view in range(7)
    )
    return Rig.upright(cameras, facts.grid)


def large_scene(data: Path, folder: Path) -> Path:
    """WILDTRACK's real cameras and positions, drawn as seven folders of 1920x1080 JPEGs."""
    if not (folder / "scene.yaml").exists():
        facts = wildtrack.FACTS
        rig = wildtrack_rig(data)
        tracks = read_position_folder(data / "wildtrack/annotations_positions", facts.locate, [])
        # Everyone changes clothes each 200 frame numbers, so the test frames show only strangers.
        world = World(rig, facts.grid, Room.around(rig, facts.grid, 4, 0), tracks, facts.fps, 200)
        write_scene(world, folder, test_from=facts.first_test_frame)
    return folder / "scene.yaml"


def ring_scene(
    work: Path, cameras: int = 7, side: float = 10, people: int = 10, frames: int = 40
) -> Path:
    folder = work / f"ring-{cameras}-{side:g}-{people}-{frames}"
    if not (folder / "scene.yaml").exists():
        grid = Grid((0, side), (0, side))
        write_scene(
            make_world(ring_rig(grid, cameras, (640, 360)), grid, frames, people, seed=1), folder
        )
    return folder / "scene.yaml"


def as_videos(scene: Path, frames: int) -> Path:
    """The first frames of a scene of folders, as H.264."""
    copy = scene.with_name("videos.yaml")
    content = yaml.safe_load(scene.read_text())
    del content["fps"]  # The videos state their own.
    if not copy.exists():
        for camera in content["cameras"]:
            source = ImageFolder(scene.parent / camera["frames"])
            camera["frames"] += ".mp4"
            with video_writer(scene.parent / camera["frames"]) as write:
                for index in range(frames):
                    write(source.read(index), index / 25)
        copy.write_text(yaml.safe_dump(content))
    return copy
