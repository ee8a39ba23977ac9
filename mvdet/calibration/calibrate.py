"""`calibrate`: a whole rig from the people in its footage, or one camera from floor points."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mvdet.calibration.people.records import Known
from mvdet.calibration.pictures import PICTURES, draw_rig
from mvdet.calibration.points import PointFit, fit_points, read_points
from mvdet.calibration.refusals import refuse_if_unsound
from mvdet.calibration.rewriting import own_keys, rewrite
from mvdet.calibration.settings import CalibrateSettings
from mvdet.calibration.survey import Survey, survey
from mvdet.calibration.watching import watching
from mvdet.datasets.loading import SceneLike, open_footage, take_scene
from mvdet.errors import InputError, about
from mvdet.geometry.camera import Camera
from mvdet.runs.output import Output
from mvdet.runtime.settings import REQUIRED
from mvdet.scene import Scene
from mvdet.scene.file import READER
from mvdet.scene.site import UncalibratedSite

log = logging.getLogger(__name__)

SCENE = "scene.yaml"
_LEAST_BASELINE = 1.0
"""Metres between two floor points, from which they give a direction and a scale."""
_OF_ONE_CAMERA = ("points", "intrinsics", "camera", "frames", "size")


def calibrate(scene: SceneLike = None, **settings: Any) -> Any:
    """The `Scene` with every camera's lens, pose and clock, found or mended from its people.

    Raises `Failure` if the footage cannot settle them. With `points` in place of a scene, it fits
    one camera to those, and gives a `PointFit`.
    """
    given = take_scene(scene, settings)
    chosen = CalibrateSettings.compose(settings)
    if given is None and chosen.data.get("path") == REQUIRED and chosen.data["_target_"] == READER:
        return _one_camera(chosen)
    if stray := [key for key in _OF_ONE_CAMERA if getattr(chosen, key)]:
        raise InputError(
            f"{stray[0]}= is for one camera with no scene. In a scene, give that camera its "
            "`points`, and its lens as `calibration`"
        )
    with Output("calibrate", chosen.plain(), (SCENE, *PICTURES)) as output:
        result = _whole_rig(open_footage(chosen.data, given), chosen, output, is_ours=given is None)
        output.finish()
    if not output.is_wanted:
        return result
    path = output.path / SCENE
    source = (
        {"_target_": READER, "path": str(path), "labels": None}
        if given is None or given.reader
        else {}
    )
    return replace(result, name=str(path), files=[path, *result.files], source=source)


def _one_camera(settings: CalibrateSettings) -> PointFit:
    if not settings.points:
        raise InputError("data.path= is needed, a scene file; or points= for one camera")
    return fit_points(Path(settings.points).expanduser(), settings)


def _whole_rig(scene: Scene, settings: CalibrateSettings, output: Output, is_ours: bool) -> Scene:
    with about(scene.name):
        known = _known(scene)
    content = own_keys(scene)
    out = output.open(scene)
    with watching(scene, settings, settings.pictures, settings.wait, spare_tests=True) as watch:
        if is_ours:  # A camera may allow only one connection, and the new scene makes its own.
            scene.footage.close()
        found = survey(known, watch.sampler)
    refuse_if_unsound(found, scene.name)
    tell_changes(found)
    rewritten = rewrite(scene, content, found)
    result = _reopened(scene, rewritten.content)
    if output.is_wanted:
        rewritten.write(out / SCENE)
        draw_rig(result, watch.shot, out)
    return result


def _known(scene: Scene) -> list[Known]:
    site = scene.site
    cameras = site.cameras
    if len(cameras) < 2:
        raise InputError("it takes two cameras to calibrate from people. For one, give points=")
    posed = site.posed if isinstance(site, UncalibratedSite) else scene.rig.names
    known = [
        _of_camera(scene, view, camera, camera.name in posed) for view, camera in enumerate(cameras)
    ]
    if scene.caveat and any(one.height or len(one.points) for one in known):
        log.info("the scene now has a true length, so its cameras are found anew")
        known = [replace(one, given=None, has_lens=False) for one in known]
    floor = np.vstack([one.points[:, 2:] for one in known])
    is_mended = any(one.given for one in known)
    if len(floor) and not is_mended and np.ptp(floor, axis=0).max() < _LEAST_BASELINE:
        raise InputError(
            f"the floor `points` must include two that are {_LEAST_BASELINE:g} m or more apart"
        )
    return known


def _of_camera(scene: Scene, view: int, camera: Camera, is_posed: bool) -> Known:
    has_lens = not np.array_equal(camera.K, np.eye(3))
    known = Known(camera, camera if is_posed else None, has_lens)
    if scene.reader is None:
        return known
    entry = scene.reader.content.cameras[view]
    with about(f"camera '{camera.name}'"):
        if isinstance(entry.points, str):
            table = read_points(scene.reader.beside(entry.points), camera)
            points = np.column_stack([table[column] for column in "uvxy"])
        else:
            points = np.reshape(entry.points or [], (-1, 4))
            if not camera.contains(points[:, :2], margin=1).all():
                raise InputError(f"one of its `points` is outside a picture of {camera.size}")
    return replace(known, height=entry.height, points=points)


def _reopened(scene: Scene, content: dict[str, Any]) -> Scene:
    """As the file will read, with whatever a file cannot hold."""
    new = Scene.load(content)
    if scene.reader:
        return replace(new, read_labels=scene.read_labels, unscored=scene.unscored)
    site = replace(scene.site, rig=new.rig, cell_boxes=None)
    return replace(scene, site=site, footage=new.footage, reader=new.reader, source={})


def tell_changes(found: Survey, with_clocks: bool = True) -> None:
    for view, known in enumerate(found.known):
        placed = found.placed.get(view)
        if placed is None:
            log.warning(
                "camera '%s' shares no floor with the others, so it stays as it is, untested",
                found.name(view),
            )
            continue
        if not known.given:
            change = "found"
        elif placed.is_kept:
            change = "kept as it is"
        else:
            change = f"mended by {placed.degrees:.1f} degrees ({placed.metres:.2f} m)"
        if with_clocks and placed.clock.offset:
            change += f"; its clock moved by {placed.clock.offset:+.2f} s"
        if with_clocks and placed.clock.drift:
            change += f" and {3600 * placed.clock.drift:+.1f} s an hour"
        agreement = placed.agreement
        log.info(
            "camera '%s': %s; it agrees on %.0f%% of %d people who were not fitted",
            *(found.name(view), change, 100 * agreement.share, agreement.people),
        )
