"""A user's own 2D detections, a file per camera, checked against the footage."""

import logging
from pathlib import Path

import numpy as np

from mvdet.detections import Array, Boxes, BoxLabels
from mvdet.errors import InputError, about
from mvdet.footage.recording import Recording, mot_first_frame
from mvdet.formats.boxes import read_boxes
from mvdet.fusion.settings import DetectorSettings
from mvdet.geometry.camera import Camera
from mvdet.scene import Scene

log = logging.getLogger(__name__)

_LONGEST_SILENCE = 0.1
"""The share of the frames, at either end, that may lack boxes before the files seem cut short."""
_FEW_FRAMES = 5
"""A silence no longer than this says nothing, however short the footage."""


class BoxFiles:
    def __init__(self, settings: DetectorSettings, scene: Scene) -> None:
        self._folder = Path(str(settings.files)).expanduser()
        self._footage = scene.footage
        self._tables = []
        for view, camera in enumerate(scene.site.cameras):
            path = _file_of(self._folder, camera.name)
            first = mot_first_frame(scene.footage, view)
            self._tables.append(read_boxes(path, False, first, settings.person_class))
            with about(path):
                _check_usable(self._tables[-1], camera, settings.threshold)

    def sure_score(self, threshold: float) -> float:
        scores = np.concatenate([[], *(b.score for table in self._tables for b in table.values())])
        return float(np.median(scores[scores >= threshold])) if len(scores) else threshold

    def check_span(self, numbers: Array) -> None:
        if isinstance(self._footage, Recording) and len(numbers):
            with about(self._folder):
                _check_span(self._tables, self._footage, numbers)

    def __call__(self, view: int, number: int, image: Array | None) -> Boxes:
        """`number` is the frame's in that camera's own count."""
        return self._tables[view].get(number, Boxes())


def _file_of(folder: Path, camera: str) -> Path:
    for end in (".txt", ".csv", ".json", "/det/det.txt"):
        if (folder / f"{camera}{end}").is_file():
            return folder / f"{camera}{end}"
    raise InputError(
        f"{folder}: camera '{camera}' needs {camera}.txt (MOT) or {camera}.json (COCO)"
    )


def _check_usable(table: BoxLabels, camera: Camera, threshold: float) -> None:
    scores = np.concatenate([[], *(boxes.score for boxes in table.values())])
    if not len(scores):
        return
    if scores.max() < threshold:
        raise InputError(
            f"its scores run from {scores.min():g} to {scores.max():g}, so none reaches "
            f"detector.threshold={threshold:g}; lower that"
        )
    xyxy = np.concatenate([boxes.xyxy for boxes in table.values()])
    if (xyxy[:, 2:] - xyxy[:, :2]).max() <= 1:
        raise InputError("no box is larger than a pixel; give them in pixels, not as fractions")
    if camera.contains((xyxy[:, :2] + xyxy[:, 2:]) / 2).mean() < 0.5:
        width, height = camera.size
        raise InputError(
            f"most of its boxes lie outside the {width}x{height} frames; give them in those pixels"
        )


def _check_span(tables: list[BoxLabels], footage: Recording, numbers: Array) -> None:
    """A frame with no row shows nobody, so files that were cut short would pass unnoticed."""
    allowed = max(_FEW_FRAMES, _LONGEST_SILENCE * len(numbers))
    covered = []
    for view, table in enumerate(tables):
        own = footage.own_numbers(view, numbers)
        spanned = (own >= min(table, default=0)) & (own <= max(table, default=-1))
        covered.append(numbers[spanned])
    everywhere = np.concatenate(covered)
    if not len(everywhere):
        raise InputError(
            f"no file has boxes for frames {numbers[0]} to {numbers[-1]}; check their frame numbers"
        )
    last = everywhere.max()
    if (numbers > last).sum() > allowed:
        raise InputError(
            f"the boxes end at frame {last}, but the footage goes on to {numbers[-1]}. "
            f"Complete the files, or add stop={last + 1}"
        )
    for name, own, source in zip(footage.names, covered, tables, strict=True):
        if len(numbers) - len(own) > allowed:
            span = f"only from its frame {min(source)} to {max(source)}" if source else "nowhere"
            log.warning("camera '%s' has boxes %s; elsewhere it is taken to see nobody", name, span)
