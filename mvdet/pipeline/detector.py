"""The learned model, ready to find people at one site."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple, Self

import cv2
import numpy as np

from mvdet.backends.backend import OPENCV_THREADS, Backend, Inputs, Maps
from mvdet.detections import Array, Detections
from mvdet.errors import InputError
from mvdet.footage import Shot
from mvdet.geometry.camera import Size
from mvdet.geometry.canvas import Canvas
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.grid import Grid
from mvdet.geometry.polygons import warp_boxes
from mvdet.geometry.rig import Rig
from mvdet.models.anchors import moved
from mvdet.models.card import ModelCard
from mvdet.models.exported import ExportedModel
from mvdet.models.geometry import ModelGeometry
from mvdet.models.loading import load_model
from mvdet.runtime.settings import Precision
from mvdet.runtime.threads import map_ahead
from mvdet.scene import Scene, Site
from mvdet.scene.file import SceneReader

log = logging.getLogger(__name__)

_MOST_RESIZERS = 16
"""Threads. Each holds a frame in memory, however many cores there are."""


class Result(NamedTuple):
    detections: Detections
    occupancy: Array
    """The probability of each cell of `Detector.grid`, as (rows along Y, columns along X)."""


def _backend(
    model: ModelCard, geometry: ModelGeometry, device: str, precision: Precision, every_cell: bool
) -> Backend:
    """Each imports its library only when it is needed."""
    if isinstance(model, ExportedModel):
        from mvdet.backends.onnx_backend import OnnxBackend

        return OnnxBackend(model, geometry, device, precision, every_cell)
    from mvdet.backends.cuda_backend import CudaBackend
    from mvdet.backends.hardware import pick_device
    from mvdet.backends.torch_backend import TorchBackend
    from mvdet.models.trained import TrainedModel

    assert isinstance(model, TrainedModel)
    chosen = pick_device(device)
    if chosen.type == "cuda" and model.spec.has_fixed_shapes:
        return CudaBackend(model, geometry, chosen, precision)
    return TorchBackend(model, geometry, chosen, precision, every_cell)


def _to_inputs_and_back(canvas: Canvas, sizes: Sequence[Size]) -> tuple[Array, Array]:
    affines = np.stack([canvas.affine_from(view, size) for view, size in enumerate(sizes)])
    return affines, np.linalg.inv(affines)


class Detector:
    """Call it on one RGB array per camera, in the scene's order; None for a camera that is down."""

    def __init__(
        self,
        model: ModelCard,
        site: Site,
        threshold: float | None = None,
        device: str = "auto",
        precision: Precision = "auto",
        other_site: bool = False,
        every_cell: bool = False,
    ) -> None:
        if threshold is not None and not 0 < threshold <= 1:
            raise InputError(f"threshold={threshold} must be above 0 and at most 1")
        site = model.mending.of_site(site)
        if not model.knows(site.rig):
            cause = (
                "this checkpoint was trained at another site, and may find people who are not "
                "there. `mvdet adapt` trains one for these cameras, with no labels"
            )
            if not other_site:
                raise InputError(f"{cause}; other_site=true runs it as it is")
            log.warning("%s", cause)
        if model.rig and model.spec.sampler == "map" and model.scale is None:
            log.info("a checkpoint of format 1 is right only on the area that it was trained on")
        self.rig = site.rig
        self.nms = model.spec.nms
        self.threshold = model.threshold if threshold is None else threshold
        self.geometry = ModelGeometry(model.spec, site, model.scale_for(site.rig))
        self.backend = _backend(model, self.geometry, device, precision, every_cell)
        self._gives_boxes = model.gives_boxes
        self._affines = lru_cache(maxsize=4)(partial(_to_inputs_and_back, self.geometry.canvas))

    @classmethod
    def load(
        cls,
        checkpoint: str | os.PathLike[str],
        scene: Scene | str | os.PathLike[str],
        threshold: float | None = None,
        device: str = "auto",
        precision: Precision = "auto",
        other_site: bool = False,
        every_cell: bool = False,
    ) -> Self:
        """`scene` may be a scene file. Its cameras need no `frames`, and no stream is opened."""
        site = scene.site if isinstance(scene, Scene) else SceneReader(scene).site()
        model = load_model(checkpoint)
        return cls(model, site, threshold, device, precision, other_site, every_cell)

    @property
    def grid(self) -> Grid:
        return self.geometry.grid

    def _result(self, rig: Rig, inputs: Inputs) -> Result:
        maps = self.backend.run(inputs)
        found = self.geometry.decode(maps.logits, self.threshold, self.nms)
        # The sigmoid, in a form that vectorises.
        probability = 0.5 + 0.5 * np.tanh(0.5 * maps.logits)
        occupancy = self.geometry.without_margin(probability * self.geometry.inside)
        return Result(self._with_boxes(found, rig, maps), np.ascontiguousarray(occupancy))

    def _with_boxes(self, found: Detections, rig: Rig, maps: Maps) -> Detections:
        """With no box head, or in a view that is down, a box is that of the person's cylinder."""
        cylinders = Cylinders.project(rig, found.xy)
        if not (self._gives_boxes and len(found)):
            return replace(found, boxes=rig.clip(cylinders.boxes()))
        affines, back = self._affines(tuple(camera.size for camera in rig))
        is_up = np.array(maps.up)[np.argsort(self.backend.order), None]
        anchors = np.where(is_up, cylinders.warped(affines).boxes(), np.nan)
        boxes, heights = moved(anchors, self.backend.box_moves(maps, anchors))
        boxes = np.where(is_up, warp_boxes(boxes, back), cylinders.boxes())
        detected = np.isfinite(anchors[..., 0])
        return replace(found, heights=heights, boxes=rig.clip(boxes), detected=detected)

    def _rig_for(self, images: Sequence[Array | None]) -> Rig:
        """The cameras in whose pixels the boxes are given."""
        return self.rig.for_pictures(images)

    def __call__(self, images: Sequence[Array | None]) -> Result:
        return self._result(self._rig_for(images), self.backend.prepare(images))

    def stream(self, shots: Iterable[Shot]) -> Iterator[tuple[Shot, Result]]:
        """Results in order, while later frames are being resized and scored.

        On a CPU, several frames run side by side, which beats splitting each across the cores.
        """

        def prepare(shot: Shot) -> tuple[Shot, Rig, Inputs]:
            return shot, self._rig_for(shot.images), self.backend.prepare(shot.images)

        def score(job: tuple[Shot, Rig, Inputs]) -> tuple[Shot, Result]:
            shot, rig, inputs = job
            return shot, self._result(rig, inputs)

        with self.backend.borrowed_threads() as threads, OPENCV_THREADS.borrowed() as for_opencv:
            resizers = min(threads, _MOST_RESIZERS)
            scorers = min(threads, self.backend.most_scorers)
            take_share = partial(self.backend.take_share, threads // scorers)
            # OpenCV's own pool serves one caller at a time, and would hold the resizers up.
            cv2.setNumThreads(max(1, for_opencv // resizers))
            prepared = map_ahead(prepare, shots, resizers, ahead=0)
            scored = map_ahead(score, prepared, scorers, ahead=1, initializer=take_share)
            with closing(prepared), closing(scored):
                yield from scored
