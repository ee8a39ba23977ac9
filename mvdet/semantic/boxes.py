"""Each camera's 2D detections, from a COCO detector or from the user's files."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
from pydantic import PositiveFloat

from mvdet.detections import Array, Boxes
from mvdet.footage import Shot
from mvdet.geometry.polygons import in_polygon
from mvdet.scene import Scene, Site
from mvdet.semantic.box_files import from_box_files
from mvdet.semantic.cache import Cache
from mvdet.semantic.tiles import Tiling
from mvdet.settings import Precision, Settings

BoxSource: TypeAlias = Callable[[Shot], list[Boxes | None]]
"""Boxes per camera; None for a camera that is down."""


class DetectorOptions(Settings):
    """conf/detector/default.yaml describes each key."""

    model: str
    weights: str | None
    files: str | None
    person_class: int | None
    threshold: float
    person_height: PositiveFloat
    cache: str | None


def box_source(
    options: DetectorOptions,
    scene: Scene,
    device: str,
    precision: Precision,
    numbers: Sequence[int] | Array = (),
) -> BoxSource:
    """`numbers` are the frames that will be asked for, where they are known."""
    site = scene.site
    if options.files:
        find = from_box_files(
            Path(options.files).expanduser(),
            scene,
            numbers,
            options.threshold,
            options.person_class,
        )
    else:
        find = _from_network(options, site, device, precision, scene.footage.live)

    def usable(view: int, found: Boxes) -> Boxes:
        keep = (found.score >= options.threshold) & (found.xyxy[:, 2:] > found.xyxy[:, :2] + 1).all(
            1
        )
        for polygon in site.rig[view].ignore:
            keep &= ~in_polygon((found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2, polygon)
        return found[keep]

    return lambda shot: [
        None if image is None else usable(view, find(view, shot.own_number(view), image))
        for view, image in enumerate(shot.images)
    ]


def _from_network(
    options: DetectorOptions, site: Site, device: str, precision: Precision, live: bool
) -> Callable[[int, int, Array], Boxes]:
    from mvdet.models.hardware import pick_device
    from mvdet.semantic.networks import BoxNetwork, FasterRCNN, HubDetector

    network: BoxNetwork
    if options.model == "fasterrcnn":
        network = FasterRCNN(options.weights or "pretrained", pick_device(device))
    else:
        network = HubDetector(options.model, pick_device(device), precision)
    places = site.places()
    tilings = [Tiling.plan(camera, places, options.person_height) for camera in site.rig]
    cache = None if live else Cache(options.cache)

    def find(view: int, number: int, image: Array) -> Boxes:

        camera = site.rig[view]
        image = camera.blank(cv2.resize(image, camera.size, interpolation=cv2.INTER_AREA))

        def compute() -> Array:
            found = tilings[view].detect(network, image)
            return np.column_stack([found.xyxy, found.score])

        settings = network.identity + repr(tilings[view]).encode()
        table = cache.get(settings, image, compute) if cache else compute()
        return Boxes(table[:, :4], table[:, 4])

    return find
