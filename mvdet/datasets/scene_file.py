"""A user's own rig, described in one YAML file."""

from mvdet.scene import Scene
from mvdet.scene.file import SceneReader


def read(path: str, labels: str | None = None, guess_sizes: bool = False) -> Scene:
    return Scene.read_by(SceneReader(path, labels, guess_sizes))
