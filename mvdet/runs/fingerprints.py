"""Digests of what results depend on, by which a resumed run knows that none has changed."""

import hashlib
from dataclasses import astuple
from pathlib import Path

import numpy as np

from mvdet.detections import Labels
from mvdet.footage.recording import Recording
from mvdet.formats.files import digest
from mvdet.scene import Scene
from mvdet.scene.site import UncalibratedSite

_HEAD = 2**16
"""Bytes of a camera's first file that stand for its footage, which may go on growing."""


def _of(*parts: object) -> str:
    """Numbers are rounded, since their last bits differ between machines."""
    total = hashlib.sha256()
    for part in parts:
        is_text = isinstance(part, str | bytes)
        total.update(
            repr(part if is_text else (np.round(np.array(part, float), 5) + 0).tolist()).encode()
        )
    return total.hexdigest()


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD)


def of_scene(scene: Scene) -> dict[str, str]:
    # At one size, since a stream's is not known while it is down.
    cameras = [camera.resized((1000, 1000)) for camera in scene.site.cameras]
    calibrations = [(c.name, c.K, c.R, c.centre, astuple(c.lens), *c.ignore) for c in cameras]
    shapes: list[tuple[str, object]] = [*scene.zones.items(), *scene.lines.items()]
    shapes += [names for names in scene.directions.values() if names != ("left", "right")]
    facts = {
        "the scene's cameras": _of(*(part for parts in calibrations for part in parts)),
        "the scene's zones and lines": _of(*(part for parts in shapes for part in parts)),
        "the scene's test split": _of(str(scene.test_frames)),
    }
    if scene.alerts:
        facts["the scene's alerts"] = _of(str({n: dict(a) for n, a in scene.alerts.items()}))
    if not isinstance(scene.site, UncalibratedSite):
        site = scene.site
        polygon = [] if site.polygon is None else [site.polygon]
        facts["the scene's area"] = _of(site.grid.x, site.grid.y, *polygon)
    footage = scene.footage
    if isinstance(footage, Recording):
        rates = np.round(footage.rates, 2)
        facts["the scene's clock (fps, offset or start_time)"] = _of(
            footage.offsets, rates, str(footage.start)
        )
        facts["the scene's footage"] = _of(*(_head(s.files[0]) for s in footage.sources if s.files))
    return facts


def of_labels(labels: Labels) -> str:
    return _of(*(part for frame in sorted(labels) for part in (frame, labels[frame].xy)))


def of_file(path: Path) -> str:
    """Or of the files directly in a folder."""
    files = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    return _of(*(digest(file) for file in files if file.is_file()))
