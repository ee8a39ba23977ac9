"""A survey as a scene file: the user's own, with the calibrations, clocks and area filled in."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import yaml

from mvdet.calibration.carrying import carried, floor_motion
from mvdet.calibration.people.records import Clock
from mvdet.calibration.survey import Survey
from mvdet.detections import Array
from mvdet.errors import InputError, RigError
from mvdet.footage import Source
from mvdet.footage.folder import ImageFolder
from mvdet.footage.recording import Recording, recorded
from mvdet.formats.addresses import is_stream
from mvdet.formats.calibration.keys import to_keys
from mvdet.formats.files import atomic
from mvdet.geometry.camera import Camera
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.grid import Grid
from mvdet.geometry.rig import Rig
from mvdet.geometry.similarity import Similarity
from mvdet.scene import Scene, Site
from mvdet.scene.scene import ROUGH_SCALE
from mvdet.scene.schema import Rectangle, grid_over
from mvdet.scene.shapes import check_shapes
from mvdet.scene.site import UncalibratedSite

log = logging.getLogger(__name__)

_CONVENTIONS = {"units", "pose", "axes", "floor_axes", "scale", "floor"}
"""Keys that say how to read calibrations. The new ones are in metres, and in OpenCV's way."""
_TRUE_METRES = 0.15
"""The doubt from which a scale is no better than that of people's height."""
_STRAYS = 0.5
"""The percentage of the people that the area may leave out on each side. Some boxes are false."""
_MARGIN = 1.0
"""Metres of area around where people were seen."""


class Rewritten(NamedTuple):
    content: dict[str, Any]
    notes: list[str]
    """Lines of comment for the top of the file."""

    def write(self, path: Path) -> None:
        text = yaml.safe_dump(
            self.content, sort_keys=False, default_flow_style=None, allow_unicode=True
        )
        notes = "".join(f"# {line}\n" for note in self.notes for line in note.splitlines())
        frames = [text for camera in self.content["cameras"] for text in camera["frames"]]
        with atomic(path) as temporary:
            # A stream's address may hold a password.
            temporary.touch(0o600 if any(map(is_stream, frames)) else 0o666)
            temporary.write_text(notes + text, encoding="utf-8")


def own_keys(scene: Scene) -> dict[str, Any]:
    """The scene as a file would give it, with paths that hold from any folder."""
    reader = scene.reader
    if reader is None:
        return _keys_of_a_data_set(scene)

    def whole(text: str) -> str:
        return text if is_stream(text) else os.path.abspath(reader.beside(text))

    content = reader.content.model_dump(mode="json", exclude_defaults=True, exclude=_CONVENTIONS)
    for camera in content["cameras"]:
        for key in _CONVENTIONS | {"calibration", "uncertainty"}:
            camera.pop(key, None)
        camera["frames"] = [whole(text) for text in camera["frames"]]
        camera |= {
            k: whole(camera[k]) for k in ("boxes", "points") if isinstance(camera.get(k), str)
        }
    if "plan" in content:
        content["plan"]["image"] = whole(content["plan"]["image"])
    return content | ({"labels": whole(content["labels"])} if "labels" in content else {})


def _keys_of_a_data_set(scene: Scene) -> dict[str, Any]:
    footage = recorded(scene.footage, "a data set")
    cameras = []
    for view, (camera, source) in enumerate(zip(scene.rig, footage.sources, strict=True)):
        files = [source.path] if isinstance(source, ImageFolder) else source.files
        if not files:
            raise InputError(
                f"{scene.name}: camera '{camera.name}' has no files that a scene could name"
            )
        keys = {"name": camera.name, "frames": [os.path.abspath(file) for file in files]}
        delay = 0 if source.start else footage.offsets[view]
        cameras.append(
            keys | ({"fps": footage.rates[view], "offset": delay} if footage.fps else {})
        )
    grid = scene.site.grid
    split = {"test_from": scene.test_frames.start} if scene.test_frames else {}
    return {"area": {"x": list(grid.x), "y": list(grid.y)}, **split, "cameras": cameras}


def rewrite(scene: Scene, content: dict[str, Any], found: Survey) -> Rewritten:
    """`content` is the scene's `own_keys`."""
    has_axes = any(one.given or len(one.points) for one in found.known)
    has_scale = found.has_length and found.scale_doubt <= _TRUE_METRES
    is_rough = bool(scene.caveat) if found.is_mended else not has_scale
    cameras = [
        found.placed[v].camera if v in found.placed else k.given or k.blank
        for v, k in enumerate(found.known)
    ]
    people = np.vstack([placed.people for placed in found.placed.values()])
    low, high = np.percentile(people, [_STRAYS, 100 - _STRAYS], axis=0)
    people = people[((people >= low) & (people <= high)).all(axis=1)]
    if not has_axes:
        motion = _into_the_corner(people)
        cameras = [motion.camera(camera) for camera in cameras]
        people = motion(people)
    is_carried = not (found.is_mended or isinstance(scene.site, UncalibratedSite))
    if is_carried:
        content = carried(content, floor_motion(scene.rig, cameras, people))
    entries = []
    for view, (entry, camera) in enumerate(zip(content["cameras"], cameras, strict=True)):
        entry = entry | {"calibration": _calibration(camera)}
        if placed := found.placed.get(view):
            entry |= _retimed(scene, view, entry, placed.clock, found)
            entry["uncertainty"] = round(placed.uncertainty, 2)
        entries.append(entry)
    keys = {key: value for key, value in content.items() if key not in ("cameras", "scale_from")}
    keys = {"pose": "world_to_camera", **({"scale_from": "people"} if is_rough else {}), **keys}
    notes = ["Written by `mvdet calibrate`, in metres."]
    if is_rough:
        notes.append(
            f"{ROUGH_SCALE}\n"
            "For true metres, give a camera its `height`, or better floor `points`, and calibrate."
        )
    if found.has_length and not found.is_mended:
        doubt = max(found.scale_doubt, 0.01)
        notes.append(f"The scale is good to about {doubt:.0%}. Far-apart `points` fix it best.")
        log.info("%s", notes[-1])
    if "area" in keys or not found.is_mended:
        keys["area"] = _area(keys.get("area") if has_axes or is_carried else None, people, cameras)
    if not has_axes:
        notes += _on_new_axes(keys, content, Rig(cameras), is_carried)
    return Rewritten(keys | {"cameras": entries}, notes)


def _into_the_corner(people: Array) -> Similarity:
    """Axes along the smallest rectangle around the people, with the origin at the area's corner."""
    degrees = cv2.minAreaRect(people.astype(np.float32))[2]
    turn = Similarity(np.exp(-1j * np.radians(degrees)))
    return replace(turn, shift=complex(*(_MARGIN - turn(people).min(axis=0))))


def _area(given: Any, people: Array, cameras: list[Camera]) -> Any:
    """The user's own, unless a new camera sees none of it."""
    corners = np.array([people.min(axis=0) - _MARGIN, people.max(axis=0) + _MARGIN]).round(1) + 0
    if given:
        own = _grid(given)
        if Cylinders.project(cameras, own.coarse().centres).visible.any(axis=0).all():
            return given
        corners = np.vstack([corners, np.column_stack([own.x, own.y])])
    low, high = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    return {"x": [low[0], high[0]], "y": [low[1], high[1]]}


def _grid(area: Any) -> Grid:
    return grid_over(area if isinstance(area, list) else Rectangle.parse(area))


def _on_new_axes(
    keys: dict[str, Any], before: dict[str, Any], rig: Rig, is_carried: bool
) -> list[str]:
    """Notes on what the user gave in axes of their own. A shape that cannot stay becomes one."""
    shapes = () if is_carried else ("area", "zones", "lines")
    placed = [key for key in (*shapes, "plan", "labels") if key in before]
    if not placed:
        return []
    notes = [
        f"The axes are new, so look at floor.png and check: {', '.join(placed)}. "
        "Floor `points` would keep your own axes."
    ]
    log.warning("%s", notes[0])
    site = Site(rig, _grid(keys["area"]))
    for kind in ("zones", "lines"):
        for name, shape in before.get(kind, {}).items():
            one = {name: np.array(shape if kind == "zones" else shape["ends"])}
            try:
                check_shapes(site, *((one, {}) if kind == "zones" else ({}, one)))
            except RigError:
                keys[kind] = {other: kept for other, kept in keys[kind].items() if other != name}
                notes.append(f"Left out of `{kind}`, since it misses the area: {name!r}: {shape}")
                log.warning("%s", notes[-1])
    for name, alert in before.get("alerts", {}).items():
        if alert["zone"] not in keys["zones"]:
            keys["alerts"] = {
                other: kept for other, kept in keys["alerts"].items() if other != name
            }
            notes.append(f"Left out of `alerts`, with its zone: {name!r}: {alert}")
    return notes


def _calibration(camera: Camera) -> dict[str, Any]:
    """A left-handed floor is written with Z down, which makes its world right-handed."""
    if np.linalg.det(camera.R) < 0:
        flip = np.array([1, 1, -1])
        camera = replace(camera, R=camera.R * flip, centre=camera.centre * flip)
    return to_keys(camera)


def _retimed(
    scene: Scene, view: int, entry: dict[str, Any], change: Clock, found: Survey
) -> dict[str, float]:
    """The `offset` and `fps` that make this change to a camera's clock."""
    if change == Clock():
        return {}
    offset = entry.get("offset", 0) + change.offset
    footage = scene.footage
    if not change.drift or not isinstance(footage, Recording):
        return {"offset": round(offset, 4) + 0}
    if _is_dated_throughout(footage.sources[view]):
        log.warning(
            "the times in the file names of camera '%s' drift by %.1f s over the footage, which "
            "a scene cannot say. Set that recorder's clock",
            *(entry["name"], 2 * change.drift * found.half_span),
        )
        return {"offset": round(offset, 4)}
    offset += change.drift * (footage.offsets[view] - found.middle)
    return {"offset": round(offset, 4), "fps": round(footage.rates[view] / (1 + change.drift), 7)}


def _is_dated_throughout(source: Source) -> bool:
    return source.start is not None and len(source.files) > 1
