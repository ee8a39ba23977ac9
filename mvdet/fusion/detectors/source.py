"""Each camera's 2D detections, from a COCO detector or from the user's files."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from mvdet.detections import Array, Boxes
from mvdet.footage import Shot
from mvdet.footage.recording import Recording
from mvdet.fusion.detectors.cache import Cache
from mvdet.fusion.detectors.files import BoxFiles
from mvdet.fusion.detectors.tiles import Tiling, is_crowded
from mvdet.fusion.settings import DetectorSettings
from mvdet.geometry.polygons import in_polygon
from mvdet.runtime.settings import Precision
from mvdet.scene import Scene
from mvdet.scene.site import UncalibratedSite


class BoxSource:
    def __init__(
        self, settings: DetectorSettings, scene: Scene, device: str, precision: Precision
    ) -> None:
        self._cameras = scene.site.cameras
        self._threshold = settings.threshold
        self._source: BoxFiles | _Network
        if settings.files:
            self._source = BoxFiles(settings, scene)
        else:
            self._source = _Network(settings, scene, device, precision)

    @property
    def sure_score(self) -> float:
        """That of a plain person. A network's is 1, but files may have scores of any range."""
        return self._source.sure_score(self._threshold) if isinstance(self._source, BoxFiles) else 1

    def check(self, numbers: Array) -> None:
        """Refuse frames for which there can be no boxes."""
        if isinstance(self._source, BoxFiles):
            self._source.check_span(numbers)

    def __call__(self, shot: Shot) -> list[Boxes | None]:
        """Boxes per camera; None for a camera that is down."""
        return [
            None if image is None else self.in_view(view, shot.own_number(view), image)
            for view, image in enumerate(shot.images)
        ]

    def in_view(self, view: int, number: int, image: Array | None) -> Boxes:
        """`number` is the frame's in that camera's own count. Box files need no `image`."""
        found = self._source(view, number, image)
        low, high = np.split(found.xyxy, 2, axis=1)
        keep = (found.score >= self._threshold) & (high > low + 1).all(axis=1)
        for polygon in self._cameras[view].ignore:
            keep &= ~in_polygon((low + high) / 2, polygon)
        return found[keep]


class _Network:
    def __init__(
        self, settings: DetectorSettings, scene: Scene, device: str, precision: Precision
    ) -> None:
        from mvdet.backends.hardware import pick_device
        from mvdet.fusion.detectors.networks import BoxNetwork, FasterRCNN, HubDetector

        # Only the pictures of a recording are ever asked for again.
        self._cache = Cache(settings.cache) if isinstance(scene.footage, Recording) else None
        self._network: BoxNetwork
        if settings.model == "fasterrcnn":
            self._network = FasterRCNN(settings.weights or "pretrained", pick_device(device))
        else:
            self._network = HubDetector(settings.model, pick_device(device), precision, self._cache)
        self._cameras = scene.site.cameras
        if isinstance(scene.site, UncalibratedSite):
            self._tilings = [Tiling.whole(camera) for camera in self._cameras]
        else:
            places = scene.site.places()
            self._tilings = [Tiling.plan(c, places, settings.person_height) for c in self._cameras]

    def __call__(self, view: int, number: int, image: Array | None) -> Boxes:
        if image is None:
            raise ValueError("a network needs the picture")
        camera = self._cameras[view]
        tiling = self._tilings[view]
        image = camera.blank(cv2.resize(image, camera.size, interpolation=cv2.INTER_AREA))

        key = self._network.identity + repr(tiling).encode()
        found = self._kept(key, image, partial(tiling.detect, self._network, image))
        if is_crowded(found):
            closer = partial(tiling.look_into_crowds, self._network, image, found)
            found = self._kept(key + b"crowds", image, closer)
        return found

    def _kept(self, key: bytes, image: Array, find: Callable[[], Boxes]) -> Boxes:
        if not self._cache:
            return find()
        return Boxes.from_table(self._cache.get(key, image, lambda: find().table()))
