"""The learned model, ready to find people at one site."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np
import torch

from mvdet.detections import Array, Detections
from mvdet.errors import InputError
from mvdet.footage import Shot
from mvdet.geometry.grid import Grid
from mvdet.geometry.rig import Rig
from mvdet.models.hardware import CORES, pick_device
from mvdet.models.layout import Layout
from mvdet.models.scorer import Scorer
from mvdet.models.trained import TrainedModel
from mvdet.parallel import map_ahead
from mvdet.scene import Site
from mvdet.settings import Precision

log = logging.getLogger(__name__)


class Result(NamedTuple):
    detections: Detections
    occupancy: Array
    """The probability of each cell of `Detector.grid`, as (rows along Y, columns along X)."""


class Detector:
    """Call it on one RGB array per camera, in the scene's order; None for a camera that is down."""

    def __init__(
        self,
        model: TrainedModel,
        site: Site,
        threshold: float | None = None,
        device: str = "auto",
        precision: Precision = "auto",
        other_site: bool = False,
    ) -> None:
        if threshold is not None and not 0 < threshold <= 1:
            raise InputError(f"threshold={threshold} must be above 0 and at most 1")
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
        self.rig, self.nms = site.rig, model.spec.nms
        self.threshold = model.threshold if threshold is None else threshold
        self.layout = Layout(model.spec, site, model.scale_for(site.rig))
        self.scorer = Scorer(model, self.layout, pick_device(device), precision)

    @classmethod
    def load(
        cls,
        checkpoint: str | os.PathLike[str],
        scene: str | os.PathLike[str],
        threshold: float | None = None,
        device: str = "auto",
        precision: Precision = "auto",
        other_site: bool = False,
    ) -> Self:
        """`scene` is a scene file. Its cameras need no `frames`, and no stream is opened."""
        from mvdet.datasets.scene_file import read_site

        site = read_site(Path(scene).expanduser())
        model = TrainedModel.load(Path(checkpoint).expanduser())
        return cls(model, site, threshold, device, precision, other_site)

    @property
    def grid(self) -> Grid:
        return self.layout.area

    def _rig_for(self, images: Sequence[Array | None]) -> Rig:
        """The cameras in the pixels of `images`, which are checked."""
        if len(images) != len(self.rig):
            names = ", ".join(self.rig.names)
            raise InputError(f"expected {len(self.rig)} pictures ({names}), got {len(images)}")
        return Rig(
            camera if image is None else camera.for_picture(image)
            for camera, image in zip(self.rig, images, strict=True)
        )

    def _result(self, rig: Rig, logits: Array) -> Result:
        found = self.layout.decode(logits, self.threshold, self.nms)
        probability = 0.5 + 0.5 * np.tanh(0.5 * logits)  # The sigmoid, in a form that vectorises.
        occupancy = self.layout.without_margin(probability * self.layout.inside)
        return Result(replace(found, boxes=rig.boxes(found.xy)), np.ascontiguousarray(occupancy))

    def __call__(self, images: Sequence[Array | None]) -> Result:
        return self._result(self._rig_for(images), self.scorer(images))

    def stream(self, shots: Iterable[Shot], live: bool = False) -> Iterator[tuple[Shot, Result]]:
        """Results in order, while later frames are being resized and scored. `live` never waits.

        On a CPU, several frames run side by side, which beats splitting each across the cores.
        """
        with CORES.borrowed() as (threads, opencv_threads):
            workers = 1 if live else min(threads, 16)
            scorers = min(workers, 8) if self.scorer.device.type == "cpu" else 1
            share = partial(torch.set_num_threads, threads // scorers)
            # OpenCV's own pool serves one caller at a time, and would hold the workers up.
            cv2.setNumThreads(max(1, opencv_threads // workers))
            prepared = map_ahead(
                lambda shot: (shot, self._rig_for(shot.images), self.scorer.prepare(shot.images)),
                shots,
                workers,
                0,
            )
            scored = map_ahead(
                lambda job: (*job[:2], self.scorer.run(job[2])),
                prepared,
                scorers,
                int(not live),
                share,
            )
            with closing(prepared), closing(scored):
                for shot, rig, logits in scored:
                    yield shot, self._result(rig, logits)
