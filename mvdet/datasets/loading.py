"""Opening the data set that some `data` settings name."""

import inspect
import logging
import os
import pkgutil
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from pydantic import ValidationError, validate_call

from mvdet.errors import InputError, MissingDataset
from mvdet.footage.absent import NoFootage
from mvdet.runtime import presets
from mvdet.runtime.settings import REQUIRED, merged
from mvdet.scene import Scene
from mvdet.scene.examples import ImageSet
from mvdet.scene.site import UncalibratedSite

log = logging.getLogger(__name__)

SceneLike: TypeAlias = Scene | str | os.PathLike[str] | Mapping[str, Any] | None
"""A scene, or what `Scene.load` takes. With None, the `data` settings name it."""


def load_dataset(name: str, path: str | os.PathLike[str] | None = None, **settings: Any) -> Any:
    """A published data set, as `data=NAME data.path=PATH` opens it.

    That is a `Scene`; or for Caltech and MOT, the single images of a monocular stage.
    """
    given = settings if path is None else {"path": path, **settings}
    return open_data(merged(presets.preset("data", name)["data"], given))


def open_data(data: Mapping[str, Any], key: str = "data") -> Scene | ImageSet:
    """Call the reader that a file in conf/data names. `key` is where these settings stand."""
    arguments = {name: value for name, value in data.items() if name != "_target_"}
    if arguments.get("path") == REQUIRED:
        raise InputError(f"{key}.path= is needed: a scene file, or a folder with {key}=NAME")
    reader = pkgutil.resolve_name(data["_target_"])
    try:
        result: Scene | ImageSet = validate_call(reader)(**arguments)
    except ValidationError as error:
        first = error.errors()[0]
        known = ", ".join(inspect.signature(reader).parameters)
        raise InputError(
            f"{key}.{first['loc'][0]}: {first['msg']} (the settings are {known})"
        ) from None
    except MissingDataset as error:
        raise MissingDataset(f"{error}, or name its folder with {key}.path=DIR") from None
    return replace(result, source=dict(data)) if isinstance(result, Scene) else result


def open_scene(data: Mapping[str, Any], given: Scene | ImageSet | None = None) -> Scene:
    """`given`, or else the scene that `data` names. It must have footage and a whole rig."""
    scene = open_footage(data, given)
    if isinstance(scene.site, UncalibratedSite):
        scene.site.refuse()
    if scene.caveat:
        log.warning("%s: %s", scene.name, scene.caveat)
    return scene


def open_footage(data: Mapping[str, Any], given: Scene | ImageSet | None = None) -> Scene:
    """The same, but its cameras need no calibration."""
    scene = given or open_data(data)
    if not isinstance(scene, Scene):
        raise InputError("that data set has single images; it serves as mono.data, not as data")
    if isinstance(scene.footage, NoFootage):
        scene.footage.refuse()
    return scene


def take_scene(scene: SceneLike, settings: dict[str, Any]) -> Scene | None:
    """A function's first argument, noted in its `settings`, so that the run can be repeated."""
    if isinstance(scene, str | os.PathLike):
        settings["data"] = merged(presets.preset("data", "scene")["data"], {"path": scene})
        return None
    if scene is None:
        return None
    if isinstance(scene, Mapping):
        scene = Scene.load(scene)
    if isinstance(scene, Scene) and scene.source:
        settings["data"] = dict(scene.source)
    return scene
