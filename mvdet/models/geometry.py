"""How a model sees one site, and how its map of scores becomes people."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from mvdet.detections import Array, Detections
from mvdet.geometry.camera import Size
from mvdet.geometry.canvas import Canvas
from mvdet.models.nms import centroids, nms_boxes, nms_points, peaks
from mvdet.models.spec import ModelSpec, NmsSpec
from mvdet.scene import Site

_CENTROID_REACH = 0.25
"""Metres around a peak over which its position is averaged."""


class Scale(NamedTuple):
    """How large the views were shown to a model in training."""

    size: Size
    focals: list[float]
    """In the input's pixels, for each camera in the rig's order."""


class ModelGeometry:
    """The grid with its margin, the network's input, and the cells' cylinders in that input."""

    def __init__(self, spec: ModelSpec, site: Site, scale: Scale | None = None) -> None:
        self.site = site
        self.margin = spec.margin
        self.grid = site.regrid(spec.cell)
        self.padded_grid = self.grid.padded(spec.margin)
        self.reach = max(1, round(_CENTROID_REACH / self.padded_grid.cell))
        size = spec.input_size
        if size is None and spec.person_height is None:
            size = max(camera.size for camera in site.rig)
        if scale:
            self.canvas = Canvas.at_scale(
                site.rig, site.places(), np.array(scale.focals), scale.size
            )
        else:
            self.canvas = Canvas.fit(site.rig, site.places(), spec.person_height or 0, size)
        self.cylinders = site.cylinders(self.padded_grid).warped(self.canvas.affines)
        self.inside = site.contains(self.padded_grid.centres).reshape(self.padded_grid.shape)

    def without_margin(self, values: Array) -> Array:
        rows, columns = self.grid.shape
        return values[self.margin :, self.margin :][:rows, :columns]

    def decode(self, logits: Array, threshold: float, nms: NmsSpec) -> Detections:
        """People from a map of logits over `padded_grid`, best first."""
        likely = logits >= logit(threshold)
        if nms.kind == "rectangles":
            view = 0 if nms.view is None else self.site.rig.view(nms.view)
            cells = np.flatnonzero(likely)
            xy = self.padded_grid.centres[cells]
            order = logits.flat[cells]
            boxes = self.cylinders[cells, view].boxes()
            seen, unseen = (np.flatnonzero(np.isnan(boxes[:, 0]) == flag) for flag in (False, True))
            kept = seen[nms_boxes(boxes[seen], order[seen], nms.overlap)]
            # Cells that the chosen view cannot see have no rectangle, and compete on the ground.
            kept = np.concatenate([kept, unseen])
            kept = kept[nms_points(xy[kept], order[kept], nms.radius)] if len(unseen) else kept
        else:
            # Logits still rank cells whose probabilities have all rounded to 1.
            top = peaks(logits, likely)
            cells = np.ravel_multi_index(tuple(top.T), logits.shape)
            xy = self.padded_grid.position(centroids(logits, top, self.reach))
            kept = nms_points(xy, logits.flat[cells], nms.radius)
        found = Detections(xy[kept], expit(logits.flat[cells[kept]].astype(float)))
        return found[self.site.contains(found.xy)]
