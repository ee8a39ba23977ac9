"""A user's own rig, described in one YAML file."""

import glob
import math
import os
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np

from mvdet.datasets.scene_rig import Written, build_site
from mvdet.datasets.scene_schema import CameraEntry, SceneFile
from mvdet.datasets.scene_shapes import check_shapes
from mvdet.detections import BoxLabels
from mvdet.errors import InputError, about
from mvdet.footage import Footage, Source
from mvdet.footage.folder import ImageFolder
from mvdet.footage.recording import Recording, mot_first_frame, recorded
from mvdet.footage.sources import date_lone_videos, open_source
from mvdet.formats.addresses import is_stream, looks_like_address, origin
from mvdet.formats.boxes import read_boxes
from mvdet.formats.calibration import Calibration, read_calibration
from mvdet.formats.calibration.keys import from_keys
from mvdet.formats.calibration.record import lens
from mvdet.formats.positions import read_positions
from mvdet.geometry.camera import Size
from mvdet.geometry.rig import Rig
from mvdet.scene import Scene, Site, from_frame

_SAME_RATE = 0.01
"""So that 30 stands for 29.97."""


def read(path: str, labels: str | None = None) -> Scene:
    """`labels` names a file that stands in for the scene's own."""
    file = Path(path).expanduser()
    scene = SceneFile.read(file)
    with about(file):
        Rig.check_names([entry.name for entry in scene.cameras])
        footage, sizes = _open_footage(file, scene)
        site = _site(file, scene, sizes)
        zones = {name: np.array(polygon) for name, polygon in scene.zones.items()}
        lines = {name: np.array(ends) for name, ends in scene.lines.items()}
        check_shapes(site, zones, lines)
        named = [text for entry in scene.cameras for text in (*entry.calibration.file, entry.boxes)]
        files = [file, *(_beside(file, text) for text in (*named, scene.labels) if text)]
    labels_file = (
        Path(labels).expanduser() if labels else scene.labels and _beside(file, scene.labels)
    )

    def camera_boxes() -> dict[str, BoxLabels]:
        return {
            entry.name: _labelled_boxes(file, entry, footage, view)
            for view, entry in enumerate(scene.cameras)
            if entry.boxes
        }

    return Scene(
        str(file),
        site,
        footage,
        (lambda: read_positions(Path(labels_file))) if labels_file else None,
        camera_boxes,
        test_frames=None if scene.test_from is None else from_frame(scene.test_from),
        zones=zones,
        lines=lines,
        files=files,
    )


def read_site(file: Path) -> Site:
    """The rig and the floor alone. Frames are opened only to learn their size, if they exist."""
    scene = SceneFile.read(file)
    with about(file):
        sizes: list[Size | None] = []
        for entry in scene.cameras:
            with about(f"camera '{entry.name}'"):
                paths = [] if _is_stream(entry) else [_beside(file, text) for text in entry.frames]
                present = any(path.exists() or glob.glob(str(path)) for path in paths)
                sizes.append(open_source(paths, entry.fps).size if present else None)
        return _site(file, scene, sizes)


def _labelled_boxes(file: Path, entry: CameraEntry, footage: Footage, view: int) -> BoxLabels:
    """By the scene's frame numbers. The file goes by its own camera's."""
    path, recording = _beside(file, str(entry.boxes)), recorded(footage, "a camera's `boxes`")
    boxes = read_boxes(path, True, mot_first_frame(footage, view), entry.person_class)
    own = recording.own_numbers(view, recording.numbers).tolist()
    return {n: boxes[k] for n, k in zip(recording.numbers.tolist(), own, strict=True) if k in boxes}


def _beside(file: Path, text: str) -> Path:
    # A file written on Windows may use backslashes.
    path = file.parent / Path(text.replace("\\", "/")).expanduser()
    if looks_like_address(text) and not os.path.exists(path):
        raise InputError(
            f"{origin(text)} is not a file. Only `frames` may be a stream, as in rtsp://host/path"
        )
    return path


def _is_stream(entry: CameraEntry) -> bool:
    return len(entry.frames) == 1 and is_stream(entry.frames[0])


def _open_footage(file: Path, scene: SceneFile) -> tuple[Footage, list[Size | None]]:
    offsets = [entry.offset for entry in scene.cameras]
    rates = [entry.fps for entry in scene.cameras]
    if any(map(_is_stream, scene.cameras)):
        from mvdet.footage.live import LiveFootage

        for entry in scene.cameras:
            if not _is_stream(entry):
                raise InputError(
                    f"camera '{entry.name}' is recorded and others are live, so they share no clock"
                )
        live = LiveFootage({entry.name: entry.frames[0] for entry in scene.cameras}, offsets, rates)
        return live, live.sizes
    sources: dict[str, Source] = {}
    for entry in scene.cameras:
        with about(f"camera '{entry.name}'"):
            if not entry.frames:
                raise InputError("it has no `frames`")
            paths = [_beside(file, text) for text in entry.frames]
            sources[entry.name] = open_source(paths, entry.fps)
    date_lone_videos(list(sources.values()))
    recording = Recording(sources, offsets, scene.fps, rates, scene.start_time)
    _refuse_idle_fps(scene, recording)
    return recording, [source.size for source in sources.values()]


def _refuse_idle_fps(scene: SceneFile, recording: Recording) -> None:
    """Beside videos alone, the scene's `fps` does nothing, and was surely meant to."""
    unrated = [view for view, entry in enumerate(scene.cameras) if entry.fps is None]
    sources = [recording.sources[view] for view in unrated]
    if (
        not scene.fps
        or not sources
        or any(isinstance(s, ImageFolder) or s.times is None for s in sources)
    ):
        return
    if not any(math.isclose(rate, scene.fps, rel_tol=_SAME_RATE) for rate in recording.rates):
        view = unrated[0]
        raise InputError(
            f"`fps: {scene.fps:g}` is for images, and the video of camera "
            f"'{recording.names[view]}' states {recording.rates[view]:.4g} frames a second. If "
            "that is wrong, give each camera its own `fps`; if it is right, remove the scene's"
        )


def _site(file: Path, scene: SceneFile, sizes: list[Size | None]) -> Site:
    written = []
    for entry, size in zip(scene.cameras, sizes, strict=True):
        with about(f"camera '{entry.name}'"):
            written.append(Written.of(scene, entry, _calibration(file, scene, entry), size))
    return build_site(scene, written)


def _calibration(file: Path, scene: SceneFile, entry: CameraEntry) -> Calibration:
    given, calibration = entry.calibration, Calibration()
    for text in given.file:
        calibration |= read_calibration(_beside(file, text), given.camera or entry.name)
    inline = from_keys(given.model_dump(exclude={"file", "camera"}))
    if given.model and given.dist is None and calibration.lens is not None:
        inline = replace(inline, lens=lens(astuple(calibration.lens), given.model.lower()))
    needs = "" if inline.t is not None else calibration.needs or ""
    if "floor" in needs and scene.floor is None and scene.floor_axes is None:
        raise InputError(
            "this format has no floor. Add `floor: {origin: [x, y, z], x: [...], y: [...]}` with "
            "three points of the floor, in the calibration's coordinates; or `floor_axes: [x, y]` "
            "if the floor is at Z = 0"
        )
    if "scale" in needs and scene.scale is None:
        raise InputError("this format has no scale. Add `scale:`, the metres per unit")
    return calibration | inline
